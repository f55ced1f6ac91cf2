// Kernels for instructions that Highway does not reach: AVX-512's BF16 and VBMI2.
#pragma once

#include "kernels/cpu/panel.h"

namespace glyd::cpu {

// Each is null where the processor lacks its instructions.
struct Extensions {
  // These two go together: the inputs of a tile's columns are rounded to bf16, and multiplied so.
  void (*round_input)(const float* values, std::byte* out) = nullptr;
  void (*accumulate_bf16)(const Panel& panel, int tokens) = nullptr;

  // `escapes` is the tile's list of their exponents, with room for a byte for each weight.
  void (*decode_smallest)(const uint8_t* tile, const uint8_t* escapes, const SpreadBases& bases,
                          Bf16* out) = nullptr;
};

// Asks the processor, which takes microseconds under a hypervisor.
Extensions FindExtensions();

}  // namespace glyd::cpu
