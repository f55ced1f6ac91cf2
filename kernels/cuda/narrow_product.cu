// The product for up to eight tokens, whose time is all in reading the weights.
//
// Each multiprocessor has one block, with an even share of the strips. A warp streams its segment
// of them, a pair of strips at a time, through a ring in shared memory. The block takes half of the
// multiprocessor, so the next kernel moves in beside it and fills its own rings early: memory stays
// busy while one kernel hands over to the next.
#include "kernels/cuda/epilogue.cuh"
#include "kernels/cuda/product_kernels.h"
#include "kernels/cuda/tiles.cuh"

namespace glyd::cuda {
namespace {

constexpr int kThreads = kSegments * kLanes;
constexpr int kInputRowBytes = kTileColumns * sizeof(Bf16);

// Rows of input are swizzled, so they start on a multiple of their size.
template <class Tiles>
constexpr int kTileSpace = RoundUp(Tiles::kBytes, kInputRowBytes);

// Shared memory: the layout's table, each warp's ring of stages, its sums for each strip, and the
// scales. A stage is a tile of each strip, then a tile of input.
template <class Tiles, int kDepth>
struct SharedPlan {
  int tokens;

  __host__ __device__ constexpr int stage_bytes() const {
    return 2 * kTileSpace<Tiles> + tokens * kInputRowBytes;
  }
  __host__ __device__ constexpr int ring_bytes() const { return kDepth * stage_bytes(); }
  __host__ __device__ constexpr int strip_sums() const { return tokens * kTurnStride; }
  __host__ __device__ constexpr int bytes() const {
    return Tiles::kTableBytes + kSegments * ring_bytes() +
           (2 * kSegments * strip_sums() + kMaxNarrowTokens) * sizeof(float);
  }
};

// A warp's part of the matrix.
struct Share {
  __device__ Share(const MatrixShape& shape, int segment)
      : first_strip(blockIdx.x * shape.strips() / gridDim.x),
        end_strip((blockIdx.x + 1) * shape.strips() / gridDim.x),
        first_tile(shape.SegmentStart(segment)),
        end_tile(shape.SegmentStart(segment + 1)) {}

  int first_strip, end_strip, first_tile, end_tile;
};

// Walks a warp's share ahead of the arithmetic, and asks for each stage.
template <class Tiles>
class Fetcher {
 public:
  __device__ Fetcher(const ProductArgs& args, const Share& share)
      : args_(args),
        share_(share),
        strip_(share.first_tile < share.end_tile ? share.first_strip : share.end_strip) {
    StartPair();
  }

  __device__ void FetchWeights(uint8_t* stage) const {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      if (strip_ + i < share_.end_strip) {
        Tiles::Fetch(args_.matrix, weights_[i], stage + i * kTileSpace<Tiles>);
      }
    }
  }

  __device__ void FetchInput(uint8_t* stage) const {
#pragma unroll
    for (int first = 0; first < kMaxNarrowTokens; first += 4) {
      const int token = first + Lane() / 8;
      if (token < args_.tokens && strip_ < share_.end_strip) {
        CopyAsync(stage + 2 * kTileSpace<Tiles> + Swizzled(token, Lane() % 8),
                  input_ + first * args_.input.stride);
      }
    }
  }

  __device__ void Advance() {
    weights_[0] += Tiles::kTileStride;
    weights_[1] += Tiles::kTileStride;
    input_ += kTileColumns;
    if (--tiles_left_ != 0) return;
    strip_ += 2;
    StartPair();
  }

 private:
  __device__ void StartPair() {
    tiles_left_ = share_.end_tile - share_.first_tile;
    weights_[0] = Tiles::Locate(args_.matrix, strip_, share_.first_tile);
    weights_[1] = Tiles::Locate(args_.matrix, strip_ + 1, share_.first_tile);
    input_ = args_.input[Lane() / 8] + share_.first_tile * kTileColumns + Lane() % 8 * 8;
  }

  const ProductArgs& args_;
  const Share& share_;
  int strip_, tiles_left_;
  const uint8_t* weights_[2];
  const Bf16* input_;
};

// Multiplies one stage. `refill` is called as soon as the stage's bytes are in registers.
template <class Tiles, class Refill>
__device__ void MultiplyStage(Tiles (&tiles)[2], int tile, uint8_t* stage, int tokens,
                              float (&sums)[2][4], Refill refill) {
  // Columns past the last token repeat it, and are dropped.
  const int row = min(Lane() % 8, tokens - 1);
  uint32_t input[2][4];
  typename Tiles::Loaded loaded[2];
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    LoadMatrices(input[i], stage + 2 * kTileSpace<Tiles> + Swizzled(row, Lane() / 8 + 4 * i));
    loaded[i] = tiles[i].Load(stage + i * kTileSpace<Tiles>);
  }
#pragma unroll
  for (int i = 0; i < 2; ++i) tiles[i].ApplyPatches(tile, stage + i * kTileSpace<Tiles>, loaded[i]);
#pragma unroll
  for (int i = 0; i < 2; ++i) tiles[i].Gather(stage + i * kTileSpace<Tiles>, loaded[i]);
  __syncwarp();
  refill();
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    TileOperands weights;
    tiles[i].Assemble(loaded[i], weights);
#pragma unroll
    for (int step = 0; step < kStepsPerTile; ++step) {
      Mma(sums[i], weights[step], input[step / 2][step % 2 * 2], input[step / 2][step % 2 * 2 + 1]);
    }
  }
}

