// Cuts a strip of bf16 rows into tiles.
#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "kernels/layouts/sizes.h"

namespace glyd::cpu {

static_assert(std::endian::native == std::endian::little, "a word's first place is its low byte");
inline constexpr uint32_t kEveryByte = 0x01010101;

struct Strip {
  const Bf16* values;  // row by row
  MatrixShape shape;   // of at most kTileRows rows
};

// Writes bf16 tiles, as matrix.h has them.
void SplitStrip(const Strip& strip, uint8_t* tiles);

// Writes packed tiles, kTileRows bases and kSegments counts of patches, and appends the patches.
void PackStrip(const Strip& strip, Layout layout, uint8_t* tiles, int16_t* bases,
               uint32_t* patch_counts, std::vector<Patch>& patches);

}  // namespace glyd::cpu
