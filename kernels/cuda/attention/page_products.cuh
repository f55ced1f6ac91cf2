// Prompt attention's two products for a page of the cache, with mma.sync and with wgmma. Both leave
// the same registers: lane 4g + q has queries g and g + 8 of each stack of 16.
#pragma once

#include "kernels/cuda/attention/attention_kernels.h"
#include "kernels/cuda/hopper_ptx.cuh"

namespace glyd::cuda {

// Shared memory holds heads as panels of 64 dimensions, whose rows are swizzled.
inline constexpr int kPanelWidth = 64;

template <int kRows>
__device__ inline int InPanels(int row, int piece) {
  return piece / 8 * kRows * 128 + Swizzled(row, piece % 8);
}

// A lane's share of 16 rows by 64 columns: four values for each eight columns.
using Fragment = float[32];
static_assert(kPagePositions == kPanelWidth);

// The weights of 16 positions, as an A operand.
__device__ inline void ToOperand(const Fragment& weights, int step, uint32_t (&operand)[4]) {
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    operand[i] = ToBf16Pair(weights[8 * step + 2 * i], weights[8 * step + 2 * i + 1]);
  }
}

template <int kSize>
struct MmaPages : PromptPlan<kSize, false> {
  using PromptPlan<kSize, false>::kStacks, PromptPlan<kSize, false>::kQueries;

  __device__ static void Publish() {}

  __device__ static void Score(const uint8_t* queries, int warp, const uint8_t* keys,
                               Fragment (&scores)[kStacks]) {
#pragma unroll
    for (int step = 0; step < kSize / 16; ++step) {
      uint32_t query[kStacks][4];
#pragma unroll
      for (int s = 0; s < kStacks; ++s) {
        LoadMatrices(query[s], queries + InPanels<kQueries>((warp * kStacks + s) * 16 + Lane() % 16,
                                                            2 * step + Lane() / 16));
      }
#pragma unroll
      for (int i = 0; i < kPagePositions / 8; i += 2) {
        uint32_t key[4];
        LoadMatrices(key, keys + InPanels<kPagePositions>(8 * (i + Lane() / 16) + Lane() % 8,
                                                          2 * step + Lane() / 8 % 2));
#pragma unroll
        for (int s = 0; s < kStacks; ++s) {
          Mma(&scores[s][4 * i], query[s], key[0], key[1]);
          Mma(&scores[s][4 * i + 4], query[s], key[2], key[3]);
        }
      }
    }
  }

  __device__ static void Gather(const Fragment (&weights)[kStacks], const uint8_t* values,
                                Fragment (&sums)[kStacks][kSize / kPanelWidth]) {
#pragma unroll
    for (int step = 0; step < kPagePositions / 16; ++step) {
      uint32_t operands[kStacks][4];
#pragma unroll
      for (int s = 0; s < kStacks; ++s) ToOperand(weights[s], step, operands[s]);
#pragma unroll
      for (int i = 0; i < kSize / 8; i += 2) {
        uint32_t value[4];
        LoadMatricesTransposed(
            value, values + InPanels<kPagePositions>(16 * step + Lane() % 16, i + Lane() / 16));
#pragma unroll
        for (int s = 0; s < kStacks; ++s) {
          Mma(&sums[s][i / 8][i % 8 * 4], operands[s], value[0], value[1]);
          Mma(&sums[s][i / 8][i % 8 * 4 + 4], operands[s], value[2], value[3]);
        }
      }
    }
  }
};

// Only for code compiled for sm_90a.
template <int kSize>
struct WgmmaPages : PromptPlan<kSize, true> {
  using PromptPlan<kSize, true>::kQueries;

  __device__ static void Publish() { ShowSharedToWgmma(); }

  __device__ static void Score(const uint8_t* queries, int warp, const uint8_t* keys,
                               Fragment (&scores)[1]) {
    const uint64_t a = SwizzledRowsDescriptor(queries + InPanels<kQueries>(warp / 4 * 64, 0));
    const uint64_t b = SwizzledRowsDescriptor(keys);
    Settle(scores[0]);
    BeginWgmma();
#pragma unroll
    for (int step = 0; step < kSize / 16; ++step) {
      Wgmma(scores[0], a + InPanels<kQueries>(0, 2 * step) / 16,
            b + InPanels<kPagePositions>(0, 2 * step) / 16);
    }
    CommitWgmma();
    AwaitWgmma();
    Settle(scores[0]);
  }

  __device__ static void Gather(const Fragment (&weights)[1], const uint8_t* values,
                                Fragment (&sums)[1][kSize / kPanelWidth]) {
    constexpr int kSteps = kPagePositions / 16;
    const uint64_t b = SwizzledRowsDescriptor(values);
    uint32_t operands[kSteps][4];
#pragma unroll
    for (int step = 0; step < kSteps; ++step) ToOperand(weights[0], step, operands[step]);
    Settle(operands);
#pragma unroll
    for (Fragment& panel : sums[0]) Settle(panel);
    BeginWgmma();
#pragma unroll
    for (int i = 0; i < kSteps * kSize / kPanelWidth; ++i) {
      Wgmma<true>(sums[0][i / kSteps], operands[i % kSteps],
                  b + InPanels<kPagePositions>(16 * (i % kSteps), 8 * (i / kSteps)) / 16);
    }
    CommitWgmma();
    AwaitWgmma();
#pragma unroll
    for (Fragment& panel : sums[0]) Settle(panel);
  }
};

}  // namespace glyd::cuda
