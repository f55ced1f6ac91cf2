// The product for up to eight tokens, whose time is all in reading the weights.
//
// Each multiprocessor has one block. A warp streams its share of the tiles (see narrow_share.h)
// through a ring in shared memory. The block takes half of the multiprocessor, so the next kernel
// moves in beside it and fills its own rings early: memory stays busy while one kernel hands over
// to the next.
#include "kernels/cuda/packing/tiles.cuh"
#include "kernels/cuda/products/epilogue.cuh"
#include "kernels/cuda/products/narrow_kernels.h"

namespace glyd::cuda {
namespace {

// Walks a warp's share ahead of the arithmetic, and asks for each stage.
template <class Tiles>
class Fetcher {
  using Plan = NarrowPlan<Tiles::kLayout>;
  static constexpr int kTokenLanes = Plan::kInputBytes / 16;

 public:
  __device__ Fetcher(const ProductArgs& args, const NarrowShare& share)
      : args_(args), share_(share) {
    StartRun();
  }

  __device__ void FetchWeights(uint8_t* stage) const {
#pragma unroll
    for (int i = 0; i < Plan::kStageTiles; ++i) {
      if (i < tiles_left_) {
        Tiles::Fetch(args_.matrix, weights_ + i * Tiles::kTileStride, stage + i * Plan::kTileSpace);
      }
    }
  }

  // It ends the stage's group of copies.
  __device__ void FetchInput(uint8_t* stage) const {
    const int piece = Lane() % kTokenLanes;
#pragma unroll
    for (int first = 0; first < kMaxNarrowTokens; first += kLanes / kTokenLanes) {
      if (first > 0 && first >= args_.tokens) break;
      const int token = first + Lane() / kTokenLanes;
      if (token < args_.tokens && piece / 8 < tiles_left_) {
        CopyAsync(stage + Plan::kInputOffset + Swizzled<Plan::kInputBytes>(token, piece),
                  input_ + first * args_.input.stride);
      }
    }
    CommitCopies();
  }

  __device__ void Advance() {
    weights_ += Plan::kStageTiles * Tiles::kTileStride;
    input_ += Plan::kStageTiles * kTileColumns;
    tiles_left_ -= Plan::kStageTiles;
    if (tiles_left_ <= 0) StartRun();
  }

 private:
  // The next that has any tiles.
  __device__ void StartRun() {
#pragma unroll 1
    while (tiles_left_ <= 0 && next_run_ < share_.runs()) {
      const Run run = share_[next_run_++];
      tiles_left_ = run.end_tile - run.first_tile;
      weights_ = Tiles::Locate(args_.matrix, run.strip, run.first_tile);
      input_ = args_.input[Lane() / kTokenLanes] +
               (run.first_tile * kTileColumns + Lane() % kTokenLanes * 8);
    }
  }

  const ProductArgs& args_;
  const NarrowShare& share_;
  int next_run_ = 0, tiles_left_ = 0;
  const uint8_t* weights_ = nullptr;
  const Bf16* input_ = nullptr;
};

// Makes each run's tile reader. One needs two loads in a row, so they go out two runs ahead.
template <class Tiles>
class Readers {
 public:
  __device__ Readers(const MatrixView& matrix, const NarrowShare& share)
      : matrix_(matrix), share_(share), sides_{LoadSide(0), LoadSide(1)} {}

  __device__ void Start() { next_ = Tiles(matrix_, sides_[0], nullptr); }

  __device__ Tiles Take(int run) {
    const Tiles taken = next_;
    if (run + 1 < share_.runs()) {
      next_ = Tiles(matrix_, sides_[1], nullptr);
      sides_[1] = LoadSide(run + 2);
    }
    return taken;
  }

 private:
  __device__ typename Tiles::Side LoadSide(int index) const {
    if (index >= share_.runs()) return {};
    const Run run = share_[index];
    return Tiles::LoadSide(matrix_, run.strip, run.first_segment, run.end_segment);
  }

  const MatrixView& matrix_;
  const NarrowShare& share_;
  typename Tiles::Side sides_[2];
  Tiles next_;
};

// The sums of a round's chains, in shared memory: [chain][token][row].
class ChainSums {
 public:
  __device__ ChainSums(float* sums, int tokens) : sums_(sums), tokens_(tokens) {}

  __device__ void Store(int chain, const float (&sums)[4]) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (TokenOf(i) < tokens_) *At(chain, TokenOf(i), RowOf(i)) = sums[i];
    }
  }

