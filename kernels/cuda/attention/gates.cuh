// The gates on attention's output, with the same arithmetic in every kernel.
#pragma once

#include "kernels/cuda/attention/heads.cuh"
#include "kernels/cuda/attention/softmax.cuh"

namespace glyd::cuda {

// What the sums of this dimension and the next are multiplied by, before they are normalised. A
// gate that is not finite is passed on, so that an overflow still shows.
__device__ inline float2 GateFactors(const AttentionArgs& args, Head head, int dimension) {
  const int size = args.shape.size;
  const float2 gates = __ldcg(reinterpret_cast<const float2*>(
      args.gates[head.token] + head.index * size + min(dimension, size - 2)));
  const auto sigmoid = [](float x) { return isfinite(x) ? __fdividef(1, 1 + __expf(-x)) : x; };
  return {sigmoid(gates.x), sigmoid(gates.y)};
}

// Gates one half of a lane's sums, which are dimensions 2q and 2q + 1 of every eight.
template <int kCount>
__device__ inline void ApplyGates(const AttentionArgs& args, Head head, int first_dimension,
                                  float (&sums)[kCount], int half) {
  // Or the offsets would be worked out early, and take registers in kernels without gates.
  first_dimension = Opaque(first_dimension + Lane() % 4 * 2);
#pragma unroll
  for (int i = 0; i < kCount / 4; ++i) {
    const float2 factors = GateFactors(args, head, first_dimension + 8 * i);
    sums[InHalf(half, 2 * i)] *= factors.x;
    sums[InHalf(half, 2 * i + 1)] *= factors.y;
  }
}

}  // namespace glyd::cuda
