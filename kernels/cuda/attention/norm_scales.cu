// The scales of query and key norms that take all of a token's heads as one vector.
#include "kernels/cuda/attention/heads.cuh"

namespace glyd::cuda {

// A block takes a token's queries, or its keys.
__global__ void __launch_bounds__(kNormScaleThreads)
    FindNormScales(const __grid_constant__ AttentionArgs args) {
  const HeadShape& shape = args.shape;
  const int token = blockIdx.x;
  const bool queries = blockIdx.y == 0;
  const int count = (queries ? shape.heads : shape.kv_heads) * shape.size;
  const float* values = args.qkv[token] + (queries ? 0 : shape.heads * shape.size);
  if (const float* norm = queries ? args.query_norm : args.key_norm; norm && token == 0) {
    for (int i = threadIdx.x * 8; i < count; i += kNormScaleThreads * 8) PrefetchToL2(norm + i);
  }
  TakeTurn();
  float squares = 0;
#pragma unroll 8
  for (int i = 2 * threadIdx.x; i < count; i += 2 * kNormScaleThreads) {
    const float2 pair = __ldcg(reinterpret_cast<const float2*>(values + i));
    squares = fmaf(pair.x, pair.x, fmaf(pair.y, pair.y, squares));
  }
  squares = ReduceBlock<kNormScaleThreads>(squares, Plus{});
  if (threadIdx.x > 0) return;
  args.norm_scales[token][blockIdx.y] = rsqrtf(MeanSquare(squares, count, args.epsilon));
}

}  // namespace glyd::cuda