  __device__ void Load(int chain, float (&sums)[4]) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (TokenOf(i) < tokens_) sums[i] = *At(chain, TokenOf(i), RowOf(i));
    }
  }

  // Four rows of a strip's total.
  __device__ float4 Total(int strip, int chains, int token, int row) const {
    float4 parts[kSegments];
#pragma unroll
    for (int i = 0; i < kSegments; ++i) {
      parts[i] =
          *reinterpret_cast<const float4*>(At(strip * chains + min(i, chains - 1), token, row));
    }
#pragma unroll
    for (int i = 1; i < kSegments; ++i) {
      if (i < chains) parts[0] = parts[0] + parts[i];
    }
    return parts[0];
  }

 private:
  // Of a lane's four sums.
  __device__ static int TokenOf(int i) { return Lane() % 4 * 2 + i % 2; }
  __device__ static int RowOf(int i) { return Lane() / 4 + i / 2 * 8; }

  __device__ float* At(int chain, int token, int row) const {
    return sums_ + (chain * tokens_ + token) * kTileRows + row;
  }

  float* sums_;
  int tokens_;
};

// Barrier w lies between warp w and the one before. They are named by constants, or else a block
// would reserve all sixteen, and a desktop card's multiprocessor would have room for only one.
template <class Meet>
__device__ void AtBarrier(int warp, Meet meet) {
#pragma unroll
  for (int barrier = 1; barrier < kNarrowWarps; ++barrier) {
    if (barrier == warp) meet(barrier, 2 * kLanes);
  }
}

template <int kMostStages>
__device__ void AwaitOldestStage(int stages) {
  AwaitCopies<kMostStages - 1>();
  if constexpr (kMostStages > 1) {
    if (stages < kMostStages) AwaitOldestStage<kMostStages - 1>(stages);
  }
}

// Multiplies one stage, which ends early at `end_tile`. `await_input` is called once the weights
// are decoded, and `refill` as soon as all of the stage's bytes are in registers.
template <class Tiles, class AwaitInput, class Refill>
__device__ void MultiplyStage(Tiles& tiles, int tile, int end_tile, uint8_t* stage, int tokens,
                              float (&sums)[4], AwaitInput await_input, Refill refill) {
  using Plan = NarrowPlan<Tiles::kLayout>;
  constexpr int kTiles = Plan::kStageTiles;
  // An absent tile is decoded from whatever the stage holds, with no patches, and then dropped.
  const auto present = [&](int i) { return i == 0 || tile + i < end_tile; };
  const auto bytes = [&](int i) { return stage + i * Plan::kTileSpace; };
  typename Tiles::Loaded loaded[kTiles];
#pragma unroll
  for (int i = 0; i < kTiles; ++i) loaded[i] = tiles.template Load<TensorCores::kIdle>(bytes(i));
#pragma unroll
  for (int i = 0; i < kTiles; ++i)
    tiles.ApplyPatches(present(i) ? tile + i : -1, bytes(i), loaded[i]);
#pragma unroll
  for (int i = 0; i < kTiles; ++i) tiles.Gather(bytes(i), loaded[i]);

  await_input();
  // Columns past the last token repeat it, and are dropped.
  const int row = min(Lane() % 8, tokens - 1);
  uint32_t input[2 * kTiles][4];
#pragma unroll
  for (int i = 0; i < 2 * kTiles; ++i) {
    const int first = Swizzled<Plan::kInputBytes>(row, Lane() / 8 + i % 2 * 4);
    LoadMatrices(input[i], stage + Plan::kInputOffset + first + i / 2 * kInputRowBytes);
  }
  __syncwarp();
  refill();

#pragma unroll
  for (int i = 0; i < kTiles; ++i) {
    if (!present(i)) break;
    TileOperands weights;
    tiles.Assemble(loaded[i], weights);
#pragma unroll
    for (int step = 0; step < kStepsPerTile; ++step) {
      const uint32_t* pair = &input[2 * i + step / 2][step % 2 * 2];
      Mma(sums, weights[step], pair[0], pair[1]);
    }
  }
}

}  // namespace

