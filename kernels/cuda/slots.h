// What the device remembers between steps, so that a step needs nothing from the host.
#pragma once

#include "kernels/base/batch.h"
#include "kernels/base/sampling.h"

namespace glyd::cuda {

// The slot of a row that only fills up its bucket.
inline constexpr int32_t kNoSlot = -1;

struct SlotSampler {
  Sampling sampling;
  int bias_count = 0;
  const TokenBias* bias = nullptr;
  int32_t* history = nullptr;  // by position; kept only for penalties
  const uint32_t* mask = nullptr;
};

struct SlotState {
  SlotSampler samplers[kMaxRows];
  int32_t last_sampled[kMaxRows];
  uint32_t steps_sampled;
  uint64_t step_began;  // on the device's clock
};

// What a step writes to host memory. Steps take turns among kMaxPending of these.
struct StepResults {
  Sampled rows[kMaxRows];
  uint64_t nanoseconds;
};

}  // namespace glyd::cuda
