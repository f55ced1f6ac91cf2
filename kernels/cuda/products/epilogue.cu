#include "kernels/cuda/products/epilogue.cuh"

namespace glyd::cuda {
namespace {

__device__ float4 AddPlanes(const FinishArgs& args, int token, int row) {
  constexpr int kBatch = 4;  // loads that are out together
  float4 total = {};
#pragma unroll 1
  for (int first = 0; first < args.planes; first += kBatch) {
    float4 planes[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const float* own = args.sums[(first + i) * args.tokens + token] + row;
      planes[i] = first + i < args.planes ? LoadQuad(own) : float4{};
    }
#pragma unroll
    for (const float4& plane : planes) total = total + plane;
  }
  return total;
}

}  // namespace

__global__ void __launch_bounds__(kEpilogueThreads, 5)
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
  const float4 total = AddPlanes(args, token, row);
  const float scale = pending.Finish(args.epilogue.norm, token);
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
