// Where a warp of a wide product keeps its sums, and how it passes them to another block.
#pragma once

#include "kernels/cuda/products/wide_kernels.h"
#include "kernels/cuda/ptx.cuh"

namespace glyd::cuda {

// The open chain's sums and, with kFolds, the total of the closed ones.
template <int kMostWidth, bool kFolds>
class WarpSums {
 public:
  using Set = float[kMostWidth / 2];

  __device__ Set& open() { return sets_[0]; }
  __device__ const Set& total() const { return sets_[kFolds]; }

  __device__ void Clear() {
#pragma unroll
    for (Set& set : sets_) {
#pragma unroll
      for (float& sum : set) sum = 0;
    }
  }

  // The chain ends before `segment`.
  __device__ void CloseChain(const WideArgs& args, int segment) {
    if constexpr (kFolds) {
#pragma unroll
      for (int i = 0; i < kMostWidth / 2; ++i) sets_[1][i] += sets_[0][i], sets_[0][i] = 0;
    } else if constexpr (kMostWidth == WgmmaPlan::kLarge) {
      if (args.folds_in_memory)
        FoldInMemory(args, segment > args.chain_segments, segment < kSegments);
    }
  }

  // For `block` to take over at `segment`.
  __device__ void HandOver(const WideArgs& args, int block, int segment) {
    ForEachHanded(args, block, segment, ParkIf, EvictLast());
    __syncwarp();
    if (Lane() == 0) StoreRelease(Flag(args, block), 1);
  }

  // It waits for a block with a lower index, which started earlier and did that piece first.
  __device__ void TakeOver(const WideArgs& args, int segment) {
    uint32_t* flag = Flag(args, blockIdx.x);
    while (!__all_sync(kAllLanes, LoadAcquire(flag))) continue;
    ForEachHanded(args, blockIdx.x, segment, FetchParkedIf, EvictFirst());
    __syncwarp();
    if (Lane() == 0) *flag = 0;
  }

 private:
  __device__ static uint32_t* Flag(const WideArgs& args, int block) {
    return args.flags + block * kWideStrips + threadIdx.x / kLanes;
  }

  __device__ static float4* Place(const WideArgs& args, int block) {
    return reinterpret_cast<float4*>(args.handed_sums + block * args.handed_floats()) + threadIdx.x;
  }

  // The total stays in L2 until its last use, or the weights that stream past would push it out.
  __device__ void FoldInMemory(const WideArgs& args, bool adds, bool keeps) {
    constexpr int kBatch = 8;  // loads that are out together
    float4* const place = Place(args, blockIdx.x);
    const uint64_t policy = keeps ? EvictLast() : EvictFirst();
#pragma unroll
    for (int first = 0; adds && first < kMostWidth / 8; first += kBatch) {
      float earlier[kBatch * 4] = {};
#pragma unroll
      for (int i = first; i < first + kBatch; ++i) {
        FetchParkedIf(i / 2 * kWidthStep < args.width, place + i * kWideThreads,
                      &earlier[4 * (i - first)], policy);
      }
#pragma unroll
      for (int i = 0; i < 4 * kBatch; ++i) sets_[0][4 * first + i] += earlier[i];
    }
    if (!keeps) return;
#pragma unroll
    for (int i = 0; i < kMostWidth / 8; ++i) {
      ParkIf(i / 2 * kWidthStep < args.width, place + i * kWideThreads, &sets_[0][4 * i], policy);
    }
    Clear();
  }

  // A set that holds only zeros is left out.
  template <class Visit>
  __device__ void ForEachHanded(const WideArgs& args, int block, int segment, Visit visit,
                                uint64_t policy) {
    const bool used[] = {(segment & (args.chain_segments - 1)) != 0,
                         args.folds() && segment >= args.chain_segments};
    float4* place = Place(args, block);
#pragma unroll
    for (int set = 0; set <= kFolds; ++set, place += args.width / 8 * kWideThreads) {
      const int width = used[set] ? args.width : 0;
#pragma unroll
      for (int i = 0; i < kMostWidth / 8; ++i) {
        visit(i / 2 * kWidthStep < width, place + i * kWideThreads, &sets_[set][4 * i], policy);
      }
    }
  }

  Set sets_[1 + kFolds];
};

}  // namespace glyd::cuda
