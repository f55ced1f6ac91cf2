// The product for many tokens on Hopper, from the same tiles.
//
// One thread feeds a ring of stages through the tensor copy engine. Two warpgroups decode weights
// into wgmma's register operand, and multiply. Blocks stay and take one piece after another, so the
// next one's stages fill while this one's sums are stored.
#include "kernels/cuda/hopper_ptx.cuh"
#include "kernels/cuda/products/wide_product.cuh"

namespace glyd::cuda {
namespace {

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

constexpr int kTeam = WgmmaPlan::kTeam;

// Decoding a tile is a chain of dependent instructions, which outlasts multiplying it by a narrow
// tile of tokens. So two are decoded side by side, where there are registers for it.
template <int kMostWidth>
constexpr int kBatchOf = kMostWidth == WgmmaPlan::kMiddle ? 2 : 1;

// The stages follow it.
template <int kMostWidth>
struct alignas(1024) Shared {
  union OfGroup {
    uint8_t scratch[kGroupWarps][kBatchOf<kMostWidth>][kTileScratchBytes];
    TurnedSums<WgmmaPlan{kMostWidth}.turn_tokens()> turned;
  };

  __device__ uint8_t* stage(const WideArgs& args, int index) {
    return reinterpret_cast<uint8_t*>(this + 1) + index * args.stage_bytes;
  }

  OfGroup groups[kWideStrips / kGroupWarps];
  Barrier full[WgmmaPlan::kMostStages], empty[WgmmaPlan::kMostStages];
};

struct RingPlace {
  __device__ void Advance(const WideArgs& args) {
    if (++stage < args.stages) return;
    stage = 0;
    lap ^= 1;
  }

  int stage = 0;
  int lap = 0;
};

template <Layout kLayout, int kMostWidth>
__device__ void Feed(const WgmmaArgs& args, Shared<kMostWidth>& shared) {
  const WideArgs& wide = args.wide;
  int tile = 0, first_token = 0, weights_y = 0;
  const auto next_tile = [&](TileWalk<kTeam>& walk) {
    ++tile;
    const int left = walk.TilesLeft(wide, [&](const Piece& piece, int first) {
      tile = first;
      first_token = piece.first_token;
      weights_y = piece.first_strip / kWideStrips * args.box_height;
    });
    walk.Pass(min(left, 1));
    return left > 0;
  };
  const auto copy_weights = [&](int stage) {
    shared.full[stage].ArriveExpecting(kWideStrips * TileBytes(kLayout) +
                                       wide.width * kInputRowBytes);
    CopyBox(shared.stage(wide, stage), args.weights, tile * args.box_width, weights_y,
            shared.full[stage], EvictFirst());
  };

  // Weights depend on no kernel, so the first lap of them is asked for ahead of the input.
  TileWalk<kTeam> walk(wide), early = walk;
#pragma unroll 1
  for (int stage = 0; stage < wide.stages && next_tile(early); ++stage) copy_weights(stage);
  PrefetchMap(args.input);
  AwaitEarlierKernels();

  bool first_lap = true;
  RingPlace place;
  for (; next_tile(walk); place.Advance(wide)) {
    first_lap &= place.lap == 0;
    if (!first_lap) {
      shared.empty[place.stage].Await(place.lap ^ 1);
      copy_weights(place.stage);
    }
    const int own = blockIdx.x % kTeam * wide.width / kTeam;
    CopyBoxToPair(shared.stage(wide, place.stage) + InputOffset(kLayout) + own * kInputRowBytes,
                  args.input, tile * kTileColumns, first_token + own, shared.full[place.stage]);
  }
  // A block's barriers must outlive its partner's last arrival.
#pragma unroll 1
  for (int i = 0; i < wide.stages; ++i, place.Advance(wide)) {
    shared.empty[place.stage].Await(place.lap ^ 1);
  }
}

template <Layout kLayout, int kPlanWidth>
class WgmmaMultiplier {
 public:
  using Tiles = TilesFor<kLayout>;
  static constexpr int kTeam = WgmmaPlan::kTeam;
  static constexpr int kMostWidth = kPlanWidth;
  static constexpr bool kFolds = kMostWidth == WgmmaPlan::kMiddle;
  static constexpr int kTurnTokens = WgmmaPlan{kMostWidth}.turn_tokens();

  __device__ WgmmaMultiplier(const WideArgs& args, Shared<kMostWidth>& shared, int warp)
      : args_(args), shared_(shared), warp_(warp) {}

  __device__ void BeginPiece() { next_ = {}, decoded_ = false; }

