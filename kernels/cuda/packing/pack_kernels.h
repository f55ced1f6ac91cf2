// What the kernels that pack and unpack rows share with the host.
#pragma once

#include "kernels/cuda/basics.h"
#include "kernels/cuda/packing/matrix_view.h"

namespace glyd::cuda {

// A block has a strip, and each of its warps a segment.
inline constexpr int kStripThreads = kSegments * kLanes;

// Matrices of one shape that are packed together, and how far each one's parts are from the next's.
struct PackBatch {
  int count = 1;
  size_t values_apart = 0;
  size_t bytes_apart = 0;  // for tiles, bases and patch starts
  size_t patches_apart = 0;
};

// Each pointer is to these rows' own part of the matrix.
struct PackArgs {
  Layout layout;
  const Bf16* rows;  // not padded
  MatrixShape shape;
  uint8_t* tiles;
  int16_t* bases;
  uint32_t* patch_starts;  // the first entry is already set
  Patch* patches;
  uint32_t first_patch;  // the patch start that stands for `patches`
  PackBatch batch;
};

struct UnpackArgs {
  MatrixView matrix;
  int first_strip;
  Bf16* out;
};

}  // namespace glyd::cuda
