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
constexpr int kScalingWarps = kGroupWarps - 1;

// The stages follow it.
template <Layout kLayout>
struct alignas(1024) Shared {
  union OfGroup {
    uint8_t scratch[kGroupWarps][kTileScratchBytes];
    TurnedSums<WgmmaPlan::TurnTokens(kLayout)> turned;
  };

  __device__ uint8_t* stage(const WideArgs& args, int index) {
    return reinterpret_cast<uint8_t*>(this + 1) + index * args.stage_bytes;
  }

  OfGroup groups[kWideStrips / kGroupWarps];
  Barrier full[WgmmaPlan::kMostStages], empty[WgmmaPlan::kMostStages];
  Barrier scaled;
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

template <Layout kLayout>
__device__ void Feed(const WgmmaArgs& args, Shared<kLayout>& shared) {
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
            shared.full[stage], wide.token_tiles == 1 ? EvictFirst() : EvictNormally());
  };

  // Weights depend on no kernel, so the first lap of them is asked for ahead of the input.
  TileWalk<kTeam> walk(wide), early = walk;
#pragma unroll 1
  for (int stage = 0; stage < wide.stages && next_tile(early); ++stage) copy_weights(stage);
  PrefetchMap(args.input);
  AwaitEarlierKernels();

  bool first_lap = true;
  for (RingPlace place; next_tile(walk); place.Advance(wide)) {
    first_lap &= place.lap == 0;
    if (!first_lap) {
      shared.empty[place.stage].Await(place.lap ^ 1);
      copy_weights(place.stage);
    }
    const int own = blockIdx.x % kTeam * wide.width / kTeam;
    CopyBoxToPair(shared.stage(wide, place.stage) + InputOffset(kLayout) + own * kInputRowBytes,
                  args.input, tile * kTileColumns, first_token + own, shared.full[place.stage]);
  }
}

// Every block stores the same values, and reads them after its own warps have.
__device__ void ComputeScales(const WideArgs& args, Barrier& scaled, int first) {
  AwaitEarlierKernels();
  const InputNorm& norm = args.product.epilogue.norm;
  const int last = args.product.tokens - 1;
#pragma unroll 1
  for (int token = first; token <= last; token += 2 * kScalingWarps) {
    const int other = min(token + kScalingWarps, last);
    PendingScale pending[] = {{norm, token}, {norm, other}};
    const float scales[] = {pending[0].Finish(norm, token), pending[1].Finish(norm, other)};
    if (Lane() == 0) args.scales[token] = scales[0], args.scales[other] = scales[1];
  }
  if (Lane() == 0) scaled.Arrive();
}

template <Layout kLayout, bool kFolding>
class WgmmaMultiplier {
 public:
  using Tiles = TilesFor<kLayout>;
  static constexpr int kTeam = WgmmaPlan::kTeam;
  static constexpr int kMostWidth = WgmmaPlan::MostWidth(kLayout, kFolding);
  static constexpr bool kFolds = kFolding;
  static constexpr int kTurnTokens = WgmmaPlan::TurnTokens(kLayout);

  __device__ WgmmaMultiplier(const WideArgs& args, Shared<kLayout>& shared, int warp)
      : args_(args), shared_(shared), warp_(warp) {}

  __device__ void Begin(Tiles& tiles, int first, int end) {
    decoded_ = {};
    if (kLead == 0 || first == end) return;
    Decode(tiles, first, end);
  }

  __device__ __forceinline__ void Add(Tiles& tiles, int first, int end, int last,
                                      float (&sums)[kMostWidth / 2]) {
    WithWidth<kMostWidth>(args_.width, [&]<int kWidth> {
#pragma unroll 1
      for (int tile = first; tile < end; ++tile) {
        AddTile(tiles, tile, last, reinterpret_cast<float(&)[kWidth / 2]>(sums));
      }
    });
  }

  __device__ TurnedSums<kTurnTokens>& Turned() {
    if (args_.computes_scales) shared_.scaled.Await(0);
    return shared_.groups[warp_ / kGroupWarps].turned;
  }

 private:
  // bf16 has nothing to decode, and ptxas would load it over operands that are still in use.
  static constexpr int kLead = kLayout == Layout::kBf16 ? 0 : 1;

