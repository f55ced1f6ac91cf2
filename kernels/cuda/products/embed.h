// The first kernel of a step: looks tokens up, and works out each position's RoPE angles.
#pragma once

#include "kernels/cuda/packing/matrix_view.h"
#include "kernels/cuda/products/epilogue.h"
#include "kernels/cuda/slots.h"

namespace glyd::cuda {

// For one pair of a head's dimensions.
struct RopeColumn {
  float frequency;
  float scale;
};

struct EmbedArgs {
  const Row* rows;
  int tokens;
  SlotState* slots;
  MatrixView table;
  Epilogue epilogue;  // kResidual, onto zero

  const RopeColumn* rope;    // one for each column of `angles`, so tables can lie side by side
  TokenRows<float2> angles;  // cosine and sine of position x frequency, each times the scale
};

}  // namespace glyd::cuda
