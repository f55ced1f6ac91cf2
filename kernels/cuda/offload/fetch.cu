#include "kernels/cuda/offload/fetch_kernels.h"
#include "kernels/cuda/reduce.cuh"

namespace glyd::cuda {

struct OneWarp {
  static constexpr int kSize = kLanes;
  __device__ static int Index() { return Lane(); }
  __device__ static void Sync() { __syncwarp(); }
  __device__ static uint64_t Least(uint64_t own) { return ~ReduceLanes(~own, Greater()); }
  template <class T>
  __device__ static T Load(const T* value) {
    return __ldcg(value);
  }
};

__global__ void __launch_bounds__(kLanes) AdmitExperts(const __grid_constant__ AdmitArgs args) {
  TakeTurn();
  const auto fetch = [&](int index, int expert, int frame) {
    uint8_t* const place = args.memory + frame * args.frame_bytes;
    args.transfers[index] = {args.blocks[expert], place};
    args.addresses[expert] = place;
  };
  const int misses =
      args.frames.Admit<OneWarp>(args.layer, args.needed, __ldcg(args.needed_count), 1, fetch);
  if (Lane() != 0) return;
  args.transfers[misses] = {};
  if (misses > 0) args.counts->misses = __ldcg(&args.counts->misses) + misses;
}

__device__ inline Transfer LoadTransfer(const Transfer* transfer) {
  static_assert(sizeof(Transfer) == 3 * sizeof(uint64_t));
  const auto* words = reinterpret_cast<const uint64_t*>(transfer);
  return {{reinterpret_cast<const uint8_t*>(__ldcg(words)), __ldcg(words + 1)},
          reinterpret_cast<uint8_t*>(__ldcg(words + 2))};
}

// The whole grid copies it.
__device__ inline void Move(const Transfer& transfer) {
  constexpr int kBlockWords = kFetchThreads * kFetchLoads;
  const auto* from = reinterpret_cast<const uint4*>(transfer.from.data);
  auto* to = reinterpret_cast<uint4*>(transfer.to);
  const size_t words = transfer.from.bytes / sizeof(uint4);
  for (size_t first = blockIdx.x * kBlockWords + threadIdx.x; first < words;
       first += gridDim.x * kBlockWords) {
    uint4 loaded[kFetchLoads];
#pragma unroll
    for (int i = 0; i < kFetchLoads; ++i) {
      const size_t word = first + i * kFetchThreads;
      if (word < words) loaded[i] = __ldg(from + word);
    }
#pragma unroll
    for (int i = 0; i < kFetchLoads; ++i) {
      const size_t word = first + i * kFetchThreads;
      if (word < words) to[word] = loaded[i];
    }
  }
}

__global__ void __launch_bounds__(kFetchThreads)
    FetchBlocks(const __grid_constant__ FetchArgs args) {
  TakeTurn();
  const Transfer* next = args.transfers;
  Transfer transfer = LoadTransfer(next);
  if (transfer.from.bytes == 0) return;
  FetchCounts& counts = *args.counts;
  if (blockIdx.x == 0 && threadIdx.x == 0) counts.began = Nanoseconds();

  size_t bytes = 0;
  for (; transfer.from.bytes > 0; transfer = LoadTransfer(++next)) {
    Move(transfer);
    bytes += transfer.from.bytes;
  }

  if (!ArriveLast(&counts.blocks_done, gridDim.x) || threadIdx.x != 0) return;
  counts.bytes = __ldcg(&counts.bytes) + bytes;
  counts.nanoseconds = __ldcg(&counts.nanoseconds) + (Nanoseconds() - __ldcg(&counts.began));
}

}  // namespace glyd::cuda
