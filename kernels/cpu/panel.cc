#include "kernels/cpu/panel.h"

#include "kernels/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/panel.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace glyd::cpu::HWY_NAMESPACE {
namespace {

// The rows of kVectors vectors, from `first_row` on.
template <int kVectors, int kTokens>
HWY_INLINE void AccumulateRows(const Panel& panel, int first_row) {
  const Floats floats;
  const Words words;
  float* const first_sum = panel.sums + first_row;
  constexpr int kStrips = CeilDiv(kVectors * kLanes, kTileRows);
  uintptr_t fetch =
      panel.fetch + first_row / kTileRows * panel.stacks * kTileLines * panel.fetch_step;
  for (size_t stack = 0; stack < size_t(panel.stacks); ++stack) {
    hn::Vec<Floats> held[kTokens * kVectors];
    GLYD_UNROLL
    for (auto& sum : held) sum = hn::Zero(floats);
    const Bf16* line = panel.weights + stack * kStackWeights + IndexOf(first_row, 0);
    const auto* input = reinterpret_cast<const float*>(panel.input + stack * panel.input_stride);
    for (const float* end = input + kTileColumns; input < end; input += 2, line += kLineWeights) {
      GLYD_UNROLL
      for (int strip = 0; strip < kStrips; ++strip, fetch += panel.fetch_step) Fetch(fetch);
      GLYD_UNROLL
      for (int column = 0; column < 2; ++column) {
        hn::Vec<Floats> weights[kVectors];
        GLYD_UNROLL
        for (int vector = 0; vector < kVectors; ++vector) {
          const Bf16* pairs = line + IndexOf(vector * kLanes, 0);
          const auto pair = hn::Load(words, reinterpret_cast<const uint32_t*>(pairs));
          weights[vector] =
              hn::BitCast(floats, column == 0 ? hn::ShiftLeft<16>(pair)
                                              : hn::And(pair, hn::Set(words, 0xffff0000)));
        }
        GLYD_UNROLL
        for (int i = 0; i < kTokens * kVectors; ++i) {
          const auto x = hn::Set(floats, input[i / kVectors * kTileColumns + column]);
          held[i] = hn::MulAdd(weights[i % kVectors], x, held[i]);
        }
      }
    }
    GLYD_UNROLL
    for (int i = 0; i < kTokens * kVectors; ++i) {
      float* sum = first_sum + i / kVectors * kPanelRows + i % kVectors * kLanes;
      hn::Store(hn::Add(hn::Load(floats, sum), held[i]), floats, sum);
    }
  }
}

template <int kTokens = kGroupTokens>
void AccumulateTokens(const Panel& panel, int tokens) {
  if constexpr (kTokens > 1) {
    if (tokens < kTokens) return AccumulateTokens<kTokens - 1>(panel, tokens);
  }
  // Beside the sums, registers hold a column's weights, an input and a mask.
  constexpr int kVectors = 4 * (kTokens + 1) + 2 <= kRegisters ? 4 : 2;
  static_assert(kVectors * kLanes % kTileRows == 0);
  for (int row = 0; row < kPanelRows; row += kVectors * kLanes) {
    AccumulateRows<kVectors, kTokens>(panel, row);
  }
}

}  // namespace

void AccumulatePanel(const Panel& panel, int tokens) { AccumulateTokens(panel, tokens); }

}  // namespace glyd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace glyd::cpu {

HWY_EXPORT(AccumulatePanel);

void AccumulateFloats(const Panel& panel, int tokens) {
  HWY_DYNAMIC_DISPATCH(AccumulatePanel)(panel, tokens);
}

}  // namespace glyd::cpu
#endif
