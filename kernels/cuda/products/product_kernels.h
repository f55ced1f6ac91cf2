// What the three product kernels share with the host: their arguments, and the plans of their
// blocks' threads and shared memory.
#pragma once

#include <cuda.h>

#include <algorithm>

#include "kernels/cuda/products/product_args.h"

namespace glyd::cuda {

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

// Shared memory: the stages, then the layout's table. A stage is each warp's tile of weights, then
// the tile of input.
template <Layout kLayout, int kTokens>
struct WidePlan {
  static constexpr int kThreads = kWideStrips * kLanes;
  static constexpr int kStages = 4;
  static constexpr int kStageBytes = kWideStrips * TileBytes(kLayout) + kTokens * kInputRowBytes;
  static constexpr int kSharedBytes = kStages * kStageBytes + TableBytes(kLayout);
};

struct WgmmaArgs {
  CUtensorMap weights;
  CUtensorMap input;
  WideArgs wide;
  int box_width;  // a tile, in the units of `weights`
  int box_height;
};

template <int kCluster>
GLYD_HOST_DEVICE int CountJobs(const WideArgs& args) {
  return args.token_tiles() * args.planes * CeilDiv(args.row_tiles(), kCluster);
}

inline constexpr int kHopperSharedBytes = 227 * 1024;

template <Layout kTileLayout, int kTileTokens, int kTileStrips>
struct WgmmaPlan {
  static constexpr Layout kLayout = kTileLayout;
  static constexpr int kTokens = kTileTokens;
  static constexpr int kStrips = kTileStrips;
  // A pair of blocks loads each tile of input once, since long prompts strain L2's bandwidth.
  static constexpr int kCluster = kTokens == 256 ? 2 : 1;

  // Registers change hands between whole warpgroups, so the feeder then brings three idle warps.
  static constexpr bool kBorrowsRegisters = kTokens == 256;
  static constexpr int kThreads = (kStrips + (kBorrowsRegisters ? 4 : 1)) * kLanes;

  static constexpr int kInputBytes = kTokens * kInputRowBytes;
  static constexpr int kCopiedBytes = kInputBytes + kStrips * TileBytes(kLayout);
  static constexpr int kStageBytes = RoundUp(kCopiedBytes, 1024);  // where swizzled rows may start
  static constexpr int kTableBytes = std::max(TableBytes(kLayout), 16);
  static constexpr int kOtherBytes = kStrips * kTileScratchBytes + kTableBytes;
  // Each stage has two barriers of 8 bytes.
  static constexpr int kStages = (kHopperSharedBytes - kOtherBytes - 256) / kStageBytes;
  static constexpr int kSharedBytes = kStages * (kStageBytes + 16) + kOtherBytes;
  static_assert(kSharedBytes <= kHopperSharedBytes);
};

}  // namespace glyd::cuda
