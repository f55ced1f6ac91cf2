// The product for many tokens on Hopper, from the same tiles.
//
// One thread feeds a ring of stages through the tensor copy engine. Two or three warpgroups decode
// weights into wgmma's register operand, and multiply. Blocks stay and take one job after another,
// so the next job's stages fill while this one's sums are stored.
#include <algorithm>

#include "kernels/cuda/driver/driver.h"
#include "kernels/cuda/hopper_ptx.cuh"
#include "kernels/cuda/products/wide_product.cuh"

namespace glyd::cuda {
namespace {

constexpr int kInputRowBytes = kTileColumns * sizeof(Bf16);
constexpr int kHopperSharedBytes = 227 * 1024;

template <class TilesType, int kTileTokens, int kTileStrips>
struct Plan {
  using Tiles = TilesType;
  static constexpr int kTokens = kTileTokens;
  static constexpr int kStrips = kTileStrips;
  // A pair of blocks loads each tile of input once, since long prompts strain L2's bandwidth.
  static constexpr int kCluster = kTokens == 256 ? 2 : 1;

  // Registers change hands between whole warpgroups, so the feeder then brings three idle warps.
  static constexpr bool kBorrowsRegisters = kTokens == 256;
  static constexpr int kThreads = (kStrips + (kBorrowsRegisters ? 4 : 1)) * kLanes;

  static constexpr int kInputBytes = kTokens * kInputRowBytes;
  static constexpr int kCopiedBytes = kInputBytes + kStrips * Tiles::kBytes;
  static constexpr int kStageBytes = RoundUp(kCopiedBytes, 1024);  // where swizzled rows may start
  static constexpr int kTableBytes = std::max(Tiles::kTableBytes, 16);
  static constexpr int kOtherBytes = kStrips * kTileScratchBytes + kTableBytes + 256;
  static constexpr int kStages = (kHopperSharedBytes - kOtherBytes) / kStageBytes;

