// Multiplies experts that have a few tokens each, whose time is all in reading the weights.
//
// A job is one strip for one group. Each warp takes its jobs alone, and streams their tiles through
// a ring in shared memory, as the dense product for a few tokens does.
#include "kernels/cuda/experts/groups.cuh"
#include "kernels/cuda/products/narrow_stream.cuh"

namespace glyd::cuda {
namespace {

template <class Tiles>
class StripJob {
  using Plan = NarrowPlan<Tiles::kLayout>;
  static constexpr int kTokenLanes = Plan::kInputBytes / 16;
  static constexpr int kTokensPerCopy = kLanes / kTokenLanes;
  static constexpr int kMostStages = 8 / Plan::kStageTiles;

 public:
  __device__ StripJob(const ExpertProductArgs& args, const ExpertGroup& group, const uint8_t* block,
                      int strip, uint8_t* ring)
      : args_(args),
        matrix_(args.matrix.In(block)),
        member_(args, group, Lane() / 4),
        strip_(strip),
        tokens_(group.count),
        ring_(ring),
        stage_bytes_(Plan{tokens_, 1}.stage_bytes()),
        stages_(min(args.shared_bytes / kNarrowWarps / stage_bytes_, kMostStages)),
        weights_(Tiles::Locate(matrix_, strip, 0)) {}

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
    tiles_ = Tiles(matrix_, side);
#pragma unroll 1
    for (int i = 1; i < stages_; ++i) {
      FetchWeights(i * Plan::kStageTiles, ring_ + i * stage_bytes_);
      if (!early) FetchInput(i * Plan::kStageTiles, ring_ + i * stage_bytes_);
    }
    if (!early) return;
    AwaitEarlierKernels();
#pragma unroll 1
    for (int i = 0; i < stages_; ++i) FetchInput(i * Plan::kStageTiles, ring_ + i * stage_bytes_);
  }

  __device__ void Sum() {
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
  int job = warp * gridDim.x + blockIdx.x;
  BeginProduct(args);

  ExpertGroup group = LoadGroup(args, job / strips);
#pragma unroll 1
  while (group.count > 0) {
    StripJob<TilesFor<kLayout>> strip(args, group, LoadBlock(args, group.expert), job % strips,
                                      ring);
    job += kNarrowWarps * gridDim.x;
    group = LoadGroup(args, job / strips);
    strip.FillRing(early);
    early = false;
    strip.Sum();
    strip.Finish();
  }
  // A block that left sooner would make room for a second block of the next kernel.
  if (early) AwaitEarlierKernels();
}

template struct Instances<NarrowExperts<Layout::kBf16>, NarrowExperts<Layout::kTwelveBit>,
                          NarrowExperts<Layout::kSmallest>>;

}  // namespace glyd::cuda
