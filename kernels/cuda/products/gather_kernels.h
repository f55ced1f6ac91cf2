// What the kernel that gathers rows shares with the host.
#pragma once

#include "kernels/base/batch.h"
#include "kernels/cuda/basics.h"

namespace glyd::cuda {

inline constexpr int kGatherWarps = 8;

struct GatherArgs {
  static constexpr int kMostBuffers = 4;

  TokenRows<uint32_t> buffers[kMostBuffers];  // those that are not needed have no width
  int count;
  int tokens[kMaxRows];  // token i becomes what tokens[i] was
};

}  // namespace glyd::cuda
