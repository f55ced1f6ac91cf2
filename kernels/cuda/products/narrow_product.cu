// The product for up to eight tokens, whose time is all in reading the weights.
//
// Each multiprocessor has one block, with an even share of the strips. A warp streams its segment
// of them through a ring in shared memory. The block takes half of the multiprocessor, so the next
// kernel moves in beside it and fills its own rings early: memory stays busy while one kernel hands
// over to the next.
//
// The smallest layout needs twice the warps to decode as fast as memory delivers. They take all the
// registers, so its kernels give up the early start.
#include "kernels/cuda/packing/tiles.cuh"
#include "kernels/cuda/products/epilogue.cuh"
#include "kernels/cuda/products/narrow_kernels.h"

namespace glyd::cuda {
namespace {

constexpr int kTeamThreads = kSegments * kLanes;

template <class Tiles>
constexpr int kTileSpace = NarrowCrew<Tiles::kLayout>::kTileSpace;

// A warp's part of the matrix.
struct Share {
  __device__ Share(const MatrixShape& shape, int skipped_strips, int segment)
      : first_strip(blockIdx.x * shape.strips() / gridDim.x + skipped_strips),
        end_strip((blockIdx.x + 1) * shape.strips() / gridDim.x),
        first_tile(shape.SegmentStart(segment)),
        end_tile(shape.SegmentStart(segment + 1)) {}

  int first_strip, end_strip, first_tile, end_tile;
};

// Walks a warp's share ahead of the arithmetic, and asks for each stage.
template <class Tiles>
class Fetcher {
  using Crew = NarrowCrew<Tiles::kLayout>;
  static constexpr int kStrips = Crew::kStrips;

 public:
  __device__ Fetcher(const ProductArgs& args, const Share& share)
      : args_(args),
        share_(share),
        strip_(share.first_tile < share.end_tile ? share.first_strip : share.end_strip) {
    StartStrips();
  }

  __device__ void FetchWeights(uint8_t* stage) const {
#pragma unroll
    for (int i = 0; i < kStrips; ++i) {
      if (strip_ + i < share_.end_strip) {
        Tiles::Fetch(args_.matrix, weights_[i], stage + i * kTileSpace<Tiles>);
      }
    }
  }

  __device__ void FetchInput(uint8_t* stage) const {
#pragma unroll
    for (int first = 0; first < kMaxNarrowTokens; first += 4) {
      if (first > 0 && first >= args_.tokens) break;
      const int token = first + Lane() / 8;
      if (token < args_.tokens && strip_ < share_.end_strip) {
        CopyAsync(stage + kStrips * kTileSpace<Tiles> + Swizzled(token, Lane() % 8),
                  input_ + first * args_.input.stride);
      }
    }
  }

  __device__ void Advance() {
#pragma unroll
    for (const uint8_t*& weights : weights_) weights += Tiles::kTileStride;
    input_ += kTileColumns;
    if (--tiles_left_ != 0) return;
    strip_ += Crew::kBlockStrips;
    StartStrips();
  }

 private:
  __device__ void StartStrips() {
    tiles_left_ = share_.end_tile - share_.first_tile;
#pragma unroll
    for (int i = 0; i < kStrips; ++i)
      weights_[i] = Tiles::Locate(args_.matrix, strip_ + i, share_.first_tile);
    input_ = args_.input[Lane() / 8] + share_.first_tile * kTileColumns + Lane() % 8 * 8;
  }

  const ProductArgs& args_;
  const Share& share_;
  int strip_, tiles_left_;
  const uint8_t* weights_[kStrips];
  const Bf16* input_;
};

// Multiplies one stage. `refill` is called as soon as the stage's bytes are in registers.
template <class Tiles, int kStrips, class Refill>
__device__ void MultiplyStage(Tiles (&tiles)[kStrips], int tile, uint8_t* stage, int tokens,
                              float (&sums)[kStrips][4], Refill refill) {
  // Columns past the last token repeat it, and are dropped.
  const int row = min(Lane() % 8, tokens - 1);
  uint32_t input[2][4];
  typename Tiles::Loaded loaded[kStrips];
#pragma unroll
  for (int i = 0; i < kStrips; ++i) loaded[i] = tiles[i].Load(stage + i * kTileSpace<Tiles>);
#pragma unroll
  for (int i = 0; i < kStrips; ++i)
    tiles[i].ApplyPatches(tile, stage + i * kTileSpace<Tiles>, loaded[i]);
#pragma unroll
  for (int i = 0; i < kStrips; ++i) tiles[i].Gather(stage + i * kTileSpace<Tiles>, loaded[i]);
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    LoadMatrices(input[i], stage + kStrips * kTileSpace<Tiles> + Swizzled(row, Lane() / 8 + 4 * i));
  }
  __syncwarp();
  refill();
#pragma unroll
  for (int i = 0; i < kStrips; ++i) {
    TileOperands weights;
    tiles[i].Assemble(loaded[i], weights);
#pragma unroll
    for (int step = 0; step < kStepsPerTile; ++step) {
      Mma(sums[i], weights[step], input[step / 2][step % 2 * 2], input[step / 2][step % 2 * 2 + 1]);
    }
  }
}

}  // namespace

