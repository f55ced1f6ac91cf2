// The first kernel of a step: looks tokens up, and works out each position's RoPE angles.
#pragma once

#include "kernels/cuda/packing/matrix.h"
#include "kernels/cuda/products/epilogue.h"
#include "kernels/cuda/slots.h"

namespace glyd::cuda {

struct EmbedArgs {
  const Row* rows;
  int tokens;
  SlotState* slots;
  MatrixView table;
  Epilogue epilogue;  // kResidual, onto zero

  const float* rope_frequencies;
  float rope_scale;
  TokenRows<float2> turns;  // cosine and sine, for each pair of a head's dimensions
};

absl::Status EmbedTokens(Queue& queue, const EmbedArgs& args);

}  // namespace glyd::cuda
