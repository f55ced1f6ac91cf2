// The product for many tokens on any supported GPU, with mma.sync.
//
// Each warp decodes its tile once, for up to 160 tokens. On a GeForce that is 2,560 clocks of its
// scheduler's tensor core, against a few hundred of decoding, so what counts is that the core never
// waits. The two warps of a scheduler therefore take turns: one decodes after the block's barrier,
// and the other before it.
#pragma once

#include "kernels/cuda/products/wide_product.cuh"

namespace glyd::cuda {

// Every thread copies its share of each stage, some stages ahead of the arithmetic.
template <class Tiles>
class StageFetcher {
 public:
  __device__ StageFetcher(const WideArgs& args, int warp)
      : walk_(args),
        warp_(warp),
        input_place_(
            Opaque(InputOffset(Tiles::kLayout) + Swizzled(threadIdx.x / 8, threadIdx.x % 8))) {}

  // Gets ready for up to `wanted` calls of Fetch(), and says how many.
  __device__ int Prepare(const WideArgs& args, int wanted) {
    const ProductArgs& product = args.product;
    const int left = walk_.TilesLeft(args, [&](const Piece& piece, int tile) {
      const int row = threadIdx.x / 8;
      weights_ = Tiles::Locate(product.matrix, OwnStrip(args, piece, warp_), tile);
      input_ = product.input[piece.first_token + row] + tile * kTileColumns + threadIdx.x % 8 * 8;
      rows_left_ = min(args.width, product.tokens - piece.first_token) - row;
    });
    ended_ = left == 0;
    if (ended_) rows_left_ = 0;
    walk_.Pass(min(left, wanted));
    return ended_ ? wanted : min(left, wanted);
  }

  template <int kMostWidth>
  __device__ void Fetch(const ProductArgs& product, uint8_t* stage) {
    Tiles::Fetch(product.matrix, weights_, stage + warp_ * Tiles::kBytes, !ended_);
    // Rows past the last token keep what they held, and their sums are dropped.
#pragma unroll
    for (int row = 0; row < kMostWidth; row += kWideThreads / 8) {
      CopyAsyncIf(row < rows_left_, stage + input_place_ + row * kInputRowBytes,
                  input_ + row * product.input.stride);
    }
    weights_ += Tiles::kTileStride;
    input_ += kTileColumns;
    CommitCopies();
  }

 private:
  TileWalk<1> walk_;
  const int warp_;
  const int input_place_;
  bool ended_ = false;
  const uint8_t* weights_ = nullptr;
  const Bf16* input_ = nullptr;
  int rows_left_ = 0;
};

// `Core` multiplies as Mma() does. The benchmarks have a slower one, which stands for a GeForce's.
template <Layout kLayout, class Core>
class MmaMultiplier {
 public:
  using Tiles = TilesFor<kLayout>;
  static constexpr int kTeam = 1;
  static constexpr int kMostWidth = MmaPlan::kMostWidth;
  static constexpr bool kFolds = true;
  static constexpr int kTurnTokens = 16;

  __device__ MmaMultiplier(const WideArgs& args, uint8_t* ring, int warp, Core& core)
      : args_(args),
        core_(core),
        ring_(ring),
        warp_(warp),
        operand_place_(Opaque(Swizzled(Lane() / 16 * 8 + Lane() % 8, Lane() / 8 % 2))),
        fetcher_(args, warp) {}

  // All but the last stage.
  __device__ void FillRing() {
#pragma unroll 1
    for (int stage = 1; stage < args_.stages; ++stage, spent_ += args_.stage_bytes) {
      fetcher_.Prepare(args_, 1);
      fetcher_.template Fetch<kMostWidth>(args_.product, ring_ + spent_);
    }
  }

  __device__ void BeginPiece() {}

  __device__ __forceinline__ void Add(Tiles& tiles, int tile, int end, int,
                                      float (&sums)[kMostWidth / 2]) {
    while (tile < end) {
      const int pause = tile + fetcher_.Prepare(args_, end - tile);
      WithWidth<kMostWidth>(args_.width, [&]<int kWidth> {
#pragma unroll 1
        do {
          AddTile<kWidth>(tiles, tile, sums);
        } while (++tile < pause);
      });
    }
  }

  // In the stage that was multiplied last, which is not refilled until after the next barrier.
  __device__ TurnedSums<kTurnTokens>& Turned() {
    static_assert(2 * sizeof(TurnedSums<kTurnTokens>) <= kWideStrips * Tiles::kBytes);
    __syncthreads();
    return reinterpret_cast<TurnedSums<kTurnTokens>*>(ring_ + spent_)[warp_ / kGroupWarps];
  }

 private:
  template <int kWidth>
  __device__ void AddTile(Tiles& tiles, int tile, float (&sums)[kMostWidth / 2]) {
    constexpr int kStages = MmaPlan::Stages(kLayout, kWidth);
    constexpr int kStageBytes = StageBytes(kLayout, kWidth);
    static_assert(kStages >= 2);
    uint8_t* const spent = ring_ + spent_;
    spent_ = spent_ == (kStages - 1) * kStageBytes ? 0 : spent_ + kStageBytes;
    uint8_t* const stage = ring_ + spent_;
    uint8_t* const bytes = stage + warp_ * Tiles::kBytes;

    // A warp fetches its own weights, so it needs the barrier only for the input.
    const bool decodes_first = warp_ < kGroupWarps;
    AwaitCopies<kStages - 2>();
    __syncwarp();
    SyncThreadsIf(!decodes_first, kStageBarrier, kWideThreads);
    TileOperands weights;
    tiles.Assemble(DecodeTile(tiles, tile, bytes, bytes), weights);
    SyncThreadsIf(decodes_first, kStageBarrier, kWideThreads);
    fetcher_.template Fetch<kWidth>(args_.product, spent);
#pragma unroll
    for (int step = 0; step < kStepsPerTile; ++step) {
      const uint8_t* input = stage + InputOffset(kLayout) + (operand_place_ ^ 32 * step);
#pragma unroll
      for (int token = 0; token < kWidth; token += 16) {
        uint32_t tokens[4];
        LoadMatrices(tokens, input + token * kInputRowBytes);
        core_(&sums[token / 2], weights[step], tokens[0], tokens[1]);
        core_(&sums[token / 2 + 4], weights[step], tokens[2], tokens[3]);
      }
    }
  }

  static constexpr int kStageBarrier = 3;  // after the block's and the groups'

  const WideArgs& args_;
  Core& core_;
  uint8_t* const ring_;
  const int warp_;
  const int operand_place_;  // of this lane's row of input, in the first step
  StageFetcher<Tiles> fetcher_;
  int spent_ = 0;  // where in the ring the stage is that was multiplied last
};

template <Layout kLayout, class Core>
__device__ inline void RunMmaBlock(const WideArgs& args, Core& core) {
  extern __shared__ __align__(1024) uint8_t ring[];
  const int warp = Warp();
  TakeTurn();
  // The shuffle keeps ptxas from working the address out again for every tile.
  const uint32_t address = __shfl_sync(kAllLanes, SharedAddress(ring), 0);
  MmaMultiplier<kLayout, Core> multiplier(
      args, static_cast<uint8_t*>(__cvta_shared_to_generic(address)), warp, core);
  multiplier.FillRing();
  SumPieces(args, warp, multiplier);
}

}  // namespace glyd::cuda
