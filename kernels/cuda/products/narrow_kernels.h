// The plan of a block's threads and shared memory, in the product for a few tokens.
#pragma once

#include "kernels/cuda/products/narrow_share.h"
#include "kernels/cuda/products/product_args.h"

namespace glyd::cuda {

inline constexpr int kMaxNarrowTokens = 8;
inline constexpr int kMostNarrowStages = 4;

// Shared memory: each warp's ring of stages, the sums of a round's chains, and the tokens' scales.
// A stage is consecutive tiles of one strip, and then each token's input for them.
template <Layout kLayout>
struct NarrowPlan {
  // Decoding two tiles side by side hides the latency of each.
  static constexpr int kStageTiles = kLayout == Layout::kBf16 ? 1 : 2;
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

// Some of each warp's tiles, counted in the order in which it multiplies them.
struct TileRange {
  int first = 0, end = 0;
};

struct NarrowArgs {
  ProductArgs product;
  NarrowDeal deal, upcoming_deal;
  bool starts_early;     // the kernel ahead may still be running
  TileRange prefetched;  // of the upcoming matrix, as each warp ends
};

}  // namespace glyd::cuda
