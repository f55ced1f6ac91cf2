// Multiplies experts that have a few tokens each, whose time is all in reading the weights.
//
// A job is one strip for one group. Each warp takes its jobs alone, and streams their tiles through
// a ring in shared memory, as the dense product for a few tokens does.
#include "kernels/cuda/experts/groups.cuh"
#include "kernels/cuda/products/narrow_stream.cuh"

namespace glyd::cuda {
namespace {

struct Job {
  ExpertGroup group;  // which is empty after the warp's last job
  int strip;
  const uint8_t* block;
};

template <class Tiles>
class StripJob {
  using Plan = NarrowPlan<Tiles::kLayout>;
  static constexpr int kTokenLanes = Plan::kInputBytes / 16;
  static constexpr int kTokensPerCopy = kLanes / kTokenLanes;
  static constexpr int kMostStages = 8 / Plan::kStageTiles;

 public:
  __device__ StripJob(const ExpertProductArgs& args, const Job& job, uint8_t* ring)
      : args_(args),
        matrix_(args.matrix.In(job.block)),
        member_(args, job.group, Lane() / 4),
        strip_(job.strip),
        tokens_(job.group.count),
        ring_(ring),
        stage_bytes_(Plan{tokens_, 1}.stage_bytes()),
        stages_(min(args.shared_bytes / kNarrowWarps / stage_bytes_, kMostStages)),
        weights_(Tiles::Locate(matrix_, job.strip, 0)) {}

  // With `early`, the input is not there yet.
  __device__ void FillRing(bool early) {
    const auto side = Tiles::LoadSide(matrix_, strip_, 0, kSegments);
    FetchWeights(0, ring_);
    const uint32_t first_piece = member_.FirstPiece(args_);
#pragma unroll
    for (int i = 0; i < kNarrowGroup / kTokensPerCopy; ++i) {
      const int token = i * kTokensPerCopy + Lane() / kTokenLanes;
      pieces_[i] = __shfl_sync(kAllLanes, first_piece, 4 * token) + Lane() % kTokenLanes;
    }
    if (!early) FetchInput(0, ring_);
    // Loads come back in order, so the first patches must not queue behind the whole ring.
    if (args_.knob & 1) tiles_ = Tiles(matrix_, side);
#pragma unroll 1
    for (int i = 1; i < stages_; ++i) {
      FetchWeights(i * Plan::kStageTiles, ring_ + i * stage_bytes_);
      if (!early) FetchInput(i * Plan::kStageTiles, ring_ + i * stage_bytes_);
    }
    if (!(args_.knob & 1)) tiles_ = Tiles(matrix_, side);
    if (!early) return;
    AwaitEarlierKernels();
#pragma unroll 1
    for (int i = 0; i < stages_; ++i) FetchInput(i * Plan::kStageTiles, ring_ + i * stage_bytes_);
  }

  __device__ void Sum(const Job& next) {
    scale_ = member_.LoadScale(args_);
    const int end = matrix_.shape.tiles_per_strip();
    uint8_t* stage = ring_;
#pragma unroll 1
    for (int tile = 0; tile < end; tile += Plan::kStageTiles) {
      AwaitCopiesUpTo<kMostStages - 1>(stages_ - 1);
      __syncwarp();
      StageWeights<Tiles> weights;
      weights.Decode(tiles_, tile, end, stage);
      weights.Multiply(tiles_, end - tile, stage, tokens_, sums_, [&] {
        FetchWeights(tile + stages_ * Plan::kStageTiles, stage);
        FetchInput(tile + stages_ * Plan::kStageTiles, stage);
      });
      const int beyond = tile + stages_ * Plan::kStageTiles - end;
      if (beyond >= 0 && next.group.count > 0 && args_.knob & 4) Prefetch(next, beyond);
      stage += stage_bytes_;
      if (stage == ring_ + stages_ * stage_bytes_) stage = ring_;
    }
  }

  // The sums are turned in the ring, so that four lanes have each token.
  __device__ void Finish() const {
    auto* turned = reinterpret_cast<float*>(ring_);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      turned[(Lane() % 4 * 2 + i % 2) * kTileRows + Lane() / 4 + i / 2 * 8] = sums_[i];
    }
    __syncwarp();
    const float4 sums = reinterpret_cast<const float4*>(turned)[Lane()];
    __syncwarp();
    const QuadFinisher finisher(args_.epilogue, strip_ * kTileRows + Lane() % 4 * 4);
    WithKind(args_.epilogue, [&]<Epilogue::Kind kKind> {
      finisher.FinishAs<kKind>(args_.epilogue, member_.choice(), sums, scale_, {}, kAllLanes,
                               Lane() / 4 < tokens_);
    });
  }

