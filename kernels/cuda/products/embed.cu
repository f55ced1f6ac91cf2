#include "kernels/cuda/products/embed.h"
#include "kernels/cuda/products/epilogue.cuh"
#include "kernels/cuda/products/lookup.cuh"

namespace glyd::cuda {

__global__ void __launch_bounds__(kEpilogueThreads)
    EmbedRows(const __grid_constant__ EmbedArgs args) {
  TakeTurn();
  const int index = blockIdx.y;
  const Row row = args.rows[index];
  const int token = TokenOf(row, *args.slots);

  const int column = (blockIdx.x * kEpilogueThreads + threadIdx.x) * 4;
  if (column < RoundUp(args.table.shape.columns, kTileRows)) {
    const QuadFinisher finisher(args.epilogue, column);
    const float4 values =
        Widen({ReadPair(args.table, token, column), ReadPair(args.table, token, column + 2)});
    finisher.Finish(args.epilogue, index, values, 1, {});
  }
  if (blockIdx.x != 0 || row.slot == kNoSlot) return;

  for (int pair = threadIdx.x; pair < args.angles.stride; pair += kEpilogueThreads) {
    const RopeColumn rope = args.rope[pair];
    float sine, cosine;
    sincosf(static_cast<float>(row.position) * rope.frequency, &sine, &cosine);
    args.angles[index][pair] = {cosine * rope.scale, sine * rope.scale};
  }
  if (threadIdx.x != 0) return;
  if (int32_t* history = args.slots->samplers[row.slot].history) history[row.position] = token;
  if (index == 0) args.slots->step_began = Nanoseconds();
}

}  // namespace glyd::cuda
