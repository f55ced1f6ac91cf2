// Gemma's per-layer embeddings: made once for all layers, and gated in each.
#include "kernels/base/norm.h"
#include "kernels/cuda/activations.cuh"
#include "kernels/cuda/pointwise/pointwise_kernels.h"
#include "kernels/cuda/products/lookup.cuh"
#include "kernels/cuda/reduce.cuh"

namespace glyd::cuda {

// A block has one part of one token.
__global__ void __launch_bounds__(kPointwiseThreads)
    MixLayerInputRows(const __grid_constant__ MixLayerInputsArgs args) {
  TakeTurn();
  const int token = TokenOf(args.rows[blockIdx.y], *args.slots);
  const int first = blockIdx.x * args.width;
  float* const part = args.inputs[blockIdx.y] + first;
  float squares = 0;
  for (int i = threadIdx.x; i < args.width; i += kPointwiseThreads) {
    const float value = __ldcg(part + i);
    squares = fmaf(value, value, squares);
  }
  squares = ReduceBlock<kPointwiseThreads>(squares, Plus{});
  const float scale = rsqrtf(MeanSquare(squares, args.width, args.epsilon));
  for (int i = threadIdx.x; i < args.width; i += kPointwiseThreads) {
    const int column = first + i;
    const uint32_t pair = ReadPair(args.table, token, column & ~1);
    const float embedded = __uint_as_float(pair >> column % 2 * 16 << 16);
    part[i] =
        fmaf(embedded, sqrtf(args.width), __ldcg(part + i) * scale * args.norm[i]) * sqrtf(0.5f);
  }
}

__global__ void __launch_bounds__(kPointwiseThreads)
    GateLayerInputRows(const __grid_constant__ GateLayerInputArgs args) {
  TakeTurn();
  const int token = blockIdx.x;
  if (token >= args.tokens) return;
  for (int column = threadIdx.x; column < args.width; column += kPointwiseThreads) {
    const float gate = Gelu(__ldcg(args.gates[token] + column));
    args.out[token][column] = ToBf16Pair(gate * __ldcg(args.inputs[token] + column), 0);
  }
}

}  // namespace glyd::cuda
