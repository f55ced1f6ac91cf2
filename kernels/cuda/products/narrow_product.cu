// The product for up to eight tokens, whose time is all in reading the weights.
//
// Each multiprocessor has one block. A warp streams its share of the tiles (see narrow_share.h)
// through a ring in shared memory. The block takes half of the multiprocessor, so the next kernel
// moves in beside it and fills its own rings early: memory stays busy while one kernel hands over
// to the next.
#include "kernels/cuda/products/epilogue.cuh"
#include "kernels/cuda/products/narrow_stream.cuh"

namespace glyd::cuda {
namespace {

// The sums of a round's chains, in shared memory: [token][chain][row].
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
    const auto* parts = reinterpret_cast<const float4*>(At(strip * chains, token, row));
    float4 total = parts[0];
#pragma unroll
    for (int i = 1; i < kSegments; ++i) {
      if (i < chains) total = total + parts[i * kTileRows / 4];
    }
    return total;
  }

 private:
  // Of a lane's four sums.
  __device__ static int TokenOf(int i) { return Lane() % 4 * 2 + i % 2; }
  __device__ static int RowOf(int i) { return Lane() / 4 + i / 2 * 8; }

  __device__ float* At(int chain, int token, int row) const {
    return sums_ + (token * kMostRoundChains + chain) * kTileRows + row;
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

}  // namespace

template <Layout kLayout, int kStages>
__global__ void __launch_bounds__(kNarrowWarps* kLanes, 2)
    NarrowProduct(const __grid_constant__ NarrowArgs args) {
  using Tiles = TilesFor<kLayout>;
  using Plan = NarrowPlan<kLayout>;
  extern __shared__ __align__(128) uint8_t shared[];
  const ProductArgs& product = args.product;
  const MatrixView& matrix = product.matrix;
  const Epilogue& epilogue = product.epilogue;
  const Plan plan{product.tokens, kStages};
  const int warp = Warp();
  const NarrowShare share(args.deal, blockIdx.x, warp);
  const auto stage_at = [&](int slot) {
    return shared + (warp * kStages + slot) * plan.stage_bytes();
  };
  auto* const floats = reinterpret_cast<float*>(shared + kNarrowWarps * plan.ring_bytes());
  const ChainSums chain_sums(floats, product.tokens);
  float* const scales = floats + plan.sum_count();

  // Weights depend on no kernel, so they are asked for ahead of the input.
  LetNextKernelStart();
  Readers<Tiles> readers(matrix, share);
  const bool scales_token = warp < product.tokens;
  PendingScale scale;
  if (scales_token && !args.starts_early) scale = PendingScale(epilogue.norm, warp);
  Fetcher<Tiles> ahead(product, share);
  int inputs[kStages] = {};
#pragma unroll 1
  for (int slot = 0; slot < kStages; ++slot, ahead.Advance()) {
    ahead.FetchWeights(stage_at(slot));
    if (!args.starts_early) ahead.FetchInput(stage_at(slot));
#pragma unroll
    for (int i = 0; i < kStages; ++i) inputs[i] = i == slot ? ahead.input() : inputs[i];
    // Loads come back in order, so the first patches must not queue behind the whole ring.
    if (slot == 0) readers.Start();
  }

  // A warp finishes every eighth strip, and four lanes a token.
  const int token = min(Lane() / 4, product.tokens - 1), row = Lane() % 4 * 4;
  QuadFinisher finisher;
  int strip = share.first_strip() + warp;
  if (strip < share.end_strip()) finisher = QuadFinisher(epilogue, strip * kTileRows + row);

  // All that can be done without the input comes before the wait, even decoding the first stage.
  Run run = share[0];
  Tiles tiles = readers.Take(0);
  StageWeights<Tiles> weights;
  uint8_t* stage = stage_at(0);
  bool decoded = args.starts_early && share.runs() > 0 && run.first_tile < run.end_tile;
  if (decoded) {
    CommitCopies();
    AwaitCopies<0>();
    __syncwarp();
    weights.Decode(tiles, run.first_tile, run.end_tile, stage);
  }

  AwaitEarlierKernels();
  if (args.starts_early) {
    if (scales_token) scale = PendingScale(epilogue.norm, warp);
    int first = 0;
#pragma unroll 1
    do {
#pragma unroll
      for (int slot = 0; slot < kStages; ++slot) {
        ahead.FetchInput(stage_at(slot), inputs[slot], first);
      }
      first += Fetcher<Tiles>::kTokensPerCopy;
    } while (first < product.tokens);
    // The loop below counts on a group of copies for each stage.
#pragma unroll
    for (int slot = 0; slot < kStages; ++slot) CommitCopies();
  }
  if (scales_token) {
    const float value = scale.Finish(epilogue.norm, warp);
    if (Lane() == 0) scales[warp] = value;
  }
  float4 residual;
  if (strip < share.end_strip()) residual = finisher.LoadResidual(epilogue, token);

  for (int round = 0, index = 0;; ++round) {
    const bool last = round == share.last_round();
    const int first_strip = share.RoundStart(round);
    while (index < (last ? share.runs() : round + 1)) {
      const int chain = share.ChainOf((run.strip - first_strip) * kSegments + run.first_segment);
      float sums[4] = {};
      if (share.CutsChain(run.first_segment)) {
        AtBarrier(warp, SyncThreads);
        chain_sums.Load(chain, sums);
      }
      readers.LookAhead(index);
#pragma unroll 1
      for (int tile = run.first_tile; tile < run.end_tile; tile += Plan::kStageTiles) {
        AwaitCopies<kStages - 1>();
        __syncwarp();
        if (!decoded) weights.Decode(tiles, tile, run.end_tile, stage);
        weights.Multiply(tiles, run.end_tile - tile, stage, product.tokens, sums, [&] {
          ahead.FetchWeights(stage);
          ahead.FetchInput(stage);
        });
        decoded = false;
        stage += plan.stage_bytes();
        if (stage == stage_at(kStages)) stage = stage_at(0);
        ahead.Advance();
      }
      chain_sums.Store(chain, sums);
      if (share.CutsChain(run.end_segment)) AtBarrier(warp + 1, ArriveAt);
      if (++index == share.runs()) break;
      run = share[index];
      tiles = readers.Take(index);
    }

    __syncthreads();
#pragma unroll 1
    while (strip < share.RoundEnd(round)) {
      const float4 total =
          chain_sums.Total(strip - first_strip, share.ChainOf(kSegments), token, row);
      const float token_scale = scales[token];
      WithKind(epilogue, [&]<Epilogue::Kind kKind> {
        finisher.FinishAs<kKind>(epilogue, token, total, token_scale, residual, kAllLanes,
                                 Lane() / 4 == token);
      });
      strip += kNarrowWarps;
      if (strip >= share.end_strip()) break;
      finisher = QuadFinisher(epilogue, strip * kTileRows + row);
      residual = finisher.LoadResidual(epilogue, token);
    }
    if (last) break;
    __syncthreads();
  }
  PrefetchTiles(product.upcoming, args.upcoming_deal, warp, args.prefetched);
}

template struct Instances<
    GLYD_IN_EVERY_LAYOUT(NarrowProduct, 1), GLYD_IN_EVERY_LAYOUT(NarrowProduct, 2),
    GLYD_IN_EVERY_LAYOUT(NarrowProduct, 3), GLYD_IN_EVERY_LAYOUT(NarrowProduct, 4)>;

}  // namespace glyd::cuda
