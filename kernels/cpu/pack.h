// Cuts a strip of bf16 rows into tiles.
#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "kernels/cpu/tile.h"

namespace glyd::cpu {

static_assert(std::endian::native == std::endian::little, "a pair's first weight is its low half");

struct Strip {
  const Bf16* values;  // row by row
  MatrixShape shape;   // of at most kTileRows rows
};

// Where a strip's tiles go.
struct StripTiles {
  uint8_t* first;
  size_t stride;

  uint8_t* operator[](int tile) const { return first + tile * stride; }
};

// Writes bf16 tiles.
void TileStrip(const Strip& strip, StripTiles tiles);

// Writes packed tiles, kTileRows bases and kSegments counts of patches, and appends the patches.
void PackStrip(const Strip& strip, Layout layout, StripTiles tiles, int16_t* bases,
               uint32_t* patch_counts, std::vector<Patch>& patches);

}  // namespace glyd::cpu