  __device__ uint8_t* Scratch() {
    return shared_.groups[warp_ / kGroupWarps].scratch[warp_ % kGroupWarps];
  }
  __device__ const uint8_t* Weights() {
    return shared_.stage(args_, newest_.stage) + warp_ * Tiles::kBytes;
  }
  __device__ const uint8_t* AwaitWeights() {
    newest_.Advance(args_);
    shared_.full[newest_.stage].Await(newest_.lap);
    return Weights();
  }

  template <TensorCores kTensorCores = TensorCores::kBusy>
  __device__ __forceinline__ void Decode(Tiles& tiles, int tile, int end) {
    if (tile >= end) return;
    decoded_ = tiles.template Load<kTensorCores>(AwaitWeights());
    tiles.ApplyPatches(tile, Scratch(), decoded_);
    tiles.Gather(Scratch(), decoded_);
  }

  template <int kSums>
  __device__ __forceinline__ void AddTile(Tiles& tiles, int tile, int last, float (&sums)[kSums]) {
    if (kLead == 0) Decode(tiles, tile, tile + 1);
    TileOperands weights;
    tiles.Assemble(decoded_, weights);
    Settle(weights);
    Settle(sums);
    const uint64_t input =
        SwizzledRowsDescriptor(shared_.stage(args_, oldest_.stage) + InputOffset(kLayout));
    BeginWgmma();
#pragma unroll
    for (int step = 0; step < kStepsPerTile; ++step) Wgmma(sums, weights[step], input + 2 * step);
    CommitWgmma();
    if (kLead > 0)
      Decode<2 * kSums <= 64 ? TensorCores::kIdle : TensorCores::kBusy>(tiles, tile + 1, last);
    AwaitWgmma();
    Settle(weights);
    Settle(sums);
    if (Lane() < kTeam) shared_.empty[oldest_.stage].ArriveIn(Lane());
    oldest_.Advance(args_);
  }

  const WideArgs& args_;
  Shared<kLayout>& shared_;
  const int warp_;
  RingPlace oldest_;      // the next to be multiplied
  RingPlace newest_{-1};  // the last to have arrived
  typename Tiles::Loaded decoded_;
};

#endif

}  // namespace

template <Layout kLayout, bool kFolds>
__global__ void __launch_bounds__(WgmmaPlan::kThreads, 1)
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    __cluster_dims__(WgmmaPlan::kTeam)
#endif
        WgmmaProduct([[maybe_unused]] const __grid_constant__ WgmmaArgs args) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  static_assert(sizeof(Shared<kLayout>) == WgmmaPlan::FixedBytes(kLayout));
  extern __shared__ __align__(1024) uint8_t bytes[];
  auto& shared = *reinterpret_cast<Shared<kLayout>*>(bytes);
  const WideArgs& wide = args.wide;
  const int warp = Warp();
  if (threadIdx.x == kWideThreads) PrefetchMap(args.weights);
  if (threadIdx.x < WgmmaPlan::kMostStages) {
    shared.full[threadIdx.x].Initialise(1);
    shared.empty[threadIdx.x].Initialise(kWideStrips * kTeam);
  }
  if (threadIdx.x == kLanes) shared.scaled.Initialise(kScalingWarps);
  SyncCluster();
  LetNextKernelStart();
  if (warp < kWideStrips) {
    GrowRegisters<232>();
    WgmmaMultiplier<kLayout, kFolds> multiplier(wide, shared, warp);
    SumPieces(wide, warp, multiplier);
  } else {
    ShrinkRegisters<40>();
    if (warp == kWideStrips) {
      if (Lane() == 0) Feed<kLayout>(args, shared);
    } else if (wide.computes_scales) {
      ComputeScales(wide, shared.scaled, warp - kWideStrips - 1);
    }
  }
  // A block's barriers must outlive its partner's last arrival.
  SyncCluster();
#endif
}

template struct Instances<GLYD_IN_EVERY_LAYOUT(WgmmaProduct, false),
                          GLYD_IN_EVERY_LAYOUT(WgmmaProduct, true)>;

}  // namespace glyd::cuda
