// The plain loop that measures the slowed tensor cores.
#pragma once

#include <cstdint>

namespace glyd::cuda {

// Each warp multiplies kLoopRounds times into each of kLoopSums sums.
inline constexpr int kLoopRounds = 4096;
inline constexpr int kLoopSums = 16;

struct LoopTimes {
  int64_t clocks;
  int64_t nanoseconds;
};

struct LoopArgs {
  uint32_t operand;
  LoopTimes* times;  // of the first block
};

}  // namespace glyd::cuda
