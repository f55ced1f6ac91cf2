// How many bytes a matrix takes in each layout.
#pragma once

#include <cstddef>

#include "kernels/layouts/smallest.h"
#include "kernels/layouts/twelve_bit.h"

namespace glyd {

GLYD_HOST_DEVICE constexpr int TileBytes(Layout layout) {
  if (layout == Layout::kBf16) return kTileWeights * sizeof(Bf16);
  return layout == Layout::kTwelveBit ? twelve_bit::kTileBytes : smallest::kTileBytes;
}

inline size_t StoredBytes(MatrixShape shape, Layout layout, size_t patches) {
  if (layout == Layout::kBf16) return shape.bf16_bytes();
  return shape.tiles() * TileBytes(layout) + shape.padded_rows() * sizeof(int16_t) +
         PatchStartCount(shape) * sizeof(uint32_t) + patches * sizeof(Patch);
}

// A matrix with too many patches is stored as bf16, and so is one whose last tile a patch could not
// tell from kNoPatch.
inline bool WorthPacking(MatrixShape shape, Layout layout, size_t patches) {
  return StoredBytes(shape, layout, patches) < shape.bf16_bytes() && patches < kNoPatch / 2 &&
         shape.tiles_per_strip() <= PatchTile(kNoPatch);
}

// Before the weights are read. SmolLM2 averages 7 patches a tile in the smallest layout, and
// Gaussian weights 3.
inline size_t EstimatedBytes(MatrixShape shape, Layout layout) {
  const size_t patches_per_tile = layout == Layout::kSmallest ? 8 : 1;
  return StoredBytes(shape, layout, shape.tiles() * patches_per_tile);
}

}  // namespace glyd
