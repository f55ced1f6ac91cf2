// A warp's stream of tiles in the product for a few tokens: fetching, decoding and multiplying.
#pragma once

#include "kernels/cuda/packing/tiles.cuh"
#include "kernels/cuda/products/narrow_kernels.h"

namespace glyd::cuda {

// Walks a warp's share ahead of the arithmetic, and asks for each stage.
template <class Tiles>
class Fetcher {
  using Plan = NarrowPlan<Tiles::kLayout>;
  static constexpr int kTokenLanes = Plan::kInputBytes / 16;

 public:
  static constexpr int kTokensPerCopy = kLanes / kTokenLanes;

  __device__ Fetcher(const ProductArgs& args, const NarrowShare& share)
      : args_(args), share_(share) {
    StartRun();
  }

  __device__ void FetchWeights(uint8_t* stage) const {
#pragma unroll
    for (int i = 0; i < Plan::kStageTiles; ++i) {
      Tiles::Fetch(args_.matrix, weights_ + i * Tiles::kTileStride, stage + i * Plan::kTileSpace,
                   i < tiles_left_);
    }
  }

  // Where this lane's piece of the stage's input is, or else negative.
  __device__ int input() const { return Lane() % kTokenLanes / 8 < tiles_left_ ? input_ : -1; }

  // For kTokensPerCopy tokens from `first` on.
  __device__ void FetchInput(uint8_t* stage, int input, int first) const {
    const int token = first + Lane() / kTokenLanes;
    CopyAsyncIf(
        token < args_.tokens && input >= 0,
        stage + Plan::kInputOffset + Swizzled<Plan::kInputBytes>(token, Lane() % kTokenLanes),
        args_.input.data + unsigned(input + first * args_.input.stride));
  }

  // It ends the stage's group of copies.
  __device__ void FetchInput(uint8_t* stage) const {
#pragma unroll
    for (int first = 0; first < kMaxNarrowTokens; first += kTokensPerCopy) {
      FetchInput(stage, input(), first);
    }
    CommitCopies();
  }

  __device__ void Advance() {
    weights_ += Plan::kStageTiles * Tiles::kTileStride;
    input_ += Plan::kStageTiles * kTileColumns;
    tiles_left_ -= Plan::kStageTiles;
    if (Seldom((tiles_left_ <= 0) & (next_run_ < share_.runs()))) StartRun();
  }

 private:
  // The next that has any tiles.
  __device__ void StartRun() {
#pragma unroll 1
    while (tiles_left_ <= 0 && next_run_ < share_.runs()) {
      const Run run = share_[next_run_++];
      tiles_left_ = run.end_tile - run.first_tile;
      weights_ = Tiles::Locate(args_.matrix, run.strip, run.first_tile);
      input_ = Lane() / kTokenLanes * args_.input.stride + run.first_tile * kTileColumns +
               Lane() % kTokenLanes * 8;
    }
  }

  const ProductArgs& args_;
  const NarrowShare& share_;
  int next_run_ = 0, tiles_left_ = 0;
  const uint8_t* weights_ = nullptr;
  int input_ = 0;
};

// Makes each run's tile reader. One needs two loads in a row, so they go out two runs ahead.
template <class Tiles>
class Readers {
 public:
  __device__ Readers(const MatrixView& matrix, const NarrowShare& share)
      : matrix_(matrix), share_(share), sides_{LoadSide(0), LoadSide(1)} {}

  __device__ void Start() { next_ = Tiles(matrix_, sides_[0]); }

  __device__ Tiles Take(int run) {
    const Tiles taken = next_;
    if (run + 1 < share_.runs()) next_ = Tiles(matrix_, sides_[1]);
    return taken;
  }

  // Apart from Take(), whose registers are in use until it ends: a copy would wait for the load.
  __device__ void LookAhead(int run) {
    if (run + 2 < share_.runs()) sides_[1] = LoadSide(run + 2);
  }

