#include "kernels/cuda/pointwise/pointwise.h"

#include "kernels/cuda/products/product.h"

namespace glyd::cuda {

void AddNormedRows(AddNormedArgs);
void SoftCapRows(SoftCapArgs);
void MixLayerInputRows(MixLayerInputsArgs);
void GateLayerInputRows(GateLayerInputArgs);

absl::Status Launch(Queue& queue, const AddNormedArgs& args) {
  const LaunchShape shape{dim3(args.tokens), kResidualThreads};
  return queue.Launch(AddNormedRows, BetweenProducts(shape, args.tokens, queue.capabilities()),
                      args);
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
  const LaunchShape shape{dim3(args.tokens), kPointwiseThreads};
  return queue.Launch(GateLayerInputRows, BetweenProducts(shape, args.tokens, queue.capabilities()),
                      args);
}

}  // namespace glyd::cuda
