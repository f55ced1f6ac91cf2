// The inner loop of a matrix multiplication, as each instruction set is asked to do it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/cpu/tile.h"

namespace glyd::cpu {

// Tokens whose sums stay in registers together.
inline constexpr int kGroupTokens = 6;

// Adds a run of a panel's stacks, times the inputs of some tokens, to those tokens' sums. Each
// stack is summed from zero first, so that rounding errors do not pile up along a wide row.
struct Panel {
  const Bf16* weights;  // [stacks][kPanelStrips][kTileWeights]
  int stacks;
  const std::byte* input;  // [stacks][tokens][kTileColumns], in the kernel's own precision
  size_t input_stride;     // bytes from stack to stack
  float* sums;             // [tokens][kPanelRows]

  // Stored weights that are needed later, to fetch meanwhile: `fetch_step` bytes with each line of
  // each tile. They may lie past the matrix's end, so this is no pointer.
  uintptr_t fetch;
  int fetch_step;
};

// To the second-level cache, which can have more misses under way than the first. GCC deletes a
// call of this that it has not yet inlined, as having no effect.
[[gnu::always_inline]] inline void Fetch(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
}

// For 1 to kGroupTokens tokens, in float32, on any processor.
void AccumulateFloats(const Panel& panel, int tokens);

}  // namespace glyd::cpu