  struct Shared {
    uint8_t stages[kStages][kStageBytes];  // the input, then each warp's weights
    uint8_t scratch[kStrips][kTileScratchBytes];
    uint8_t table[kTableBytes];
    Barrier full[kStages], empty[kStages];
  };
  static_assert(sizeof(Shared) <= kHopperSharedBytes);
};

struct WgmmaArgs {
  CUtensorMap weights;
  CUtensorMap input;
  WideArgs wide;
  int box_width;  // a tile, in the units of `weights`
  int box_height;
};

template <int kCluster>
__host__ __device__ int CountJobs(const WideArgs& args) {
  return args.token_tiles() * args.planes * CeilDiv(args.row_tiles(), kCluster);
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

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
__device__ void Feed(const WgmmaArgs& args, typename P::Shared& shared) {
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
__device__ void Consume(const WideArgs& args, typename P::Shared& shared, int warp) {
  using Tiles = typename P::Tiles;
  // Decoding a tile while the last one is multiplied takes registers to spare. bf16 has nothing to
  // decode, and ptxas would load it over operands that are still in use.
  constexpr bool kDecodesAhead = Tiles::kPacked && (P::kTokens < 64 || P::kStrips == kWideStrips);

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
  extern __shared__ __align__(1024) uint8_t bytes[];
  auto& shared = *reinterpret_cast<typename P::Shared*>(bytes);
  const int warp = Warp();
  if (threadIdx.x < P::kStages) {
    shared.full[threadIdx.x].Initialise(1);
    shared.empty[threadIdx.x].Initialise(P::kStrips * P::kCluster);
  }
  P::Tiles::FillTable(shared.table);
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

template <class P>
__global__ void __launch_bounds__(P::kThreads, 1)
    WgmmaProduct(const __grid_constant__ WgmmaArgs args) {
  RunBlock<P>(args);
}

template <class P>
__global__ void __launch_bounds__(P::kThreads, 1)
#if !defined(__CUDA_ARCH__) || defined(__CUDA_ARCH_FEAT_SM90_ALL)
    __cluster_dims__(2)
#endif
        PairedWgmmaProduct(const __grid_constant__ WgmmaArgs args) {
  RunBlock<P>(args);
}

// Rows of 16-bit values are swizzled on their way in; packed tiles, as 64-bit words, are not.
template <class T>
absl::Status MapRows(CUtensorMap& map, const T* data, size_t width, size_t stride, size_t height,
                     int box_width, int box_height) {
  GLYD_ASSIGN_OR_RETURN(const DriverFunctions* driver, OpenDriver());
  constexpr bool kValues = std::is_same_v<T, Bf16>;
  const cuuint64_t sizes[] = {width, height};
  const cuuint64_t stride_bytes = stride * sizeof(T);
  const cuuint32_t box[] = {cuuint32_t(box_width), cuuint32_t(box_height)};
  const cuuint32_t steps[] = {1, 1};
  GLYD_CUDA(driver->cuTensorMapEncodeTiled(
      &map, kValues ? CU_TENSOR_MAP_DATA_TYPE_UINT16 : CU_TENSOR_MAP_DATA_TYPE_UINT64, 2,
      const_cast<T*>(data), sizes, &stride_bytes, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
      kValues ? CU_TENSOR_MAP_SWIZZLE_128B : CU_TENSOR_MAP_SWIZZLE_NONE,
      CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  return absl::OkStatus();
}

absl::Status MapWeights(const MatrixView& matrix, WgmmaArgs& args) {
  const MatrixShape& shape = matrix.shape;
  if (matrix.layout == Layout::kBf16) {
    args.box_width = kTileColumns;
    args.box_height = args.wide.tile_strips * kTileRows;
    return MapRows(args.weights, matrix.plain, shape.padded_columns(), shape.padded_columns(),
                   shape.padded_rows(), args.box_width, args.box_height);
  }
  args.box_width = TileBytes(matrix.layout) / sizeof(uint64_t);
  args.box_height = args.wide.tile_strips;
  const size_t width = size_t(shape.tiles_per_strip()) * args.box_width;
  return MapRows(args.weights, reinterpret_cast<const uint64_t*>(matrix.packed.tiles), width, width,
                 shape.strips(), args.box_width, args.box_height);
}

template <class P>
absl::Status LaunchPlan(Queue& queue, const WideArgs& wide, void (*kernel)(WgmmaArgs)) {
  const ProductArgs& product = wide.product;
  WgmmaArgs args{.wide = wide};
  GLYD_RETURN_IF_ERROR(MapWeights(product.matrix, args));
  GLYD_RETURN_IF_ERROR(MapRows<Bf16>(args.input, product.input.data,
                                     product.matrix.shape.padded_columns(), product.input.stride,
                                     product.tokens, kTileColumns, P::kTokens / P::kCluster));
  const int room = queue.capabilities().multiprocessors / P::kCluster;
  const int blocks = std::min(CountJobs<P::kCluster>(wide), room) * P::kCluster;
  return queue.Launch(kernel, {dim3(blocks), P::kThreads, sizeof(typename P::Shared)}, args);
}

template <class Tiles, int kTokens, int kStrips>
absl::Status Launch(Queue& queue, const WideArgs& args) {
  using P = Plan<Tiles, kTokens, kStrips>;
  if constexpr (P::kCluster == 1) {
    return LaunchPlan<P>(queue, args, WgmmaProduct<P>);
  } else {
    return LaunchPlan<P>(queue, args, PairedWgmmaProduct<P>);
  }
}

}  // namespace

absl::Status MultiplyWideWithWgmma(Queue& queue, const WideArgs& args) {
  return WithTiles(args.product.matrix, [&]<class Tiles> {
    if (args.tile_tokens == 16) return Launch<Tiles, 16, kTallStrips>(queue, args);
    if (args.tile_tokens == 32) return Launch<Tiles, 32, kTallStrips>(queue, args);
    if (args.tile_tokens == 64) return Launch<Tiles, 64, kTallStrips>(queue, args);
    if (args.tile_strips == kTallStrips) return Launch<Tiles, 128, kTallStrips>(queue, args);
    if (args.tile_tokens == 128) return Launch<Tiles, 128, kWideStrips>(queue, args);
    return Launch<Tiles, 256, kWideStrips>(queue, args);
  });
}

}  // namespace glyd::cuda
