#include "kernels/cuda/products/epilogue.cuh"

namespace glyd::cuda {

__global__ void __launch_bounds__(kEpilogueThreads)
    Finish(const __grid_constant__ FinishArgs args) {
  const int token = blockIdx.y;
  const int own_row = (blockIdx.x * kEpilogueThreads + threadIdx.x) * 4;
  const bool present = own_row < args.rows;
  const int row = present ? own_row : 0;
  LetNextKernelStart();
  const QuadFinisher finisher(args.epilogue, args.first_row + row);
  AwaitEarlierKernels();
  // Every load goes out before the first is needed.
  const float4 residual = present ? finisher.LoadResidual(args.epilogue, token) : float4{};
  PendingScale pending(args.epilogue.norm, token);
  float4 planes[kSegments] = {};
#pragma unroll
  for (int plane = 0; plane < kSegments; ++plane) {
    if (plane < args.planes) planes[plane] = LoadQuad(args.sums[plane * args.tokens + token] + row);
  }
  const float scale = pending.Finish(args.epilogue.norm, token);
  float4 total = planes[0];
#pragma unroll
  for (int plane = 1; plane < kSegments; ++plane) {
    if (plane < args.planes) total = total + planes[plane];
  }
  WithKind(args.epilogue, [&]<Epilogue::Kind kKind> {
    finisher.FinishAs<kKind>(args.epilogue, token, total, scale, residual, kAllLanes, present);
  });
}

__global__ void __launch_bounds__(kEpilogueThreads) StoreScales(NormScalesArgs args) {
  TakeTurn();
  const int token = blockIdx.x * (kEpilogueThreads / kLanes) + Warp();
  if (token >= args.tokens) return;
  const float scale = NormScale(args.norm, token);
  if (Lane() == 0) args.scales[token] = scale;
}

}  // namespace glyd::cuda
