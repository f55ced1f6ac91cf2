// The three product kernels that Multiply() chooses from.
#pragma once

#include "kernels/cuda/product.h"

namespace glyd::cuda {

// For a few tokens: a block has a strip, and each of its warps a segment.
inline constexpr int kMaxNarrowTokens = 8;
absl::Status MultiplyNarrow(Queue& queue, const ProductArgs& args);

// For more: a block has eight strips, whose warps share a tile of the input.
inline constexpr int kWideStrips = 8;

struct WideArgs {
  ProductArgs product;
  int tile_tokens;      // 16, 32 or 64; with wgmma also 128 or 256, which sum straight through
  int planes;           // how many blocks share a strip's segments; each stores its own plane
  const float* scales;  // the input norm's, or null

  GLYD_HOST_DEVICE int token_tiles() const { return CeilDiv(product.tokens, tile_tokens); }
  GLYD_HOST_DEVICE int row_tiles() const {
    return CeilDiv(product.matrix.shape.strips(), kWideStrips);
  }
};
absl::Status MultiplyWide(Queue& queue, const WideArgs& args);
absl::Status MultiplyWideWithWgmma(Queue& queue, const WideArgs& args);

}  // namespace glyd::cuda
