// What the two wide product kernels share: a warp's way through its block's pieces.
#pragma once

#include "kernels/cuda/packing/tiles.cuh"
#include "kernels/cuda/products/wide_epilogue.cuh"
#include "kernels/cuda/products/wide_sums.cuh"

namespace glyd::cuda {

// Calls `use<kWidth>()` for a multiple of kWidthStep.
template <int kMost, int kLeast = kWidthStep, class Use>
__device__ __forceinline__ void WithWidth(int width, Use use) {
  if constexpr (kLeast == kMost) {
    use.template operator()<kMost>();
  } else {
    constexpr int kMiddle = (kLeast + kMost) / 2 / kWidthStep * kWidthStep;
    if (width <= kMiddle) {
      WithWidth<kMiddle, kLeast>(width, use);
    } else {
      WithWidth<kMost, kMiddle + kWidthStep>(width, use);
    }
  }
}

// A warp past the last strip keeps step with the others, and stores nothing.
__device__ inline int OwnStrip(const WideArgs& args, const Piece& piece, int warp) {
  return min(piece.first_strip + warp, args.product.matrix.shape.strips() - 1);
}

// Does a warp's part of every piece. A Multiplier has:
//   BeginPiece()
//   Add(tiles, first, end, next_end, sums)  adds a run of tiles; the next run ends at `next_end`
//   Turned()                                shared memory for the epilogue
template <class Multiplier>
__device__ __forceinline__ void SumPieces(const WideArgs& args, int warp, Multiplier& multiplier) {
  using Tiles = typename Multiplier::Tiles;
  using Finisher = GroupFinisher<Multiplier::kTurnTokens>;
  const MatrixView& matrix = args.product.matrix;
  const int job_mask = args.job_segments - 1, chain_mask = args.chain_segments - 1;
  Pieces<Multiplier::kTeam> pieces(args);
  const auto load_next_side = [&] {
    const Piece next = Pieces(pieces).Take(args);
    return Tiles::LoadSide(matrix, OwnStrip(args, next, warp), next.first_segment,
                           next.end_segment);
  };
  typename Tiles::Side side = load_next_side();
  Tiles tiles(matrix, side);
  AwaitEarlierKernels();

  for (bool more = true; more;) {
    const Piece piece = pieces.Take(args);
    more = !pieces.done(args);
    if (more) side = load_next_side();
    multiplier.BeginPiece();
    WarpSums<Multiplier::kMostWidth, Multiplier::kFolds> sums;
    sums.Clear();
    if ((piece.first_segment & job_mask) != 0) sums.TakeOver(args, piece.first_segment);

    const MatrixShape& shape = matrix.shape;
    const bool ends_job = (piece.end_segment & job_mask) == 0;
#pragma unroll 1
    for (int first = piece.first_segment; first < piece.end_segment;) {
      const int end = min((first | chain_mask) + 1, piece.end_segment);
      if (ends_job && end == piece.end_segment) Finisher::PrefetchResidual(args, piece);
      multiplier.Add(tiles, shape.SegmentStart(first), shape.SegmentStart(end),
                     shape.SegmentStart(min(end + args.chain_segments, piece.end_segment)),
                     sums.open());
      if ((end & chain_mask) == 0) sums.CloseChain(args, end);
      first = end;
    }

    // The next piece's first patches arrive meanwhile.
    tiles = Tiles(matrix, side);
    if (ends_job) {
      Finisher::Finish(args, piece, sums.total(), multiplier.Turned());
    } else {
      sums.HandOver(args, blockIdx.x + Multiplier::kTeam, piece.end_segment);
    }
  }
}

}  // namespace glyd::cuda
