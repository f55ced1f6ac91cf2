// The portable product, with a Hopper's tensor cores slowed to a GeForce's rate. It takes the place
// of kernels/cuda/products/mma_product.cu.
#include "bench/geforce/slow_cores.h"
#include "kernels/cuda/products/mma_product.cuh"

namespace glyd::cuda {
namespace {

// Follows each mma with more, whose sums are thrown away.
class SlowCore {
 public:
  __device__ void operator()(float* sums, const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
    Mma(sums, a, b0, b1);
#pragma unroll
    for (auto& wasted : wasted_) Mma(wasted, a, b0, b1);
  }

  // The sums differ and seem to be used, so the compiler can neither merge nor drop them.
  __device__ SlowCore() {
#pragma unroll
    for (int i = 0; i < 4 * kPadding; ++i) wasted_[i / 4][i % 4] = static_cast<float>(i);
  }
  __device__ ~SlowCore() {
#pragma unroll
    for (auto& wasted : wasted_) {
      StoreIf(threadIdx.y != 0, nullptr, float4{wasted[0], wasted[1], wasted[2], wasted[3]});
    }
  }

 private:
  static constexpr int kPadding = 4;

  float wasted_[kPadding][4];
};

}  // namespace

template <Layout kLayout>
__global__ void __launch_bounds__(kWideThreads) MmaProduct(const __grid_constant__ WideArgs args) {
  SlowCore core;
  RunMmaBlock<kLayout>(args, core);
}

__global__ void __launch_bounds__(kWideThreads) PlainLoop(LoopArgs args) {
  SlowCore core;
  const uint32_t a[4] = {args.operand, args.operand, args.operand, args.operand};
  float sums[kLoopSums][4];
#pragma unroll
  for (int i = 0; i < 4 * kLoopSums; ++i) sums[i / 4][i % 4] = static_cast<float>(-i);
  __syncthreads();
  const int64_t began_clocks = clock64(), began = Nanoseconds();
#pragma unroll 1
  for (int round = 0; round < kLoopRounds; ++round) {
#pragma unroll
    for (auto& sum : sums) core(sum, a, a[0], a[1]);
  }
#pragma unroll
  for (auto& sum : sums) StoreIf(threadIdx.y != 0, nullptr, float4{sum[0], sum[1], sum[2], sum[3]});
  __syncthreads();
  if (blockIdx.x == 0 && threadIdx.x == 0) {
    *args.times = {clock64() - began_clocks, static_cast<int64_t>(Nanoseconds()) - began};
  }
}

template struct Instances<MmaProduct<Layout::kBf16>, MmaProduct<Layout::kTwelveBit>,
                          MmaProduct<Layout::kSmallest>>;

}  // namespace glyd::cuda
