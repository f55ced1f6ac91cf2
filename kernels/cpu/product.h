// A matrix times the inputs of one or more tokens, in float32.
//
// Each output is summed in one order, which depends on the columns and the instruction set alone:
// not on the layout, the threads or the other tokens.
#pragma once

#include "absl/types/span.h"
#include "kernels/cpu/matrix.h"
#include "kernels/cpu/thread_pool.h"

namespace glyd::cpu {

// Copies a token's input into the order that Multiply reads, padded with zeros to whole tiles.
// `arranged` may be the input itself.
void ArrangeInput(absl::Span<const float> input, float* arranged);

enum class Epilogue {
  kStore,
  kAdd,
  kGate,  // stores silu(row 2i) x row (2i + 1), so half as many outputs as rows
};

// output <- multiplier x (matrix . input + bias)
struct ProductArgs {
  const Matrix& matrix;
  const float* input;  // [tokens][padded columns], from ArrangeInput
  int tokens;
  float* output;  // [tokens][outputs]
  Epilogue epilogue = Epilogue::kStore;
  const float* bias = nullptr;
  float multiplier = 1;
};

absl::Status Multiply(const ProductArgs& args, ThreadPool& pool);

}  // namespace glyd::cpu
