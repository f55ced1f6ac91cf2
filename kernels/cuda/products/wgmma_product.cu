// The product for many tokens on Hopper, from the same tiles.
//
// One thread feeds a ring of stages through the tensor copy engine. Two or three warpgroups decode
// weights into wgmma's register operand, and multiply. Blocks stay and take one job after another,
// so the next job's stages fill while this one's sums are stored.
#include "kernels/cuda/hopper_ptx.cuh"
#include "kernels/cuda/products/wide_product.cuh"

namespace glyd::cuda {
namespace {

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

template <class P>
struct Shared {
  uint8_t stages[P::kStages][P::kStageBytes];  // the input, then each warp's weights
  uint8_t scratch[P::kStrips][kTileScratchBytes];
  uint8_t table[P::kTableBytes];
  Barrier full[P::kStages], empty[P::kStages];
};

// Jobs that run together share weights, so tokens vary fastest.
template <int kCluster>
struct Job {
  __device__ Job(const WideArgs& args, int index)
      : token_tile(index % args.token_tiles()),
        plane(index / args.token_tiles() % args.planes),
        row_tile(index / args.token_tiles() / args.planes * kCluster + blockIdx.x % kCluster) {}

  __device__ WarpShare Share(const WideArgs& args, int warp) const {
    return {args, token_tile, row_tile, plane, warp};
  }

  int token_tile, plane, row_tile;
};

template <int kStages>
struct RingPlace {
  __device__ void Advance() {
    if (++stage < kStages) return;
    stage = 0;
    lap ^= 1;
  }

