// The plan of a block's threads and shared memory, in the product for a few tokens.
#pragma once

#include "kernels/cuda/products/product_args.h"

namespace glyd::cuda {

// For a few tokens: a block has a strip, and each of its warps a segment.
inline constexpr int kMaxNarrowTokens = 8;

// A team is a warp for each segment. Each of a block's teams works on its own strips.
template <Layout kLayout>
struct NarrowCrew {
  static constexpr int kTeams = kLayout == Layout::kSmallest ? 2 : 1;
  static constexpr int kBlockStrips = 2;  // at a time
  static constexpr int kStrips = kBlockStrips / kTeams;
  static constexpr int kWarps = kTeams * kSegments;
  // Rows of input are swizzled, so they start on a multiple of their size.
  static constexpr int kTileSpace = RoundUp(TileBytes(kLayout), kInputRowBytes);
};

// Shared memory: the layout's table, each warp's ring of stages, its sums for each strip, and the
// scales. A stage is a tile of each strip, then a tile of input.
template <Layout kLayout, int kDepth>
struct NarrowPlan {
  using Crew = NarrowCrew<kLayout>;

  int tokens;

  GLYD_HOST_DEVICE constexpr int stage_bytes() const {
    return Crew::kStrips * Crew::kTileSpace + tokens * kInputRowBytes;
  }
  GLYD_HOST_DEVICE constexpr int ring_bytes() const { return kDepth * stage_bytes(); }
  GLYD_HOST_DEVICE constexpr int strip_sums() const { return tokens * kTurnStride; }
  constexpr int bytes() const {
    return TableBytes(kLayout) + Crew::kWarps * ring_bytes() +
           (Crew::kBlockStrips * kSegments * strip_sums() + Crew::kTeams * kMaxNarrowTokens) *
               sizeof(float);
  }
};

}  // namespace glyd::cuda
