// The kernels that pack a slab of rows into either packed layout.
#pragma once

#include "kernels/cuda/driver/queue.h"
#include "kernels/layouts/sizes.h"

namespace glyd::cuda {

// Each pointer is to the slab's own part of the matrix.
struct PackArgs {
  Layout layout;
  const Bf16* rows;  // not padded
  MatrixShape shape;
  uint8_t* tiles;
  int16_t* bases;
  uint32_t* patch_starts;  // the first entry is already set
  Patch* patches;
};

// Writes all but the patches, whose number then stands in the last patch start.
absl::Status PackTiles(Queue& queue, const PackArgs& args);

absl::Status PackPatches(Queue& queue, const PackArgs& args);

}  // namespace glyd::cuda