 private:
  __device__ typename Tiles::Side LoadSide(int index) const {
    const Run run = index < share_.runs() ? share_[index] : Run{};
    return Tiles::LoadSide(matrix_, run.strip, run.first_segment, run.end_segment);
  }

  const MatrixView& matrix_;
  const NarrowShare& share_;
  typename Tiles::Side sides_[2];
  Tiles next_;
};

// A stage's weights in registers. A branch costs a lone warp as much as twenty instructions, so an
// absent tile is decoded and multiplied too, from whatever the stage holds, and then dropped.
template <class Tiles>
class StageWeights {
  using Plan = NarrowPlan<Tiles::kLayout>;
  static constexpr int kTiles = Plan::kStageTiles;

 public:
  __device__ void Decode(Tiles& tiles, int first, int end, uint8_t* stage) {
    const auto bytes = [&](int i) { return stage + i * Plan::kTileSpace; };
#pragma unroll
    for (int i = 0; i < kTiles; ++i) loaded_[i] = tiles.template Load<TensorCores::kIdle>(bytes(i));
    tiles.ApplyPatches({first, unsigned(min(end - first, kTiles)), stage, Plan::kTileSpace},
                       loaded_);
#pragma unroll
    for (int i = 0; i < kTiles; ++i) tiles.Gather(bytes(i), loaded_[i]);
  }

  // `refill` is called as soon as the input is in registers too.
  template <class Refill>
  __device__ void Multiply(const Tiles& tiles, int present, const uint8_t* stage, int tokens,
                           float (&sums)[4], Refill refill) const {
    // Columns past the last token repeat it, and are dropped.
    const int row = min(Lane() % 8, tokens - 1);
    uint32_t input[2 * kTiles][4];
#pragma unroll
    for (int i = 0; i < 2 * kTiles; ++i) {
      const int piece = Swizzled<Plan::kInputBytes>(row, Lane() / 8 + i % 2 * 4);
      LoadMatrices(input[i], stage + Plan::kInputOffset + piece + i / 2 * kInputRowBytes);
    }
    __syncwarp();
    refill();

#pragma unroll
    for (int i = 0; i < kTiles; ++i) {
      TileOperands weights;
      tiles.Assemble(loaded_[i], weights);
      float next[4] = {sums[0], sums[1], sums[2], sums[3]};
#pragma unroll
      for (int step = 0; step < kStepsPerTile; ++step) {
        const uint32_t* pair = &input[2 * i + step / 2][step % 2 * 2];
        Mma(next, weights[step], pair[0], pair[1]);
      }
#pragma unroll
      for (int j = 0; j < 4; ++j) sums[j] = i == 0 || i < present ? next[j] : sums[j];
    }
  }

 private:
  typename Tiles::Loaded loaded_[kTiles];
};

// Brings some of a warp's packed tiles into L2.
__device__ inline void PrefetchTiles(const MatrixView& matrix, const NarrowDeal& deal, int warp,
                                     TileRange wanted) {
  constexpr int kLineBytes = 128;
  if (wanted.first == wanted.end) return;
  const NarrowShare share(deal, blockIdx.x, warp);
  const int tile_bytes = TileBytes(matrix.layout);
#pragma unroll 1
  for (int index = 0; index < share.runs() && wanted.end > 0; ++index) {
    const Run run = share[index];
    const int tiles = run.end_tile - run.first_tile;
    const uint8_t* bytes =
        matrix.packed.tiles + (size_t(run.strip) * deal.strip_tiles + run.first_tile) * tile_bytes;
    const int end = min(wanted.end, tiles) * tile_bytes;
#pragma unroll 1
    for (int at = max(wanted.first, 0) * tile_bytes; at < end; at += kLanes * kLineBytes) {
      PrefetchToL2(bytes + min(at + Lane() * kLineBytes, end - 1));
    }
    wanted = {wanted.first - tiles, wanted.end - tiles};
  }
}

}  // namespace glyd::cuda