 private:
  // As the ring runs empty, it keeps memory busy with a stage of the next job's packed tiles.
  __device__ void Prefetch(const Job& next, int tile) const {
    constexpr int kLineBytes = 128;
    const int tiles = matrix_.shape.tiles_per_strip();
    if (Tiles::kLayout == Layout::kBf16 || tile >= tiles) return;
    const PackedView packed = args_.matrix.In(next.block).packed;
    const void* line = packed.tiles + (size_t(next.strip) * tiles + tile) * Tiles::kBytes +
                       min(Lane() * kLineBytes, Plan::kStageTiles * Tiles::kBytes - 1);
    if (Lane() == kLanes - 2) line = packed.bases + next.strip * kTileRows;
    if (Lane() == kLanes - 1) line = packed.patch_starts + next.strip * kSegments;
    PrefetchToL2(line);
  }

  __device__ void FetchWeights(int tile, uint8_t* stage) const {
#pragma unroll
    for (int i = 0; i < Plan::kStageTiles; ++i) {
      Tiles::Fetch(matrix_, weights_ + (tile + i) * Tiles::kTileStride,
                   stage + i * Plan::kTileSpace, tile + i < matrix_.shape.tiles_per_strip());
    }
  }

  // It ends the stage's group of copies.
  __device__ void FetchInput(int tile, uint8_t* stage) const {
    const bool present = tile + Lane() % kTokenLanes / 8 < matrix_.shape.tiles_per_strip();
#pragma unroll
    for (int i = 0; i < kNarrowGroup / kTokensPerCopy; ++i) {
      const int token = i * kTokensPerCopy + Lane() / kTokenLanes;
      CopyAsyncIf(
          present && token < tokens_,
          stage + Plan::kInputOffset + Swizzled<Plan::kInputBytes>(token, Lane() % kTokenLanes),
          InputPieces(args_) + (pieces_[i] + tile * (kTileColumns / 8)));
    }
    CommitCopies();
  }

  const ExpertProductArgs& args_;
  const MatrixView matrix_;
  const Member member_;
  const int strip_, tokens_;
  uint8_t* const ring_;
  const int stage_bytes_, stages_;
  const uint8_t* const weights_;
  uint32_t pieces_[kNarrowGroup / kTokensPerCopy];  // that this lane copies for the first tile
  Tiles tiles_;
  float scale_;
  float sums_[4] = {};
};

}  // namespace

template <Layout kLayout>
__global__ void __launch_bounds__(kNarrowWarps* kLanes, 2)
    NarrowExperts(const __grid_constant__ ExpertProductArgs args) {
  extern __shared__ __align__(128) uint8_t shared[];
  const int warp = Warp(), strips = args.matrix.shape.strips();
  uint8_t* const ring = shared + warp * (args.shared_bytes / kNarrowWarps);
  bool early = args.starts_early;
  // Neighbouring jobs go to different blocks, so that a few jobs still use every multiprocessor.
  int index = warp * gridDim.x + blockIdx.x;
  if (!early) {
    if (blockIdx.x == 0 && threadIdx.x * 16 < (args.knob >> 8)) PrefetchToL2(args.blocks + threadIdx.x * 16);
    AwaitEarlierKernels();
  }
  LetNextKernelStart();

  Job next{LoadGroup(args, index / strips), index % strips};
  next.block = LoadBlock(args, next.group);
#pragma unroll 1
  while (next.group.count > 0) {
    StripJob<TilesFor<kLayout>> job(args, next, ring);
    index += kNarrowWarps * gridDim.x;
    next = {LoadGroup(args, index / strips), index % strips};
    job.FillRing(early);
    early = false;
    if (next.group.count > 0) next.block = LoadBlock(args, next.group);
    job.Sum(next);
    job.Finish();
  }
  // A block that left sooner would make room for a second block of the next kernel.
  if (early) AwaitEarlierKernels();
}

template struct Instances<NarrowExperts<Layout::kBf16>, NarrowExperts<Layout::kTwelveBit>,
                          NarrowExperts<Layout::kSmallest>>;

}  // namespace glyd::cuda
