#include "kernels/cuda/products/epilogue.cuh"

namespace glyd::cuda {

// A thread with several quads works its token's scale out once for all of them.
template <int kQuads>
__global__ void __launch_bounds__(kEpilogueThreads)
    Finish(const __grid_constant__ FinishArgs args) {
  const int token = blockIdx.y;
  const auto own_row = [](int quad) {
    return ((blockIdx.x * kQuads + quad) * kEpilogueThreads + threadIdx.x) * 4;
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

__global__ void __launch_bounds__(kEpilogueThreads) NormScales(NormScalesArgs args) {
  TakeTurn();
  const int token = blockIdx.x * (kEpilogueThreads / kLanes) + Warp();
  if (token >= args.tokens) return;
  const float scale = NormScale(args.norm, token);
  if (Lane() == 0) args.scales[token] = scale;
}

template struct Instances<Finish<1>, Finish<4>>;

}  // namespace glyd::cuda
