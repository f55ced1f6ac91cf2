// The one copy of each activation's arithmetic, so that every kernel gives the same bits.
#pragma once

#include "kernels/cuda/ptx.cuh"

namespace glyd::cuda {

// As __fdividef(1, 1 + __expf(-x)), which spends as much again on subnormals that cannot matter.
__device__ inline float Sigmoid(float x) {
  float value = 1 + Exp2(x * -1.442695041f);
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(value));
  return value;
}

__device__ inline float Silu(float x) { return x * Sigmoid(x); }

}  // namespace glyd::cuda
