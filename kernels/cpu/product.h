// A matrix times the inputs of one or more tokens.
//
// Each output is one float32 sum over the columns, in an order that depends on the instruction set
// alone: not on the layout, the threads or the other tokens. Where the processor multiplies bf16,
// the inputs are rounded to it, as on a GPU, and values below 2^-126 count as zero.
#pragma once

#include "absl/types/span.h"
#include "kernels/cpu/matrix.h"
#include "kernels/cpu/thread_pool.h"

namespace glyd::cpu {

// Some tokens' inputs to a matrix, in the order and the precision that Multiply reads.
class ProductInput {
 public:
  // `memory` has the matrix's padded columns for each token.
  ProductInput(const Matrix& matrix, int tokens, float* memory);

  // Threads may set different tokens at once.
  void Set(int token, absl::Span<const float> values) const;

  int tokens() const { return tokens_; }
  std::byte* At(int tile, int token) const {
    return memory_ + (size_t(tile) * tokens_ + token) * tile_bytes_;
  }

 private:
  decltype(Extensions::round_input) round_;
  int tokens_;
  size_t tile_bytes_;
  std::byte* memory_;
};

enum class Epilogue {
  kStore,
  kAdd,
  kSiluGate,  // stores silu(row 2i) x row (2i + 1), so half as many outputs as rows
  kGeluGate,
  kSoftCap,  // stores cap x tanh(row / cap)
};

// output <- multiplier x (matrix . input + bias)
struct ProductArgs {
  const Matrix& matrix;
  const ProductInput& input;
  float* output;  // [tokens][outputs]
  Epilogue epilogue = Epilogue::kStore;
  const float* bias = nullptr;
  float multiplier = 1;
  float cap = 0;
};

absl::Status Multiply(const ProductArgs& args, ThreadPool& pool);

}  // namespace glyd::cpu
