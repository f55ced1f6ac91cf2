#include "kernels/base/sampling.h"
#include "kernels/cuda/driver/read_kernels.h"
#include "kernels/cuda/ptx.cuh"

namespace glyd::cuda {

__device__ ulonglong2* OwnWords(ulonglong2* words, int load) {
  return words + (size_t(blockIdx.x) * kReadLoads + load) * kReadThreads + threadIdx.x;
}

// Zeros take less power to move than weights do.
__global__ void FillWithNoise(ReadArgs args) {
  TakeTurn();
  for (int i = 0; i < kReadLoads; ++i) {
    const uint64_t noise = Scramble(OwnWords(args.words, i) - args.words);
    *OwnWords(args.words, i) = {noise, Scramble(noise)};
  }
}

__global__ void ReadAll(ReadArgs args) {
  TakeTurn();
  uint64_t mixed = 0;
#pragma unroll
  for (int i = 0; i < kReadLoads; ++i) {
    const ulonglong2 pair = __ldcg(OwnWords(args.words, i));
    mixed ^= pair.x ^ pair.y;
  }
  // As good as never, but the compiler must keep the loads.
  if (mixed == 1) OwnWords(args.words, 0)->x = 0;
}

}  // namespace glyd::cuda
