// The gates on attention's output, with the same arithmetic in every kernel.
#pragma once

#include "kernels/cuda/activations.cuh"
#include "kernels/cuda/attention/heads.cuh"
#include "kernels/cuda/attention/softmax.cuh"

namespace glyd::cuda {

__device__ inline const float2* GatesOf(const AttentionArgs& args, Head head, int dimension) {
  return reinterpret_cast<const float2*>(args.gates[head.token] + head.index * args.shape.size +
                                         dimension);
}

// Gates one half of a lane's sums, which are dimensions 2q and 2q + 1 of every eight.
template <int kCount>
__device__ inline void ApplyGates(const AttentionArgs& args, Head head, int first_dimension,
                                  float (&sums)[kCount], int half) {
  // Or the offsets would be worked out early, and take registers in layers without gates.
  const int first = Opaque(first_dimension + Lane() % 4 * 2);
  const float2* own = GatesOf(args, head, first);
  const int left = args.shape.size - first;
  constexpr int kBatch = kCount <= 64 ? kCount / 4 : 16;  // of loads that go out together
#pragma unroll
  for (int done = 0; done < kCount / 4; done += kBatch) {
    float2 gates[kBatch] = {};
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (8 * (done + i) < left) gates[i] = __ldcg(own + 4 * (done + i));
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      float* pair = &sums[InHalf(half, 2 * (done + i))];
      pair[0] = Gated(pair[0], gates[i].x), pair[1] = Gated(pair[1], gates[i].y);
    }
  }
}

}  // namespace glyd::cuda
