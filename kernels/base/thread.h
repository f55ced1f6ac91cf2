// Starting a thread that can survive running out of memory.
#pragma once

#include <functional>
#include <thread>

#include "kernels/base/status.h"

namespace glyd {

// Fills an empty `thread`. A failure is kOutOfMemory, and then `body` does not run.
absl::Status StartThread(std::thread& thread, std::function<void()> body);

}  // namespace glyd
