#include <dlfcn.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "kernels/base/os_limits_posix.h"
#include "kernels/base/os_process.h"

namespace glyd {

absl::StatusOr<SharedLibrary> SharedLibrary::Open(const char* name) {
  void* handle = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) return errors::Unavailable(dlerror());
  return SharedLibrary(handle);
}

void* SharedLibrary::Find(const char* symbol) const { return dlsym(handle_, symbol); }

const char* CudaDriverFile() { return "libcuda.so.1"; }

std::string CublasLtFile(int major) { return "libcublasLt.so." + std::to_string(major); }

bool GpuMemorySpills() { return false; }

std::tm LocalTime(std::time_t time) {
  std::tm local{};
  localtime_r(&time, &local);
  return local;
}

int ProcessId() { return getpid(); }

int UsableProcessors() {
  cpu_set_t allowed;
  const int count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  // Rounded down: threads wait for each other, so one that is throttled holds up all.
  return static_cast<int>(std::clamp<double>(ReadProcessorQuota("").value_or(count), 1, count));
}

std::optional<int64_t> AvailableHostBytes() { return ReadMemoryRoom(""); }

std::optional<int64_t> PinnableHostBytes() { return std::nullopt; }

void* MapMemory(size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return memory == MAP_FAILED ? nullptr : memory;
}

void UnmapMemory(void* memory, size_t bytes) { munmap(memory, bytes); }

bool PrepareForPinning(void* memory, size_t bytes) {
  return madvise(memory, bytes, MADV_HUGEPAGE) == 0 && madvise(memory, bytes, MADV_DONTFORK) == 0;
}

}  // namespace glyd
