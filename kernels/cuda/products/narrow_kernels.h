// The plan of a block's threads and shared memory, in the product for a few tokens.
#pragma once

#include "kernels/cuda/products/narrow_share.h"
#include "kernels/cuda/products/product_args.h"

namespace glyd::cuda {

inline constexpr int kMaxNarrowTokens = 8;

// Shared memory: each warp's ring of stages, the sums of a round's chains, and the tokens' scales.
// A stage is consecutive tiles of one strip, and then each token's input for them.
template <Layout kLayout>
struct NarrowPlan {
  // Decoding two tiles side by side hides the latency of each.
  static constexpr int kStageTiles = kLayout == Layout::kBf16 ? 1 : 2;
  static constexpr int kMostStages = kLayout == Layout::kBf16 ? 6 : 4;
  static constexpr int kTileSpace = RoundUp(TileBytes(kLayout), kInputRowBytes);
  static constexpr int kInputOffset = kStageTiles * kTileSpace;
  static constexpr int kInputBytes = kStageTiles * kInputRowBytes;

  int tokens;
  int stages;

  GLYD_HOST_DEVICE constexpr int stage_bytes() const { return kInputOffset + tokens * kInputBytes; }
  GLYD_HOST_DEVICE constexpr int ring_bytes() const { return stages * stage_bytes(); }
  GLYD_HOST_DEVICE constexpr int sum_count() const { return kMostRoundChains * tokens * kTileRows; }
  constexpr int bytes() const {
    return kNarrowWarps * ring_bytes() + (sum_count() + tokens) * int{sizeof(float)};
  }
};

struct NarrowArgs {
  ProductArgs product;
  NarrowDeal deal;
  int stages;
  bool starts_early;  // the kernel ahead may still be running
};

}  // namespace glyd::cuda
