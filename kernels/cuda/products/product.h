// Glyd's own matrix products. A token's results depend on neither the other tokens nor the layout,
// since every kernel adds as MatrixShape::chains() says.
#pragma once

#include <algorithm>

#include "kernels/cuda/packing/matrix.h"
#include "kernels/cuda/products/embed.h"
#include "kernels/cuda/products/product_args.h"

namespace glyd::cuda {

struct ProductScratch {
  static constexpr size_t kMostSums = 8 << 20;
  static constexpr size_t kFlags = 4096;

  // Enough for that many tokens of a matrix of up to `rows`.
  static size_t SumsFor(int tokens, int rows) {
    return std::min(kMostSums, size_t{2} * kSegments * RoundUp(tokens, 16) * RoundUp(rows, 256));
  }

  float* sums;
  size_t sum_count;
  uint32_t* flags;  // kFlags zeros
  float* scales;    // one for each token
};

absl::Status Multiply(Queue& queue, const ProductArgs& args, const ProductScratch& scratch);
// Multiply() for up to kMaxNarrowTokens.
absl::Status MultiplyNarrow(Queue& queue, const ProductArgs& args);

// The shape for a kernel with few blocks that runs between two products. Beside narrow ones it
// takes half of every multiprocessor, as they do, or the next one's blocks would be spread
// unevenly. Its extra blocks only TakeTurn().
LaunchShape BetweenProducts(LaunchShape shape, int tokens, const Capabilities& can);
// The same for a kernel whose blocks loop over its jobs, and have no static arrays.
LaunchShape LoopBetweenProducts(LaunchShape shape, int tokens, const Capabilities& can);

absl::Status EmbedTokens(Queue& queue, const EmbedArgs& args);
absl::Status FinishSums(Queue& queue, const FinishArgs& args);
absl::Status ComputeNormScales(Queue& queue, const NormScalesArgs& args);

}  // namespace glyd::cuda
