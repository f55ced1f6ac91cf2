#include "kernels/cuda/pointwise/pointwise_kernels.h"
#include "kernels/cuda/products/epilogue.cuh"

namespace glyd::cuda {

__global__ void __launch_bounds__(kPointwiseThreads)
    SoftCapRows(const __grid_constant__ SoftCapArgs args) {
  TakeTurn();
  const int column = (blockIdx.x * kPointwiseThreads + threadIdx.x) * 4;
  if (column >= args.width) return;
  float* const own = args.values[blockIdx.y] + column;
  // What is not finite stays as it is, so that an overflow still shows.
  const auto capped = [&](float value) {
    return isfinite(value) ? args.cap * tanhf(value / args.cap) : value;
  };
  const float4 values = LoadQuad(own);
  *reinterpret_cast<float4*>(own) = {capped(values.x), capped(values.y), capped(values.z),
                                     capped(values.w)};
}

}  // namespace glyd::cuda