template <Layout kLayout, int kDepth>
__global__ void __launch_bounds__(NarrowCrew<kLayout>::kWarps* kLanes,
                                  2 / NarrowCrew<kLayout>::kTeams)
    NarrowProduct(const __grid_constant__ ProductArgs args) {
  using Tiles = TilesFor<kLayout>;
  using Crew = NarrowCrew<kLayout>;
  extern __shared__ __align__(128) uint8_t shared[];
  const MatrixView& matrix = args.matrix;
  constexpr int kStrips = Crew::kStrips;
  const NarrowPlan<kLayout, kDepth> plan{args.tokens};
  const int warp = Warp();
  const int team = Crew::kTeams > 1 ? warp / kSegments : 0;
  const int segment = warp - team * kSegments;
  const Share share(matrix.shape, team * kStrips, segment);
  uint8_t* const rings = shared + Tiles::kTableBytes;
  uint8_t* const ring = rings + warp * plan.ring_bytes();
  auto* const all_sums = reinterpret_cast<float*>(rings + Crew::kWarps * plan.ring_bytes());
  const auto sums_of = [&](int strip, int part) {
    return all_sums + ((team * kStrips + strip) * kSegments + part) * plan.strip_sums();
  };
  float* const scales = sums_of(Crew::kBlockStrips - team * kStrips, 0) + team * kMaxNarrowTokens;
  // An odd last strip is paired with whatever its stage holds, which has no patches.
  typename Tiles::Side sides[kStrips];
  const auto load_sides = [&](int strip) {
#pragma unroll
    for (int i = 0; i < kStrips; ++i) {
      const bool present = strip + i < share.end_strip;
      sides[i] = Tiles::LoadSide(matrix, present ? strip + i : 0, segment, segment + present);
    }
  };
  Tiles tiles[kStrips];
  const auto start_strips = [&] {
#pragma unroll
    for (int i = 0; i < kStrips; ++i) tiles[i] = Tiles(matrix, sides[i], shared);
  };

  // Weights depend on no kernel, so they are asked for ahead of the input.
  LetNextKernelStart();
  load_sides(share.first_strip);
  Fetcher<Tiles> early(args, share);
  for (int i = 0; i < kDepth; ++i, early.Advance())
    early.FetchWeights(ring + i * plan.stage_bytes());
  if (warp == 0) Tiles::PrefetchSides(matrix, share.first_strip, share.end_strip);
  Tiles::FillTable(shared);
  start_strips();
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
  for (int strip = share.first_strip; strip < share.end_strip; strip += Crew::kBlockStrips) {
    load_sides(strip + Crew::kBlockStrips);
    // The team's last warps finish a strip each.
    const int finished = kSegments - 1 - segment;
    const int token = Lane() / 4;
    const bool finishes = finished < min(share.end_strip - strip, kStrips) && token < args.tokens;
    QuadFinisher finisher;
    float4 residual;
    if (finishes) {
      finisher = QuadFinisher(args.epilogue, (strip + finished) * kTileRows + Lane() % 4 * 4);
      residual = finisher.LoadResidual(args.epilogue, token);
    }

    float sums[kStrips][4] = {};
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

    start_strips();
    if (strip != share.first_strip) SyncThreads(1 + team, kTeamThreads);
#pragma unroll
    for (int i = 0; i < kStrips; ++i) StoreTurned(sums_of(i, segment), sums[i], args.tokens);
    SyncThreads(1 + team, kTeamThreads);
    if (finishes) {
      const float4 total = SumTree([&](int part) { return LoadTurned(sums_of(finished, part)); });
      finisher.Finish(args.epilogue, token, total, scales[token], residual);
    }
  }
}

template struct Instances<GLYD_IN_EVERY_LAYOUT(NarrowProduct, 2),
                          GLYD_IN_EVERY_LAYOUT(NarrowProduct, 3),
                          GLYD_IN_EVERY_LAYOUT(NarrowProduct, 4)>;

}  // namespace glyd::cuda
