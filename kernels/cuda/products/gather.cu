#include "kernels/cuda/products/gather_kernels.h"
#include "kernels/cuda/ptx.cuh"

namespace glyd::cuda {

// A block has 32 columns of every row, and reads them all before it writes any.
__global__ void __launch_bounds__(kGatherWarps* kLanes)
    GatherRows(const __grid_constant__ GatherArgs args) {
  AwaitEarlierKernels();
  LetNextKernelStart();
  const TokenRows<uint32_t> buffer = args.buffers[blockIdx.y];
  const int column = blockIdx.x * kLanes + Lane();
  const int warp = Warp();
  const auto for_own_rows = [&](auto visit) {
#pragma unroll
    for (int i = 0; i < kMaxRows / kGatherWarps; ++i) {
      const int row = i * kGatherWarps + warp;
      if (row < args.count && column < buffer.stride) visit(i, row);
    }
  };
  uint32_t words[kMaxRows / kGatherWarps];
  for_own_rows([&](int i, int row) { words[i] = __ldcg(buffer[args.tokens[row]] + column); });
  __syncthreads();
  for_own_rows([&](int i, int row) { buffer[row][column] = words[i]; });
}

}  // namespace glyd::cuda
