#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

#include "kernels/support/os_process.h"

namespace glyd {

absl::StatusOr<SharedLibrary> SharedLibrary::Open(const char* name) {
  void* handle = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) return absl::UnavailableError(dlerror());
  return SharedLibrary(handle);
}

void* SharedLibrary::Find(const char* symbol) const { return dlsym(handle_, symbol); }

int ProcessId() { return getpid(); }

int UsableProcessors() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

}  // namespace glyd