  __device__ __forceinline__ void Add(Tiles& tiles, int first, int end, int next_end,
                                      float (&all_sums)[kMostWidth / 2]) {
    if (first == end) return;
    if (kDecodesAhead && !decoded_) Decode(tiles, first, end, next_);
    decoded_ = end < next_end;
    WithWidth<kMostWidth, WgmmaPlan{kMostWidth}.least_width()>(args_.width, [&]<int kWidth> {
      auto& sums = reinterpret_cast<float(&)[kWidth / 2]>(all_sums);
#pragma unroll 1
      for (int tile = first; tile < end; tile += kBatch) {
        if (!kDecodesAhead) Decode(tiles, tile, end, next_);
        TileOperands weights[kBatch];
        int stages[kBatch];
#pragma unroll
        for (int i = 0; i < kBatch; ++i) {
          tiles.Assemble(next_.tiles[i], weights[i]);
          Settle(weights[i]);
          stages[i] = next_.stages[i];
        }
        Settle(sums);
#pragma unroll
        for (int i = 0; i < kBatch; ++i) {
          if (i == 0 || tile + i < end) Queue(weights[i], stages[i], sums);
        }
        const int following = min(tile + kBatch, end), run_end = following < end ? end : next_end;
        if (kDecodesAhead && following < run_end) Decode(tiles, following, run_end, next_);
        AwaitWgmma();
        Settle(sums);
#pragma unroll
        for (int i = 0; i < kBatch; ++i) {
          Settle(weights[i]);
          shared_.empty[stages[i]].ArriveIn(Lane() % kTeam, tile + i < end && Lane() < kTeam);
        }
      }
    });
  }

  __device__ TurnedSums<kTurnTokens>& Turned() {
    return shared_.groups[warp_ / kGroupWarps].turned;
  }

 private:
  // bf16 has nothing to decode, and ptxas would load it over operands that are still in use.
  static constexpr bool kDecodesAhead = kLayout != Layout::kBf16;

  static constexpr int kBatch = kBatchOf<kMostWidth>;

  struct Batch {
    typename Tiles::Loaded tiles[kBatch];
    int stages[kBatch];
  };

  // Where only one tile is left, it is loaded into both places.
  __device__ __forceinline__ void Decode(Tiles& tiles, int first, int end, Batch& batch) {
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (i == 0 || first + i < end) newest_.Advance(args_);
      shared_.full[newest_.stage].Await(newest_.lap);
      batch.stages[i] = newest_.stage;
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      batch.tiles[i] = tiles.Load(shared_.stage(args_, batch.stages[i]) + warp_ * Tiles::kBytes);
    }
    auto& scratch = shared_.groups[warp_ / kGroupWarps].scratch[warp_ % kGroupWarps];
    const unsigned count = first + kBatch <= end ? kBatch : 1;
    tiles.ApplyPatches({first, count, scratch[0], kTileScratchBytes}, batch.tiles);
#pragma unroll
    for (int i = 0; i < kBatch; ++i) tiles.Gather(scratch[i], batch.tiles[i]);
  }

  template <int kSums>
  __device__ void Queue(TileOperands& weights, int stage, float (&sums)[kSums]) {
    const uint64_t input =
        SwizzledRowsDescriptor(shared_.stage(args_, stage) + InputOffset(kLayout));
    BeginWgmma();
#pragma unroll
    for (int step = 0; step < kStepsPerTile; ++step) Wgmma(sums, weights[step], input + 2 * step);
    CommitWgmma();
  }

  const WideArgs& args_;
  Shared<kMostWidth>& shared_;
  const int warp_;
  RingPlace newest_{-1};  // the last stage to have been decoded
  Batch next_;
  bool decoded_;  // `next_` holds the first tiles of the next run
};

#endif

}  // namespace

template <Layout kLayout, int kMostWidth>
__global__ void __launch_bounds__(WgmmaPlan::kThreads, WgmmaPlan{kMostWidth}.small() ? 2 : 1)
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    __cluster_dims__(WgmmaPlan::kTeam)
#endif
        WgmmaProduct([[maybe_unused]] const __grid_constant__ WgmmaArgs args) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  constexpr WgmmaPlan kPlan{kMostWidth};
  static_assert(sizeof(Shared<kMostWidth>) == kPlan.fixed_bytes());
  extern __shared__ __align__(1024) uint8_t bytes[];
  auto& shared = *reinterpret_cast<Shared<kMostWidth>*>(bytes);
  const WideArgs& wide = args.wide;
  const int warp = Warp();
  if (threadIdx.x == kWideThreads) PrefetchMap(args.weights);
  if (threadIdx.x < WgmmaPlan::kMostStages) {
    shared.full[threadIdx.x].Initialise(1);
    shared.empty[threadIdx.x].Initialise(kWideStrips * kTeam);
  }
  __syncthreads();
  MeetCluster();
  LetNextKernelStart();
  if (warp < kWideStrips) {
    GrowRegisters<kPlan.small() ? 104 : 232>();
    WgmmaMultiplier<kLayout, kMostWidth> multiplier(wide, shared, warp);
    SumPieces(wide, warp, multiplier);
  } else {
    ShrinkRegisters<kPlan.small() ? 32 : 40>();
    if (threadIdx.x == kWideThreads) Feed<kLayout>(args, shared);
  }
#endif
}

template struct Instances<WgmmaProduct<Layout::kBf16, WgmmaPlan::kSmall>,
                          WgmmaProduct<Layout::kTwelveBit, WgmmaPlan::kSmall>,
                          GLYD_IN_EVERY_LAYOUT(WgmmaProduct, WgmmaPlan::kMiddle),
                          GLYD_IN_EVERY_LAYOUT(WgmmaProduct, WgmmaPlan::kLarge)>;

}  // namespace glyd::cuda
