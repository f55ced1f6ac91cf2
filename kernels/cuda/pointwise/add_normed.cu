// A block has one token. Its time is all latency, so each thread keeps its first quads in registers
// from the norm's sum to the store, and only a wider model's others are read twice.
#include "kernels/cuda/pointwise/pointwise_kernels.h"
#include "kernels/cuda/products/epilogue.cuh"

namespace glyd::cuda {
namespace {

constexpr int kHeldQuads = 2;
constexpr int kTurnColumns = 4 * kResidualThreads;

// Four columns of the token, or zeros past the end of its row.
class Quad {
 public:
  Quad() = default;
  __device__ Quad(const AddNormedArgs& args, int turn)
      : column_(turn * kTurnColumns + 4 * threadIdx.x),
        present_(column_ < RoundUp(args.epilogue.rows, kTileRows)) {
    if (!present_) return;
    finisher_ = QuadFinisher(args.epilogue, column_);
    if (args.norm != nullptr) norm_ = LoadQuad(args.norm + column_);
  }

  __device__ void Load(const AddNormedArgs& args) {
    if (!present_) return;
    if (args.change.data != nullptr) change_ = LoadQuad(args.change[blockIdx.x] + column_);
    residual_ = finisher_.LoadResidual(args.epilogue, blockIdx.x);
  }

  __device__ float squares() const { return Squares(change_); }

  __device__ void Store(const AddNormedArgs& args, float norm_scale, float scale) const {
    const auto added = [&](float residual, float change, float norm) {
      return fmaf(change * norm_scale, norm, residual) * scale;
    };
    const float4 sums = {
        added(residual_.x, change_.x, norm_.x), added(residual_.y, change_.y, norm_.y),
        added(residual_.z, change_.z, norm_.z), added(residual_.w, change_.w, norm_.w)};
    finisher_.FinishAs<Epilogue::kResidual>(args.epilogue, blockIdx.x, sums, 1, {}, kAllLanes,
                                            present_);
  }

 private:
  int column_;
  bool present_;
  QuadFinisher finisher_;
  float4 norm_ = {1, 1, 1, 1}, change_ = {}, residual_ = {};
};

}  // namespace

__global__ void __launch_bounds__(kResidualThreads, 2)
    AddNormedRows(const __grid_constant__ AddNormedArgs args) {
  LetNextKernelStart();
  if (blockIdx.x >= args.tokens) return AwaitEarlierKernels();
  const int turns = CeilDiv(args.epilogue.rows, kTurnColumns);
  const float scale = args.scale == nullptr ? 1 : *args.scale;
  Quad held[kHeldQuads];
#pragma unroll
  for (int turn = 0; turn < kHeldQuads; ++turn) held[turn] = Quad(args, turn);
  AwaitEarlierKernels();
#pragma unroll
  for (Quad& quad : held) quad.Load(args);
  const auto for_each_quad = [&](auto visit) {
#pragma unroll
    for (const Quad& quad : held) visit(quad);
#pragma unroll 1
    for (int turn = kHeldQuads; turn < turns; ++turn) {
      Quad quad(args, turn);
      quad.Load(args);
      visit(quad);
    }
  };

  float norm_scale = 1;
  if (args.norm != nullptr) {
    float squares = 0;
    for_each_quad([&](const Quad& quad) { squares += quad.squares(); });
    squares = ReduceBlock<kResidualThreads>(squares, Plus{});
    norm_scale = rsqrtf(MeanSquare(squares, args.epilogue.rows, args.epsilon));
  }
  for_each_quad([&](const Quad& quad) { quad.Store(args, norm_scale, scale); });
}

}  // namespace glyd::cuda
