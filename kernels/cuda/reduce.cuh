// Reductions over a warp, a block and a grid. Each adds in one fixed order.
#pragma once

#include "kernels/cuda/ptx.cuh"

namespace glyd::cuda {

struct Plus {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return a + b;
  }
};

struct Greater {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return a > b ? a : b;
  }
  __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

// Over the lanes that differ only in bits from kFirst up to kEnd. All of them get the result.
template <int kFirst = 1, int kEnd = kLanes, class T, class Combine>
__device__ inline T ReduceLanes(T value, Combine combine, unsigned lanes = kAllLanes) {
#pragma unroll
  for (int bit = kFirst; bit < kEnd; bit *= 2) {
    value = combine(value, __shfl_xor_sync(lanes, value, bit));
  }
  return value;
}

template <int kThreads, class T, class Combine>
__device__ inline T ReduceBlock(T value, Combine combine) {
  constexpr int kWarps = kThreads / kLanes;
  __shared__ T of_warp[kWarps];
  value = ReduceLanes(value, combine);
  if (Lane() == 0) of_warp[threadIdx.x / kLanes] = value;
  __syncthreads();
  value = ReduceLanes<1, kWarps>(of_warp[Lane() % kWarps], combine);
  __syncthreads();
  return value;
}

// The sum over this lane and the lower ones.
template <class T>
__device__ inline T ScanLanes(T value) {
#pragma unroll
  for (int distance = 1; distance < kLanes; distance *= 2) {
    const T lower = __shfl_up_sync(kAllLanes, value, distance);
    if (Lane() >= distance) value += lower;
  }
  return value;
}

template <class T>
struct Scanned {
  T before;  // the sum over the lower threads
  T total;
};

template <int kThreads, class T>
__device__ inline Scanned<T> ScanBlock(T value) {
  __shared__ T of_warp[kThreads / kLanes];
  const int own_warp = threadIdx.x / kLanes;
  const T through = ScanLanes(value);
  if (Lane() == kLanes - 1) of_warp[own_warp] = through;
  __syncthreads();
  Scanned<T> result{through - value, 0};
  for (int warp = 0; warp < kThreads / kLanes; ++warp) {
    if (warp < own_warp) result.before += of_warp[warp];
    result.total += of_warp[warp];
  }
  __syncthreads();
  return result;
}

// True in the last of `blocks` blocks to get here, which then sees what the others wrote. The
// counter starts at zero and ends there.
__device__ inline bool ArriveLast(uint32_t* counter, uint32_t blocks) {
  __syncthreads();
  bool last = false;
  if (threadIdx.x == 0) {
    __threadfence();
    last = atomicInc(counter, blocks - 1) == blocks - 1;
    __threadfence();
  }
  return __syncthreads_or(last);
}

}  // namespace glyd::cuda
