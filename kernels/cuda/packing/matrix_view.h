// A weight matrix as kernels see it, and the shared memory that reading its tiles takes.
#pragma once

#include "kernels/layouts/sizes.h"

namespace glyd::cuda {

struct MatrixView {
  Layout layout;
  MatrixShape shape;
  const Bf16* plain;  // kBf16: row by row, padded to whole tiles with finite values
  PackedView packed;
};

// What a warp lends to its tile reader. It may be the tile's own.
inline constexpr int kTileScratchBytes = kTileWeights + 16;

}  // namespace glyd::cuda
