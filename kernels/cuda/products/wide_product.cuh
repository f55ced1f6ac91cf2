// What the two wide product kernels share: a warp's way through its block's pieces.
#pragma once

#include "kernels/cuda/packing/tiles.cuh"
#include "kernels/cuda/products/wide_epilogue.cuh"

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

// A warp's sums for its strip: those of the open chain and, if it folds, of the closed ones.
template <int kMostWidth, bool kFolds>
class WarpSums {
 public:
  using Set = float[kMostWidth / 2];

  __device__ Set& open() { return sets_[0]; }
  __device__ const Set& total() const { return sets_[kFolds]; }

  __device__ void Clear() {
#pragma unroll
    for (Set& set : sets_) {
#pragma unroll
      for (float& sum : set) sum = 0;
    }
  }

  __device__ void CloseChain() {
#pragma unroll
    for (int i = 0; kFolds && i < kMostWidth / 2; ++i) {
      sets_[kFolds][i] += sets_[0][i];
      sets_[0][i] = 0;
    }
  }

  // For `block` to take over at `segment`.
  __device__ void HandOver(const WideArgs& args, int block, int segment) {
    ForEachHanded(args, block, segment, [](bool wanted, float4* place, float* own) {
      StoreIf(wanted, place, float4{own[0], own[1], own[2], own[3]});
    });
    __syncwarp();
    if (Lane() == 0) StoreRelease(Flag(args, block), 1);
  }

  __device__ void TakeOver(const WideArgs& args, int segment) {
    uint32_t* flag = Flag(args, blockIdx.x);
    while (!__all_sync(kAllLanes, LoadAcquire(flag))) continue;
    ForEachHanded(args, blockIdx.x, segment, LoadIf);
    __syncwarp();
    if (Lane() == 0) *flag = 0;
  }

 private:
  __device__ static uint32_t* Flag(const WideArgs& args, int block) {
    return args.flags + block * kWideStrips + threadIdx.x / kLanes;
  }

  // A set that holds only zeros is left out.
  template <class Visit>
  __device__ void ForEachHanded(const WideArgs& args, int block, int segment, Visit visit) {
    const bool used[] = {(segment & (args.chain_segments - 1)) != 0,
                         args.folds() && segment >= args.chain_segments};
    auto* place = reinterpret_cast<float4*>(args.handed_sums + block * args.handed_floats());
    place += threadIdx.x;
#pragma unroll
    for (int set = 0; set <= kFolds; ++set, place += args.width / 8 * kWideThreads) {
      const int width = used[set] ? args.width : 0;
#pragma unroll
      for (int i = 0; i < kMostWidth / 8; ++i) {
        visit(i / 2 * kWidthStep < width, place + i * kWideThreads, &sets_[set][4 * i]);
      }
    }
  }

  Set sets_[1 + kFolds];
};

// A warp past the last strip keeps step with the others, and stores nothing.
__device__ inline int OwnStrip(const WideArgs& args, const Piece& piece, int warp) {
  return min(piece.first_strip + warp, args.product.matrix.shape.strips() - 1);
}

// Does a warp's part of every piece. A Multiplier has:
//   Begin(tiles, first, end)            a piece's tiles are about to be multiplied
//   Add(tiles, first, end, last, sums)  adds some of them, where the piece ends at `last`
//   Turned()                            shared memory for the epilogue
template <class Multiplier>
__device__ inline void SumPieces(const WideArgs& args, int warp, Multiplier& multiplier) {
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
  Tiles tiles(matrix, side, nullptr);
  AwaitEarlierKernels();

  for (bool more = true; more;) {
    const Piece piece = pieces.Take(args);
    more = !pieces.done(args);
    if (more) side = load_next_side();
    WarpSums<Multiplier::kMostWidth, Multiplier::kFolds> sums;
    sums.Clear();
    if ((piece.first_segment & job_mask) != 0) sums.TakeOver(args, piece.first_segment);

    const MatrixShape& shape = matrix.shape;
    const int last = shape.SegmentStart(piece.end_segment);
    const bool ends_job = (piece.end_segment & job_mask) == 0;
    multiplier.Begin(tiles, shape.SegmentStart(piece.first_segment), last);
#pragma unroll 1
    for (int first = piece.first_segment; first < piece.end_segment;) {
      const int end = min((first | chain_mask) + 1, piece.end_segment);
      if (ends_job && end == piece.end_segment) Finisher::PrefetchResidual(args, piece);
      multiplier.Add(tiles, shape.SegmentStart(first), shape.SegmentStart(end), last, sums.open());
      if ((end & chain_mask) == 0) sums.CloseChain();
      first = end;
    }

    // The next piece's first patches arrive meanwhile.
    tiles = Tiles(matrix, side, nullptr);
    if (ends_job) {
      Finisher::Finish(args, piece, sums.total(), multiplier.Turned());
    } else {
      sums.HandOver(args, blockIdx.x + Multiplier::kTeam, piece.end_segment);
    }
  }
}

}  // namespace glyd::cuda
