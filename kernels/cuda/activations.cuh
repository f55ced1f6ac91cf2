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

// A gate that is not finite gives a NaN, so that an overflow still shows.
__device__ inline float Gated(float value, float gate) {
  return value * fmaf(gate, 0, Sigmoid(gate));
}

__device__ inline float Silu(float x) { return x * Sigmoid(x); }

// Both are x sigmoid(u), so a kernel can choose between them without a branch.
__device__ inline float SiluOrGelu(float x, bool gelu) {
  constexpr float kSlope = 1.5957691f;  // 2 sqrt(2 / pi)
  return x * Sigmoid(x * fmaf((gelu ? 0.044715f * kSlope : 0) * x, x, gelu ? kSlope : 1));
}

__device__ inline float Gelu(float x) { return SiluOrGelu(x, true); }

}  // namespace glyd::cuda
