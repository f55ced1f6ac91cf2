// Integer sums in a block's shared memory, which do not depend on the order of adding.
#pragma once

#include "kernels/cuda/reduce.cuh"
#include "kernels/cuda/sampling/sampler_kernels.h"

namespace glyd::cuda {

class Histogram {
 public:
  using Sum = unsigned long long;

  // The caller synchronises the block after these two.
  __device__ void Clear() {
#pragma unroll
    for (int i = 0; i < kOwnBins; ++i) Set(i * kSamplerThreads + threadIdx.x, 0);
  }
  __device__ void Add(int bin, Sum value) {
    const auto low = static_cast<uint32_t>(value);
    const uint32_t high = static_cast<uint32_t>(value >> 32) + (atomicAdd(lows_ + bin, low) > ~low);
    if (high != 0) atomicAdd(highs_ + bin, high);
  }

  __device__ void AddTo(Sum* bins) const {
#pragma unroll
    for (int i = 0; i < kOwnBins; ++i) {
      const int bin = i * kSamplerThreads + threadIdx.x;
      if (Get(bin) != 0) atomicAdd(bins + bin, Get(bin));
    }
  }

  // These make running sums, of its own bins or of an earlier kernel's, for the calls below.
  __device__ void Accumulate() {
    AccumulateFrom([&](int bin) { return Get(bin); });
  }
  __device__ void Accumulate(const Sum* bins) {
    AccumulateFrom([&](int bin) { return __ldcg(bins + bin); });
  }

  __device__ Sum Before(int bin) const { return bin == 0 ? 0 : Get(bin - 1); }
  __device__ Sum total() const { return Before(kBins); }

  // The first bin at which the running sum is at least `wanted`.
  __device__ int Reach(Sum wanted) const {
    int bin = 0;
#pragma unroll
    for (int step = kBins / 2; step > 0; step /= 2) bin += Get(bin + step - 1) < wanted ? step : 0;
    return bin;
  }

 private:
  static constexpr int kOwnBins = kBins / kSamplerThreads;

  __device__ Sum Get(int bin) const { return Sum{highs_[bin]} << 32 | lows_[bin]; }
  __device__ void Set(int bin, Sum sum) { lows_[bin] = sum, highs_[bin] = sum >> 32; }

  template <class Read>
  __device__ void AccumulateFrom(Read read) {
    Sum through[kOwnBins];
    Sum sum = 0;
#pragma unroll
    for (int i = 0; i < kOwnBins; ++i) through[i] = sum += read(threadIdx.x * kOwnBins + i);
    const Sum before = ScanBlock<kSamplerThreads>(sum).before;
#pragma unroll
    for (int i = 0; i < kOwnBins; ++i) Set(threadIdx.x * kOwnBins + i, before + through[i]);
    __syncthreads();
  }

  // Shared memory adds 32 bits atomically by itself, but 64 only by trying until it succeeds.
  uint32_t lows_[kBins];
  uint32_t highs_[kBins];
};

}  // namespace glyd::cuda
