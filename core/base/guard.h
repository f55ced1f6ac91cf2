// The standard library throws when memory runs out. Here that becomes a status like any other.
#pragma once

#include "kernels/base/status.h"

namespace glyd {

// It has no message, because a message would need memory.
inline absl::Status OutOfHostMemory() { return {errors::kOutOfMemory, ""}; }

inline absl::Status LeftInParent() {
  return errors::Unloaded(
      "the model was loaded before fork(), and only the parent process can run it");
}

// The exception that is being handled.
absl::Status CaughtException() noexcept;

// What `work` returns, or what it throws.
template <class Work>
absl::Status Guarded(Work&& work) noexcept {
  try {
    return work();
  } catch (...) {
    return CaughtException();
  }
}

}  // namespace glyd