  int stage = 0;
  int lap = 0;
};

template <class P>
__device__ void Feed(const WgmmaArgs& args, Shared<P>& shared) {
  const WideArgs& wide = args.wide;
  const uint64_t weights_policy = wide.token_tiles() == 1 ? EvictFirst() : EvictNormally();
  RingPlace<P::kStages> place;
  bool waited = false;
  for (int index = blockIdx.x / P::kCluster; index < CountJobs<P::kCluster>(wide);
       index += gridDim.x / P::kCluster) {
    const Job<P::kCluster> job(wide, index);
    const WarpShare share = job.Share(wide, 0);
    const auto copy_weights = [&](int tile, int stage) {
      shared.full[stage].ArriveExpecting(P::kCopiedBytes);
      CopyBox(shared.stages[stage] + P::kInputBytes, args.weights, tile * args.box_width,
              job.row_tile * args.box_height, shared.full[stage], weights_policy);
    };

    // Weights depend on no kernel, so the first lap of them is asked for ahead of the input.
    int early_end = share.first_tile;
    if (!waited) {
      early_end = min(share.first_tile + P::kStages, share.end_tile);
      for (int tile = share.first_tile; tile < early_end; ++tile) {
        copy_weights(tile, tile - share.first_tile);
      }
      AwaitEarlierKernels();
      waited = true;
    }
    for (int tile = share.first_tile; tile < share.end_tile; ++tile, place.Advance()) {
      if (tile >= early_end) {
        shared.empty[place.stage].Await(place.lap ^ 1);
        copy_weights(tile, place.stage);
      }
      uint8_t* input = shared.stages[place.stage];
      if constexpr (P::kCluster == 1) {
        CopyBox(input, args.input, tile * kTileColumns, share.first_token, shared.full[place.stage],
                EvictNormally());
      } else {
        const int own = blockIdx.x % 2 * P::kTokens / 2;
        CopyBoxToPair(input + own * kInputRowBytes, args.input, tile * kTileColumns,
                      share.first_token + own, shared.full[place.stage]);
      }
    }
  }
}

template <class P>
__device__ void Consume(const WideArgs& args, Shared<P>& shared, int warp) {
  using Tiles = TilesFor<P::kLayout>;
  // Decoding a tile while the last one is multiplied takes registers to spare. bf16 has nothing to
  // decode, and ptxas would load it over operands that are still in use.
  constexpr bool kDecodesAhead =
      P::kLayout != Layout::kBf16 && (P::kTokens < 64 || P::kStrips == kWideStrips);

  const MatrixView& matrix = args.product.matrix;
  RingPlace<P::kStages> place;
  for (int index = blockIdx.x / P::kCluster; index < CountJobs<P::kCluster>(args);
       index += gridDim.x / P::kCluster) {
    const WarpShare share = Job<P::kCluster>(args, index).Share(args, warp);
    Tiles tiles(matrix,
                Tiles::LoadSide(matrix, share.strip, share.first_segment, share.end_segment),
                shared.table);
    Tiles::PrefetchSides(matrix, share.strip, share.strip + 1);
    AwaitEarlierKernels();

    typename Tiles::Loaded next;
    const auto decode = [&](int tile) {
      shared.full[place.stage].Await(place.lap);
      const uint8_t* bytes = shared.stages[place.stage] + P::kInputBytes + warp * Tiles::kBytes;
      next = DecodeTile(tiles, tile, bytes, shared.scratch[warp]);
    };
    if (kDecodesAhead && share.first_tile < share.end_tile) decode(share.first_tile);
    float sums[P::kTokens / 2];
    SumShare<P::kTokens>(matrix.shape, share, sums, [&](int tile) {
      const int stage = place.stage;
      if (!kDecodesAhead) decode(tile);
      TileOperands weights;
      tiles.Assemble(next, weights);
      Settle(weights);
      Settle(sums);
      BeginWgmma();
#pragma unroll
      for (int step = 0; step < kStepsPerTile; ++step) {
        Wgmma(sums, weights[step], SwizzledRowsDescriptor(shared.stages[stage]) + 2 * step);
      }
      CommitWgmma();
      place.Advance();
      if (kDecodesAhead && tile + 1 < share.end_tile) decode(tile + 1);
      AwaitWgmma();
      Settle(weights);
      Settle(sums);
      if constexpr (P::kCluster == 1) {
        if (Lane() == 0) shared.empty[stage].Arrive();
      } else {
        if (Lane() < P::kCluster) shared.empty[stage].ArriveIn(Lane());
      }
    });
    FinishShare<P::kTokens>(args, share, sums, shared.scratch[warp]);
  }
}

#endif

template <class P>
__device__ void RunBlock([[maybe_unused]] const WgmmaArgs& args) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  static_assert(sizeof(Shared<P>) == P::kSharedBytes);
  extern __shared__ __align__(1024) uint8_t bytes[];
  auto& shared = *reinterpret_cast<Shared<P>*>(bytes);
  const int warp = Warp();
  if (threadIdx.x < P::kStages) {
    shared.full[threadIdx.x].Initialise(1);
    shared.empty[threadIdx.x].Initialise(P::kStrips * P::kCluster);
  }
  TilesFor<P::kLayout>::FillTable(shared.table);
  P::kCluster > 1 ? SyncCluster() : __syncthreads();
  LetNextKernelStart();
  if (warp >= P::kStrips) {
    if constexpr (P::kBorrowsRegisters) ShrinkRegisters<40>();
    if (threadIdx.x == P::kStrips * kLanes) Feed<P>(args, shared);
  } else {
    if constexpr (P::kBorrowsRegisters) GrowRegisters<232>();
    Consume<P>(args.wide, shared, warp);
  }
  // A block's barriers must outlive its partner's last arrival.
  if constexpr (P::kCluster > 1) SyncCluster();
#endif
}

}  // namespace

template <Layout kLayout, int kTokens, int kStrips>
__global__ void __launch_bounds__(WgmmaPlan<kLayout, kTokens, kStrips>::kThreads, 1)
    WgmmaProduct(const __grid_constant__ WgmmaArgs args) {
  RunBlock<WgmmaPlan<kLayout, kTokens, kStrips>>(args);
}

template <Layout kLayout, int kTokens, int kStrips>
__global__ void __launch_bounds__(WgmmaPlan<kLayout, kTokens, kStrips>::kThreads, 1)
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    __cluster_dims__(2)
#endif
        PairedWgmmaProduct(const __grid_constant__ WgmmaArgs args) {
  RunBlock<WgmmaPlan<kLayout, kTokens, kStrips>>(args);
}

template struct Instances<GLYD_IN_EVERY_LAYOUT(WgmmaProduct, 16, kTallStrips),
                          GLYD_IN_EVERY_LAYOUT(WgmmaProduct, 32, kTallStrips),
                          GLYD_IN_EVERY_LAYOUT(WgmmaProduct, 64, kTallStrips),
                          GLYD_IN_EVERY_LAYOUT(WgmmaProduct, 128, kTallStrips),
                          GLYD_IN_EVERY_LAYOUT(WgmmaProduct, 128, kWideStrips),
                          GLYD_IN_EVERY_LAYOUT(PairedWgmmaProduct, 256, kWideStrips)>;

}  // namespace glyd::cuda
