// The three product kernels that Multiply() chooses from.
#pragma once

#include "kernels/cuda/products/product.h"

namespace glyd::cuda {

// For a few tokens: a block has a strip, and each of its warps a segment.
inline constexpr int kMaxNarrowTokens = 8;
absl::Status MultiplyNarrow(Queue& queue, const ProductArgs& args);

// For more: a block has several strips, whose warps share a tile of the input.
inline constexpr int kWideStrips = 8;
inline constexpr int kTallStrips = 12;

struct WideArgs {
  ProductArgs product;
  // Without wgmma, 16, 32 or 64 tokens by kWideStrips. With it, 16 to 128 by kTallStrips, or 128 or
  // 256 by kWideStrips. A tile of more than kMaxRows tokens sums straight through its segments.
  int tile_tokens;
  int tile_strips;
  int planes;           // how many blocks share a strip's segments; each stores its own plane
  const float* scales;  // the input norm's, or null

  GLYD_HOST_DEVICE int token_tiles() const { return CeilDiv(product.tokens, tile_tokens); }
  GLYD_HOST_DEVICE int row_tiles() const {
    return CeilDiv(product.matrix.shape.strips(), tile_strips);
  }
};
absl::Status MultiplyWide(Queue& queue, const WideArgs& args);
absl::Status MultiplyWideWithWgmma(Queue& queue, const WideArgs& args);

}  // namespace glyd::cuda
