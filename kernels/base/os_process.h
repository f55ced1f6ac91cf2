// What Glyd asks of the operating system about its own process.
#pragma once

#include <cstddef>
#include <cstdint>
#include <ctime>
#include <optional>
#include <string>

#include "kernels/base/status.h"

namespace glyd {

// A shared library that stays open for the life of the process.
class SharedLibrary {
 public:
  static absl::StatusOr<SharedLibrary> Open(const char* name);

  // Null where the library has no such symbol.
  void* Find(const char* symbol) const;

 private:
  explicit SharedLibrary(void* handle) : handle_(handle) {}

  void* handle_;
};

// The names under which NVIDIA installs its libraries.
const char* CudaDriverFile();
std::string CublasLtFile(int major);

// Whether the driver moves a full GPU's memory to the host, slowly, rather than fail an allocation.
bool GpuMemorySpills();

// The processors that this process may run on, or those whose whole time its quota pays for.
int UsableProcessors();

// A number of threads as options give it, where 0 means one for each usable processor.
inline int ThreadCount(int wanted) { return wanted > 0 ? wanted : UsableProcessors(); }

// What this process can still take without swapping, or being killed or refused, if that is known.
std::optional<int64_t> AvailableHostBytes();

// The most that the system lets a GPU's driver pin, where it has such a limit.
std::optional<int64_t> PinnableHostBytes();

// Zeroed memory straight from the system, or null.
void* MapMemory(size_t bytes);
void UnmapMemory(void* memory, size_t bytes);
// For mapped memory that has not been touched: asks for huge pages, and leaves it out of a fork(),
// which would copy pinned pages at once. False where the system cannot.
bool PrepareForPinning(void* memory, size_t bytes);

// A library that was opened with dlopen gets a thread's variables when the thread first uses them,
// and after any later dlopen the thread's table of them may have to grow. The process aborts if
// there is no memory then, and throwing an exception is such a use. This uses them now, or returns
// false.
bool ReserveThreadVariables() noexcept;

std::tm LocalTime(std::time_t time);

int ProcessId();

// Tells an object that fork() has copied from the original. The copy has no threads, and a lock
// that one of them held is never released.
class Origin {
 public:
  bool inherited() const { return process_ != ProcessId(); }

 private:
  int process_ = ProcessId();
};

// Destroying a copy could wait for those threads.
struct DeleteUnlessInherited {
  void operator()(auto* object) const {
    if (!object->inherited()) delete object;
  }
};

}  // namespace glyd
