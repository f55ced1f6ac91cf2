// What the two wide product kernels share: a warp's sums for one strip and a tile of tokens.
#pragma once

#include "kernels/base/batch.h"
#include "kernels/cuda/packing/tiles.cuh"
#include "kernels/cuda/products/epilogue.cuh"
#include "kernels/cuda/products/product_kernels.h"

namespace glyd::cuda {

// Adds segments' sums as a balanced tree while they arrive, as a binary counter carries.
template <int kSums>
class SegmentTree {
 public:
  using Level = float4[kSums / 4];

  // The lowest level, which is used most, stays in registers. The others are indexed at run time,
  // so they live in local memory, and an object that held them would be dragged there too.
  using UpperLevels = Level[2];
  static_assert(kSegments == 8);

  // Takes the sums of segment `index`. After the last of a power of two, they hold the total.
  __device__ void Add(int index, bool last, float (&sums)[kSums], UpperLevels& upper) {
    if (!Carry(lowest_, index & 1, last, sums)) return;
#pragma unroll 1
    for (int level = 0; level < 2; ++level) {
      if (!Carry(upper[level], index >> level & 2, last, sums)) return;
    }
  }

 private:
  // Adds a level's sums if it has some, or else leaves these there.
  __device__ static bool Carry(Level& level, bool taken, bool last, float (&sums)[kSums]) {
    if (!taken && last) return false;
#pragma unroll
    for (int i = 0; i < kSums; i += 4) {
      const float4 own = {sums[i], sums[i + 1], sums[i + 2], sums[i + 3]};
      if (taken) {
        const float4 total = level[i / 4] + own;
        sums[i] = total.x, sums[i + 1] = total.y, sums[i + 2] = total.z, sums[i + 3] = total.w;
      } else {
        level[i / 4] = own;
      }
    }
    return taken;
  }

  Level lowest_;
};

// The part of a product that a warp sums.
struct WarpShare {
  __device__ WarpShare(const WideArgs& args, int token_tile, int row_tile, int plane, int warp)
      : first_token(token_tile * args.tile_tokens),
        plane(plane),
        present(row_tile * args.tile_strips + warp < args.product.matrix.shape.strips()),
        strip(present ? row_tile * args.tile_strips + warp : 0),
        first_segment(plane * kSegments / args.planes),
        end_segment((plane + 1) * kSegments / args.planes),
        first_tile(args.product.matrix.shape.SegmentStart(first_segment)),
        end_tile(args.product.matrix.shape.SegmentStart(end_segment)) {}

  int first_token, plane;
  bool present;  // a warp past the last strip keeps step with the others, and stores nothing
  int strip, first_segment, end_segment, first_tile, end_tile;
};

// Sums the share, where `multiply(tile)` adds one tile to `sums`.
template <int kTokens, class MultiplyTile>
__device__ inline void SumShare(const MatrixShape& shape, const WarpShare& share,
                                float (&sums)[kTokens / 2], MultiplyTile multiply) {
  const auto sum_tiles = [&](int first, int end) {
#pragma unroll
    for (float& sum : sums) sum = 0;
#pragma unroll 1
    for (int tile = first; tile < end; ++tile) multiply(tile);
  };
  if constexpr (kTokens > kMaxRows) {
    sum_tiles(share.first_tile, share.end_tile);
  } else {
    SegmentTree<kTokens / 2> tree;
    typename SegmentTree<kTokens / 2>::UpperLevels upper_levels;
    int segment = share.first_segment;
#pragma unroll 1
    do {
      sum_tiles(shape.SegmentStart(segment), shape.SegmentStart(segment + 1));
      tree.Add(segment - share.first_segment, segment + 1 == share.end_segment, sums, upper_levels);
    } while (++segment < share.end_segment);
  }
}

template <int kTokens>
__device__ inline void FinishShare(const WideArgs& args, const WarpShare& share,
                                   const float (&sums)[kTokens / 2], uint8_t* scratch) {
  static_assert(8 * kTurnStride * sizeof(float) <= kTileScratchBytes);
  // Loads go out for several groups of eight tokens before the first is needed.
  constexpr int kBatch = kTokens > 128 ? 8 : kTokens > 16 ? 4 : 2;
  if (!share.present) return;
  const Epilogue& epilogue = args.product.epilogue;
  const int tokens = args.product.tokens;
  const QuadFinisher finisher(epilogue, share.strip * kTileRows + Lane() % 4 * 4);
  auto* turned = reinterpret_cast<float*>(scratch);
#pragma unroll
  for (int batch = 0; batch < kTokens / 8; batch += kBatch) {
    const int first = share.first_token + batch * 8 + Lane() / 4;
    float4 residuals[kBatch];
    float scales[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int token = min(first + 8 * i, tokens - 1);
      residuals[i] = finisher.LoadResidual(epilogue, token);
      scales[i] = args.scales != nullptr ? __ldcg(args.scales + token) : 1.0f;
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      __syncwarp();
      StoreTurned(turned, &sums[4 * (batch + i)]);
      __syncwarp();
      const int token = first + 8 * i;
      if (token >= tokens) continue;
      finisher.Finish(epilogue, share.plane * tokens + token, LoadTurned(turned), scales[i],
                      residuals[i]);
    }
  }
  __syncwarp();
}

}  // namespace glyd::cuda
