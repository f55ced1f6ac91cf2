// What the kernels that measure the memory's speed share with the host.
#pragma once

#include "kernels/cuda/basics.h"

namespace glyd::cuda {

// A thread has kReadLoads words.
inline constexpr int kReadThreads = 256;
inline constexpr int kReadLoads = 8;

struct ReadArgs {
  ulonglong2* words;
};

}  // namespace glyd::cuda
