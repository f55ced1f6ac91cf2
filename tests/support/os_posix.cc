#include <cstdlib>
#include <ctime>

#include "tests/support/os.h"

namespace glyd {

void* AllocateAligned(size_t size, size_t alignment) {
  void* bytes = nullptr;
  return posix_memalign(&bytes, alignment, size) == 0 ? bytes : nullptr;
}

void FreeAligned(void* bytes) { std::free(bytes); }

double ProcessorSeconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

std::optional<std::string> MakeGermanLocale(const std::filesystem::path& folder) {
  const std::string compile = "localedef -i de_DE -f ISO-8859-1 " + (folder / "de").string();
  if (std::system(compile.c_str()) != 0) return std::nullopt;
  setenv("LOCPATH", folder.c_str(), 1);
  return "de";
}

}  // namespace glyd
