// Launches the kernels that run an epilogue without a product before it.
#include "kernels/cuda/products/product.h"

namespace glyd::cuda {

void EmbedRows(EmbedArgs);
void Finish(FinishArgs);
void StoreScales(NormScalesArgs);

absl::Status EmbedTokens(Queue& queue, const EmbedArgs& args) {
  const dim3 grid(CeilDiv(args.table.shape.columns, 4 * kEpilogueThreads), args.tokens);
  return queue.Launch(EmbedRows, {grid, kEpilogueThreads}, args);
}

absl::Status FinishSums(Queue& queue, const FinishArgs& args) {
  const dim3 grid(CeilDiv(args.rows, 4 * kEpilogueThreads), args.tokens);
  return queue.Launch(Finish, {grid, kEpilogueThreads}, args);
}

absl::Status ComputeNormScales(Queue& queue, const NormScalesArgs& args) {
  const dim3 grid(CeilDiv(args.tokens, kEpilogueThreads / kLanes));
  return queue.Launch(StoreScales, {grid, kEpilogueThreads}, args);
}

}  // namespace glyd::cuda
