#include <malloc.h>
#include <windows.h>

#include "tests/support/os.h"

namespace glyd {

void* AllocateAligned(size_t size, size_t alignment) { return _aligned_malloc(size, alignment); }

void FreeAligned(void* bytes) { _aligned_free(bytes); }

double ProcessorSeconds() {
  FILETIME made, ended, kernel, user;
  GetProcessTimes(GetCurrentProcess(), &made, &ended, &kernel, &user);
  const auto ticks = [](FILETIME time) {
    return time.dwHighDateTime * 0x1p32 + time.dwLowDateTime;
  };
  return (ticks(kernel) + ticks(user)) * 1e-7;
}

std::optional<std::string> MakeGermanLocale(const std::filesystem::path&) { return "German"; }

}  // namespace glyd
