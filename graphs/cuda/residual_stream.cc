#include "graphs/cuda/residual_stream.h"

#include "kernels/cuda/pointwise/pointwise.h"

namespace glyd::cuda {

Epilogue ResidualStream::Adding(WeightsId next_norm) {
  prepared_ = next_norm;
  return {.kind = Epilogue::kResidual,
          .rows = step_.hidden(),
          .values = workspace_.floats[kResidual],
          .next = workspace_.normed,
          .next_norm = weights_.vector(next_norm),
          .next_squares = workspace_.squares};
}

absl::Status ResidualStream::Add(Queue& queue, const AddNormed& add, WeightsId next_norm,
                                 int tokens) {
  return Launch(queue, AddNormedArgs{.tokens = tokens,
                                     .change = workspace_.floats[add.input],
                                     .norm = weights_.vector(add.norm),
                                     .scale = weights_.vector(add.scale),
                                     .epsilon = step_.norm_epsilon,
                                     .epilogue = Adding(next_norm)});
}

absl::Status ResidualStream::PrepareFor(Queue& queue, WeightsId norm, int tokens) {
  if (norm == prepared_) return absl::OkStatus();
  return Launch(queue, AddNormedArgs{.tokens = tokens, .epilogue = Adding(norm)});
}

}  // namespace glyd::cuda
