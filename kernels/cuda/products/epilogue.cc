// Launches the kernels that run an epilogue without a product before it.
#include "kernels/cuda/products/product.h"

namespace glyd::cuda {

void EmbedRows(EmbedArgs);
template <int kQuads>
void Finish(FinishArgs);
void NormScales(NormScalesArgs);

absl::Status EmbedTokens(Queue& queue, const EmbedArgs& args) {
  const dim3 grid(CeilDiv(args.table.shape.columns, 4 * kEpilogueThreads), args.tokens);
  return queue.Launch(EmbedRows, {grid, kEpilogueThreads}, args);
}

absl::Status FinishSums(Queue& queue, const FinishArgs& args) {
  const bool plenty = int64_t{args.tokens} * args.rows > 1 << 21;
  const dim3 grid(CeilDiv(args.rows, 4 * (plenty ? 4 : 1) * kEpilogueThreads), args.tokens);
  return queue.Launch(plenty ? Finish<4> : Finish<1>, {grid, kEpilogueThreads}, args);
}

absl::Status ComputeNormScales(Queue& queue, const NormScalesArgs& args) {
  const dim3 grid(CeilDiv(args.tokens, kEpilogueThreads / kLanes));
  return queue.Launch(NormScales, {grid, kEpilogueThreads}, args);
}

}  // namespace glyd::cuda
