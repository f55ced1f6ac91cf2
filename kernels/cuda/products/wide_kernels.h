// What the two kernels for more than a few tokens share with the host: how a product is cut into
// jobs, and the plans of their blocks.
#pragma once

#include <cuda.h>

#include <algorithm>

#include "kernels/cuda/products/product_args.h"

namespace glyd::cuda {

// A block multiplies this many strips, one to a warp, by a tile of tokens.
inline constexpr int kWideStrips = 8;
inline constexpr int kWideThreads = kWideStrips * kLanes;

// A tile's width, in tokens, is a multiple of this.
inline constexpr int kWidthStep = 16;

// A team is the blocks that share a tile of input: one, or a pair. A job is a team's strips times a
// tile of tokens, over all their chains, or over one if each chain has a plane.
//
// Teams take `whole_jobs` in turn. The rest are dealt evenly by the segment, so a team may end up
// with the start of a job and the next team with its end. The first hands its sums over, and
// the second goes on adding to them, which changes no bit.
struct WideArgs {
  ProductArgs product;
  int width;
  int token_tiles;
  int planes;  // 1, or the matrix's chains(): each is then stored apart, for FinishSums()
  int job_segments, chain_segments;  // both are powers of two
  int whole_jobs, dealt_segments;
  // A block that folds without the registers for it keeps its totals in its own `handed_sums`, so
  // no job may be dealt.
  bool folds_in_memory;

  // A stage is each warp's tile of weights, then the tile of input.
  int stages, stage_bytes;

  const float* scales;  // the input norm's, or null
  float* handed_sums;   // handed_floats() for each block
  uint32_t* flags;      // for each warp; set while its sums wait there, and otherwise zero

  // Whether a block adds chains up itself, which takes a second set of sums.
  GLYD_HOST_DEVICE bool folds() const { return chain_segments < job_segments; }
  GLYD_HOST_DEVICE int handed_floats() const {
    return (folds() && !folds_in_memory ? 2 : 1) * kWideStrips * kTileRows * width;
  }
};

// In a stage. Swizzled rows start on a multiple of 1,024 bytes.
GLYD_HOST_DEVICE constexpr int InputOffset(Layout layout) {
  return RoundUp(kWideStrips * TileBytes(layout), 1024);
}

GLYD_HOST_DEVICE constexpr int StageBytes(Layout layout, int width) {
  return InputOffset(layout) + width * kInputRowBytes;
}

// Four warps turn their sums in shared memory, some tokens at a time, so that they store whole
// lines. A token's are padded against bank conflicts.
inline constexpr int kGroupWarps = 4;
inline constexpr int kGroupRows = kGroupWarps * kTileRows;
template <int kTokens>
using TurnedSums = float[kTokens][kGroupRows + 4];

// With mma.sync. Shared memory holds only the stages.
struct MmaPlan {
  static constexpr int kMostWidth = 160;
  static constexpr int kSharedBytes = 99 * 1024;

  GLYD_HOST_DEVICE static constexpr int Stages(Layout layout, int width) {
    return kSharedBytes / StageBytes(layout, width);
  }
};

struct WgmmaArgs {
  CUtensorMap weights;
  CUtensorMap input;
  WideArgs wide;
  int box_width;  // a block's tiles, in the units of `weights`
  int box_height;
};

// With wgmma there is a kernel for each range of widths, named by the greatest. Shared memory is
// fixed_bytes(), and then the stages.
struct WgmmaPlan {
  // A pair of blocks loads each tile of input once, which spares L2's bandwidth.
  static constexpr int kTeam = 2;
  // Registers change hands between whole warpgroups, so the feeder brings three more warps.
  static constexpr int kThreads = kWideThreads + kGroupWarps * kLanes;
  static constexpr int kMostStages = 16;

  // The small kernel leaves room for other kernels to start beside it, but not for a second block
  // of its own. The middle one has the registers for two sets of sums.
  static constexpr int kSmall = 64, kMiddle = 128, kLarge = 256;

  int most_width;

  constexpr bool small() const { return most_width == kSmall; }
  constexpr int least_width() const { return (most_width == kLarge ? kMiddle : 0) + kWidthStep; }
  constexpr int turn_tokens() const { return small() ? 16 : 32; }
  constexpr int fixed_bytes() const { return (small() ? 9 : 18) * 1024; }
  constexpr int shared_bytes() const { return (small() ? 122 : 227) * 1024; }
  constexpr int Stages(Layout layout, int width) const {
    return (shared_bytes() - fixed_bytes()) / StageBytes(layout, width);
  }
};
static_assert(WgmmaPlan{WgmmaPlan::kMiddle}.Stages(Layout::kSmallest, kWidthStep) <=
              WgmmaPlan::kMostStages);

}  // namespace glyd::cuda
