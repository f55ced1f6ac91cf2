#include "kernels/cuda/products/epilogue.cuh"

namespace glyd::cuda {
namespace {

constexpr int kThreads = 256;

// A thread with several quads works its token's scale out once for all of them.
template <int kQuads>
__global__ void __launch_bounds__(kThreads) Finish(const __grid_constant__ FinishArgs args) {
  const int token = blockIdx.y;
  const auto own_row = [](int quad) {
    return ((blockIdx.x * kQuads + quad) * kThreads + threadIdx.x) * 4;
  };
  TakeTurn();
  QuadFinisher finishers[kQuads];
  float4 sums[kQuads], residuals[kQuads];
#pragma unroll
  for (int quad = 0; quad < kQuads; ++quad) {
    const int row = own_row(quad);
    if (row >= args.rows) break;
    finishers[quad] = QuadFinisher(args.epilogue, args.first_row + row);
    residuals[quad] = finishers[quad].LoadResidual(args.epilogue, token);
    if (args.rounded) {
      sums[quad] = Widen(__ldcg(reinterpret_cast<const uint2*>(args.sums[token] + row / 2)));
      continue;
    }
    sums[quad] =
        SumTree([&](int plane) { return LoadQuad(args.sums[plane * args.tokens + token] + row); },
                args.planes);
  }
  const float scale =
      args.scales != nullptr ? __ldcg(args.scales + token) : NormScale(args.epilogue.norm, token);
#pragma unroll
  for (int quad = 0; quad < kQuads; ++quad) {
    if (static_cast<int>(own_row(quad)) >= args.rows) break;
    finishers[quad].Finish(args.epilogue, token, sums[quad], scale, residuals[quad]);
  }
}

__global__ void __launch_bounds__(kThreads) NormScales(NormScalesArgs args) {
  TakeTurn();
  const int token = blockIdx.x * (kThreads / kLanes) + Warp();
  if (token >= args.tokens) return;
  const float scale = NormScale(args.norm, token);
  if (Lane() == 0) args.scales[token] = scale;
}

template <int kQuads>
absl::Status LaunchFinish(Queue& queue, const FinishArgs& args) {
  const dim3 grid(CeilDiv(args.rows, 4 * kQuads * kThreads), args.tokens);
  return queue.Launch(Finish<kQuads>, {grid, kThreads}, args);
}

}  // namespace

absl::Status FinishSums(Queue& queue, const FinishArgs& args) {
  const bool plenty = int64_t{args.tokens} * args.rows > 1 << 21;
  return plenty ? LaunchFinish<4>(queue, args) : LaunchFinish<1>(queue, args);
}

absl::Status ComputeNormScales(Queue& queue, const NormScalesArgs& args) {
  return queue.Launch(NormScales, {dim3(CeilDiv(args.tokens, kThreads / kLanes)), kThreads}, args);
}

}  // namespace glyd::cuda