template <Layout kLayout>
__global__ void __launch_bounds__(kNarrowWarps* kLanes, 2)
    NarrowProduct(const __grid_constant__ NarrowArgs args) {
  using Tiles = TilesFor<kLayout>;
  using Plan = NarrowPlan<kLayout>;
  extern __shared__ __align__(128) uint8_t shared[];
  const ProductArgs& product = args.product;
  const MatrixView& matrix = product.matrix;
  const Epilogue& epilogue = product.epilogue;
  const Plan plan{product.tokens, args.stages};
  const int warp = Warp();
  const NarrowShare share(args.deal, blockIdx.x, warp);
  uint8_t* const ring = shared + warp * plan.ring_bytes();
  uint8_t* const ring_end = ring + plan.ring_bytes();
  auto* const floats = reinterpret_cast<float*>(shared + kNarrowWarps * plan.ring_bytes());
  const ChainSums chain_sums(floats, product.tokens);
  float* const scales = floats + plan.sum_count();

  // Weights depend on no kernel, so they are asked for ahead of the input.
  LetNextKernelStart();
  Readers<Tiles> readers(matrix, share);
  Fetcher<Tiles> ahead(product, share);
  Fetcher<Tiles> late = ahead;
#pragma unroll 1
  for (uint8_t* stage = ring; stage != ring_end; stage += plan.stage_bytes(), ahead.Advance()) {
    ahead.FetchWeights(stage);
    if (!args.starts_early) ahead.FetchInput(stage);
  }

  // A warp finishes every eighth strip, and four lanes a token.
  const int token = min(Lane() / 4, product.tokens - 1), row = Lane() % 4 * 4;
  QuadFinisher finisher;
  int strip = share.first_strip() + warp;
  if (strip < share.end_strip()) finisher = QuadFinisher(epilogue, strip * kTileRows + row);
  readers.Start();
  if (warp == 0) Tiles::PrefetchSides(matrix, share.first_strip(), share.end_strip());

  // All that can be done without the input comes before this, the first stage's decoding included.
  float4 residual;
  bool waiting = true;
  const auto take_turn = [&] {
    AwaitEarlierKernels();
    waiting = false;
    if (args.starts_early) {
#pragma unroll 1
      for (uint8_t* stage = ring; stage != ring_end; stage += plan.stage_bytes(), late.Advance()) {
        late.FetchInput(stage);
      }
    }
    if (strip < share.end_strip()) residual = finisher.LoadResidual(epilogue, token);
    if (warp < product.tokens) {
      const float scale = NormScale(epilogue.norm, warp);
      if (Lane() == 0) scales[warp] = scale;
    }
  };
  if (args.starts_early && share.runs() > 0 && share[0].first_tile < share[0].end_tile) {
    CommitCopies();
    AwaitCopies<0>();
  } else {
    take_turn();
  }
  const auto await_input = [&] {
    if (!waiting) return;
    take_turn();
    AwaitOldestStage<Plan::kMostStages>(plan.stages);
    __syncwarp();
  };

  uint8_t* stage = ring;
  for (int round = 0, index = 0;; ++round) {
    const bool last = round == share.last_round();
    const int first_strip = share.RoundStart(round);
    for (; index < (last ? share.runs() : round + 1); ++index) {
      const Run run = share[index];
      const int chain = share.ChainOf((run.strip - first_strip) * kSegments + run.first_segment);
      Tiles tiles = readers.Take(index);
      float sums[4] = {};
      if (share.CutsChain(run.first_segment)) {
        AtBarrier(warp, SyncThreads);
        chain_sums.Load(chain, sums);
      }
#pragma unroll 1
      for (int tile = run.first_tile; tile < run.end_tile; tile += Plan::kStageTiles) {
        AwaitOldestStage<Plan::kMostStages>(plan.stages);
        __syncwarp();
        MultiplyStage(tiles, tile, run.end_tile, stage, product.tokens, sums, await_input, [&] {
          ahead.FetchWeights(stage);
          ahead.FetchInput(stage);
        });
        ahead.Advance();
        stage += plan.stage_bytes();
        if (stage == ring_end) stage = ring;
      }
      chain_sums.Store(chain, sums);
      if (share.CutsChain(run.end_segment)) AtBarrier(warp + 1, ArriveAt);
    }

    __syncthreads();
#pragma unroll 1
    while (strip < share.RoundEnd(round)) {
      const float4 total =
          chain_sums.Total(strip - first_strip, share.ChainOf(kSegments), token, row);
      if (Lane() / 4 == token) finisher.Finish(epilogue, token, total, scales[token], residual);
      __syncwarp();
      strip += kNarrowWarps;
      if (strip >= share.end_strip()) break;
      finisher = QuadFinisher(epilogue, strip * kTileRows + row);
      residual = finisher.LoadResidual(epilogue, token);
    }
    if (last) return;
    __syncthreads();
  }
}

template struct Instances<NarrowProduct<Layout::kBf16>, NarrowProduct<Layout::kTwelveBit>,
                          NarrowProduct<Layout::kSmallest>>;

}  // namespace glyd::cuda