template <class Tiles, int kDepth>
__global__ void __launch_bounds__(kThreads, 2)
    NarrowProduct(const __grid_constant__ ProductArgs args) {
  extern __shared__ __align__(128) uint8_t shared[];
  const MatrixView& matrix = args.matrix;
  const SharedPlan<Tiles, kDepth> plan{args.tokens};
  const int segment = Warp();
  const Share share(matrix.shape, segment);
  uint8_t* const rings = shared + Tiles::kTableBytes;
  uint8_t* const ring = rings + segment * plan.ring_bytes();
  auto* const all_sums = reinterpret_cast<float*>(rings + kSegments * plan.ring_bytes());
  const auto sums_of = [&](int strip, int part) {
    return all_sums + (strip * kSegments + part) * plan.strip_sums();
  };
  float* const scales = sums_of(2, 0);
  // An odd last strip is paired with whatever its stage holds, which has no patches.
  const auto load_side = [&](int strip) {
    const bool present = strip < share.end_strip;
    return Tiles::LoadSide(matrix, present ? strip : 0, segment, segment + present);
  };

  // Weights depend on no kernel, so they are asked for ahead of the input.
  LetNextKernelStart();
  const typename Tiles::Side sides[2] = {load_side(share.first_strip),
                                         load_side(share.first_strip + 1)};
  Fetcher<Tiles> early(args, share);
  for (int i = 0; i < kDepth; ++i, early.Advance())
    early.FetchWeights(ring + i * plan.stage_bytes());
  if (segment == 0) Tiles::PrefetchSides(matrix, share.first_strip, share.end_strip);
  Tiles tiles[2] = {{matrix, sides[0], shared}, {matrix, sides[1], shared}};
  Tiles::FillTable(shared);
  AwaitEarlierKernels();
  Fetcher<Tiles> ahead(args, share);
  for (int i = 0; i < kDepth; ++i, ahead.Advance()) {
    ahead.FetchInput(ring + i * plan.stage_bytes());
    CommitCopies();
  }
  if (segment < args.tokens) {
    const float scale = NormScale(args.epilogue.norm, segment);
    if (Lane() == 0) scales[segment] = scale;
  }

  uint8_t* stage = ring;
  for (int strip = share.first_strip; strip < share.end_strip; strip += 2) {
    const typename Tiles::Side next_sides[2] = {load_side(strip + 2), load_side(strip + 3)};
    // The last two warps finish a strip each.
    const int finished = kSegments - 1 - segment;
    const int token = Lane() / 4;
    const bool finishes = finished < min(share.end_strip - strip, 2) && token < args.tokens;
    QuadFinisher finisher;
    float4 residual;
    if (finishes) {
      finisher = QuadFinisher(args.epilogue, (strip + finished) * kTileRows + Lane() % 4 * 4);
      residual = finisher.LoadResidual(args.epilogue, token);
    }

    float sums[2][4] = {};
    for (int tile = share.first_tile; tile < share.end_tile; ++tile) {
      AwaitCopies<kDepth - 1>();
      __syncwarp();
      MultiplyStage(tiles, tile, stage, args.tokens, sums, [&] {
        ahead.FetchWeights(stage);
        ahead.FetchInput(stage);
        CommitCopies();
      });
      ahead.Advance();
      stage += plan.stage_bytes();
      if (stage == ring + plan.ring_bytes()) stage = ring;
    }

    if (strip != share.first_strip) __syncthreads();
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      tiles[i] = Tiles(matrix, next_sides[i], shared);
      StoreTurned(sums_of(i, segment), sums[i], args.tokens);
    }
    __syncthreads();
    if (finishes) {
      const float4 total = SumTree([&](int part) { return LoadTurned(sums_of(finished, part)); });
      finisher.Finish(args.epilogue, token, total, scales[token], residual);
    }
  }
}

template <class Tiles, int kDepth>
absl::Status LaunchDeepest(Queue& queue, const ProductArgs& args) {
  static_assert(SharedPlan<Tiles, 2>{kMaxNarrowTokens}.bytes() <= kPortableSharedBytes);
  const Capabilities& can = queue.capabilities();
  if constexpr (kDepth > 2) {
    if (SharedPlan<Tiles, kDepth>{args.tokens}.bytes() > can.step_shared_bytes) {
      return LaunchDeepest<Tiles, kDepth - 1>(queue, args);
    }
  }
  // It asks for all of its half, so that no multiprocessor ends up with more than its one block.
  return queue.Launch(NarrowProduct<Tiles, kDepth>,
                      {dim3(can.multiprocessors), kThreads, can.step_shared_bytes}, args);
}

}  // namespace

absl::Status MultiplyNarrow(Queue& queue, const ProductArgs& args) {
  return WithTiles(args.matrix, [&]<class Tiles> { return LaunchDeepest<Tiles, 4>(queue, args); });
}

}  // namespace glyd::cuda
