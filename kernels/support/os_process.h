// What Glyd asks of the operating system about its own process.
#pragma once

#include "kernels/support/status.h"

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

// The processors that this process may run on.
int UsableProcessors();

// A number of threads as options give it, where 0 means one for each usable processor.
inline int ThreadCount(int wanted) { return wanted > 0 ? wanted : UsableProcessors(); }

int ProcessId();

}  // namespace glyd
