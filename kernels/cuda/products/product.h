// Glyd's own matrix products. Up to kMaxRows tokens, a token's results do not depend on how many
// others there are; and they never depend on the layout.
#pragma once

#include "kernels/cuda/packing/matrix.h"
#include "kernels/cuda/products/embed.h"
#include "kernels/cuda/products/product_kernels.h"

namespace glyd::cuda {

struct ProductScratch {
  static constexpr size_t kSums = 8 << 20;

  float* sums;    // kSums, or 8 x tokens x rows if that is fewer
  float* scales;  // one for each token
};

absl::Status Multiply(Queue& queue, const ProductArgs& args, const ProductScratch& scratch);

absl::Status EmbedTokens(Queue& queue, const EmbedArgs& args);
absl::Status FinishSums(Queue& queue, const FinishArgs& args);
absl::Status ComputeNormScales(Queue& queue, const NormScalesArgs& args);

}  // namespace glyd::cuda
