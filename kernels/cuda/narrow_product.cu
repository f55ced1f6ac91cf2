// The product for up to eight tokens, whose time is all in reading the weights.
//
// Each warp streams its segment of strip after strip through a ring in shared memory. The grid
// takes half of each multiprocessor, so the next kernel moves in beside it and fills its own rings
// early: memory stays busy while one kernel hands over to the next.
#include <algorithm>

#include "kernels/cuda/epilogue.cuh"
#include "kernels/cuda/product_kernels.h"
#include "kernels/cuda/tiles.cuh"

namespace glyd::cuda {
namespace {

constexpr int kThreads = kSegments * kLanes;
constexpr int kInputRowBytes = kTileColumns * sizeof(Bf16);

// Shared memory: each warp's ring of stages, then two sets of each warp's sums, then the scales.
template <class Tiles, int kDepth>
struct SharedPlan {
  int tokens;

  __host__ __device__ int stage_bytes() const { return Tiles::kBytes + tokens * kInputRowBytes; }
  __host__ __device__ int rings_bytes() const { return kSegments * kDepth * stage_bytes(); }
  __host__ __device__ int warp_sums() const { return tokens * kTurnStride; }
  __host__ __device__ int bytes() const {
    return rings_bytes() + (2 * kSegments * warp_sums() + kMaxNarrowTokens) * sizeof(float);
  }
};

// Walks a warp's tiles: its segment of each of the block's strips.
struct Cursor {
  __device__ Cursor(const MatrixShape& shape, int segment)
      : first_tile(shape.SegmentStart(segment)),
        end_tile(shape.SegmentStart(segment + 1)),
        strip(first_tile < end_tile ? blockIdx.x : shape.strips()),
        tile(first_tile) {}

  __device__ void Advance() {
    if (++tile < end_tile) return;
    tile = first_tile;
    strip += gridDim.x;
  }

  int first_tile, end_tile, strip, tile;
};

__device__ void CopyInputAsync(const ProductArgs& args, int tile, uint8_t* to) {
  const int piece = Lane() % 8;
#pragma unroll
  for (int i = 0; i < kMaxNarrowTokens / 4; ++i) {
    const int token = 4 * i + Lane() / 8;
    if (token >= args.tokens) break;
    CopyAsync(to + Swizzled(token, piece), args.input[token] + tile * kTileColumns + piece * 8);
  }
}

template <class Tiles, int kDepth>
__global__ void __launch_bounds__(kThreads, 4)
    NarrowProduct(const __grid_constant__ ProductArgs args) {
  extern __shared__ __align__(128) uint8_t shared[];
  const MatrixView& matrix = args.matrix;
  const SharedPlan<Tiles, kDepth> plan{args.tokens};
  const int strips = matrix.shape.strips();
  const int segment = Warp();
  uint8_t* ring = shared + segment * kDepth * plan.stage_bytes();
  auto* warp_sums = reinterpret_cast<float*>(shared + plan.rings_bytes());
  float* scales = warp_sums + 2 * kSegments * plan.warp_sums();

  // Weights depend on no kernel, so they are asked for ahead of the input.
  LetNextKernelStart();
  Cursor ahead(matrix.shape, segment);
  Cursor early = ahead;
  for (int stage = 0; stage < kDepth && early.strip < strips; ++stage, early.Advance()) {
    Tiles::Fetch(matrix, early.strip, early.tile, ring + stage * plan.stage_bytes());
  }
  const auto load_side = [&](int strip) {
    return Tiles::LoadSide(matrix, min(strip, strips - 1), segment, segment + 1);
  };
  Tiles tiles(matrix, load_side(blockIdx.x));
  AwaitEarlierKernels();
  for (int stage = 0; stage < kDepth; ++stage, ahead.Advance()) {
    if (ahead.strip < strips) {
      CopyInputAsync(args, ahead.tile, ring + stage * plan.stage_bytes() + Tiles::kBytes);
    }
    CommitCopies();
  }
  if (segment < args.tokens) {
    const float scale = NormScale(args.epilogue.norm, segment);
    if (Lane() == 0) scales[segment] = scale;
  }

  // Columns past the last token repeat it, and are dropped.
  const int input_row = min(Lane() % 8, args.tokens - 1);
  const int own_token = Lane() / 4;
  int stage = 0;
  for (int strip = blockIdx.x, turn = 0; strip < strips; strip += gridDim.x, ++turn) {
    const auto next_side = load_side(strip + gridDim.x);
    const bool finishes = segment == (kSegments - 1 - turn % kSegments) && own_token < args.tokens;
    if (finishes) QuadFinisher::Prefetch(args.epilogue, strip * kTileRows);

    float sums[4] = {};
    for (int tile = ahead.first_tile; tile < ahead.end_tile; ++tile, ahead.Advance()) {
      uint8_t* staged = ring + stage * plan.stage_bytes();
      stage = stage + 1 == kDepth ? 0 : stage + 1;
      AwaitCopies<kDepth - 1>();
      __syncwarp();
      uint32_t input[2][4];
      LoadMatrices(input[0], staged + Tiles::kBytes + Swizzled(input_row, Lane() / 8));
      LoadMatrices(input[1], staged + Tiles::kBytes + Swizzled(input_row, Lane() / 8 + 4));
      TileOperands weights;
      tiles.Read(tile, staged, staged, weights);
      __syncwarp();
      if (ahead.strip < strips) {
        Tiles::Fetch(matrix, ahead.strip, ahead.tile, staged);
        CopyInputAsync(args, ahead.tile, staged + Tiles::kBytes);
      }
      CommitCopies();
#pragma unroll
      for (int step = 0; step < kStepsPerTile; ++step) {
        Mma(sums, weights[step], input[step / 2][step % 2 * 2], input[step / 2][step % 2 * 2 + 1]);
      }
    }
    tiles = Tiles(matrix, next_side);

    QuadFinisher finisher;
    float4 residual;
    if (finishes) {
      finisher = QuadFinisher(args.epilogue, strip * kTileRows + Lane() % 4 * 4);
      residual = finisher.LoadResidual(args.epilogue, own_token);
    }
    float* set = warp_sums + turn % 2 * kSegments * plan.warp_sums();
    StoreTurned(set + segment * plan.warp_sums(), sums, args.tokens);
    __syncthreads();
    if (finishes) {
      const float4 total =
          SumTree([&](int part) { return LoadTurned(set + part * plan.warp_sums()); });
      finisher.Finish(args.epilogue, own_token, total, scales[own_token], residual);
    }
  }
}

template <class Tiles, int kDepth>
absl::Status LaunchDeepest(Queue& queue, const ProductArgs& args) {
  // A quarter of a multiprocessor that has dependent launch; half of the smallest that has not.
  const int room = queue.capabilities().dependent_launch ? 56 : 49 * 1024;
  const int bytes = SharedPlan<Tiles, kDepth>{args.tokens}.bytes();
  if constexpr (kDepth > 2) {
    if (bytes > room) return LaunchDeepest<Tiles, kDepth - 1>(queue, args);
  }
  int blocks = 2 * queue.capabilities().multiprocessors;
  if (0) blocks = std::min(blocks, args.matrix.shape.strips());
  return queue.Launch(NarrowProduct<Tiles, kDepth>, {dim3(blocks), kThreads, bytes}, args);
}

}  // namespace

absl::Status MultiplyNarrow(Queue& queue, const ProductArgs& args) {
  return WithTiles(args.matrix, [&]<class Tiles> { return LaunchDeepest<Tiles, 4>(queue, args); });
}

}  // namespace glyd::cuda
