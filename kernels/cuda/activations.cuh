// The one copy of each activation's arithmetic, so that every kernel gives the same bits.
#pragma once

namespace glyd::cuda {

__device__ inline float Silu(float x) { return __fdividef(x, 1 + __expf(-x)); }

}  // namespace glyd::cuda
