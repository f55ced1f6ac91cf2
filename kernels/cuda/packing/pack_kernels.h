// What the kernels that pack and unpack rows share with the host.
#pragma once

#include "kernels/cuda/basics.h"
#include "kernels/cuda/packing/matrix_view.h"

namespace glyd::cuda {

// A block has a strip, and each of its warps a segment.
inline constexpr int kStripThreads = kSegments * kLanes;

// Each pointer is to these rows' own part of the matrix.
struct PackArgs {
  Layout layout;
  const Bf16* rows;  // not padded
  MatrixShape shape;
  uint8_t* tiles;
  int16_t* bases;
  uint32_t* patch_starts;  // the first entry is already set
  Patch* patches;
};

struct UnpackArgs {
  MatrixView matrix;
  int first_strip;
  Bf16* out;
};

}  // namespace glyd::cuda
