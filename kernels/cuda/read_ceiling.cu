#include <algorithm>
#include <array>

#include "kernels/base/sampling.h"
#include "kernels/cuda/driver/queue.h"
#include "kernels/cuda/ptx.cuh"
#include "kernels/cuda/read_ceiling.h"

namespace glyd::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kLoads = 8;

__device__ ulonglong2* OwnWords(ulonglong2* words, int load) {
  return words + (size_t(blockIdx.x) * kLoads + load) * kThreads + threadIdx.x;
}

// Zeros take less power to move than weights do.
__global__ void Fill(ulonglong2* words) {
  TakeTurn();
  for (int i = 0; i < kLoads; ++i) {
    const uint64_t noise = Scramble(OwnWords(words, i) - words);
    *OwnWords(words, i) = {noise, Scramble(noise)};
  }
}

__global__ void ReadAll(ulonglong2* words) {
  TakeTurn();
  uint64_t mixed = 0;
#pragma unroll
  for (int i = 0; i < kLoads; ++i) {
    const ulonglong2 pair = __ldcg(OwnWords(words, i));
    mixed ^= pair.x ^ pair.y;
  }
  // As good as never, but the compiler must keep the loads.
  if (mixed == 1) OwnWords(words, 0)->x = 0;
}

}  // namespace

absl::StatusOr<double> MeasureReading(Device& device, size_t bytes) {
  constexpr size_t kBlockWords = kThreads * kLoads;
  const size_t blocks = CeilDiv(bytes / sizeof(ulonglong2), kBlockWords);
  const LaunchShape shape{dim3(blocks), kThreads};
  DeviceArray<ulonglong2> words;
  GLYD_RETURN_IF_ERROR(device.Allocate(words, blocks * kBlockWords));
  GLYD_RETURN_IF_ERROR(Queue(device).Launch(Fill, shape, words.get()));
  GLYD_ASSIGN_OR_RETURN(const Event began, NewEvent(EventKind::kTimed));
  GLYD_ASSIGN_OR_RETURN(const Event ended, NewEvent(EventKind::kTimed));

  constexpr int kPasses = 4;
  std::array<float, 9> milliseconds;
  for (float& time : milliseconds) {
    GLYD_CUDA(cudaEventRecord(began.get(), device.stream()));
    // Not through a Queue, whose kernels give up the L1 cache that these loads wait in.
    for (int pass = 0; pass < kPasses; ++pass) {
      ReadAll<<<shape.grid, shape.threads, 0, device.stream()>>>(words.get());
    }
    GLYD_CUDA(cudaGetLastError());
    GLYD_CUDA(cudaEventRecord(ended.get(), device.stream()));
    GLYD_CUDA(cudaEventSynchronize(ended.get()));
    GLYD_CUDA(cudaEventElapsedTime(&time, began.get(), ended.get()));
  }
  std::sort(milliseconds.begin(), milliseconds.end());
  return kPasses * blocks * kBlockWords * sizeof(ulonglong2) * 1e3 /
         milliseconds[milliseconds.size() / 2];
}

}  // namespace glyd::cuda
