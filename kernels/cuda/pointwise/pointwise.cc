#include "kernels/cuda/pointwise/pointwise.h"

namespace glyd::cuda {

void AddNormedRows(AddNormedArgs);
void SoftCapRows(SoftCapArgs);
void MixLayerInputRows(MixLayerInputsArgs);
void GateLayerInputRows(GateLayerInputArgs);

absl::Status Launch(Queue& queue, const AddNormedArgs& args) {
  return queue.Launch(AddNormedRows, {dim3(args.tokens), kResidualThreads}, args);
}

absl::Status Launch(Queue& queue, const SoftCapArgs& args) {
  const dim3 grid(CeilDiv(args.width, 4 * kPointwiseThreads), args.tokens);
  return queue.Launch(SoftCapRows, {grid, kPointwiseThreads}, args);
}

absl::Status Launch(Queue& queue, const MixLayerInputsArgs& args) {
  const dim3 grid(args.table.shape.columns / args.width, args.tokens);
  return queue.Launch(MixLayerInputRows, {grid, kPointwiseThreads}, args);
}

absl::Status Launch(Queue& queue, const GateLayerInputArgs& args) {
  const dim3 grid(CeilDiv(args.width, kPointwiseThreads), args.tokens);
  return queue.Launch(GateLayerInputRows, {grid, kPointwiseThreads}, args);
}

}  // namespace glyd::cuda
