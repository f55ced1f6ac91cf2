// What becomes of a product's sums on their way out of the kernel.
#pragma once

#include "kernels/cuda/basics.h"

namespace glyd::cuda {

// An RMS norm costs no kernel. Whoever writes the residual stream also writes it times the norm's
// weights, as the next product's input, and its squares. That product then scales its sums.
struct InputNorm {
  TokenRows<float> squares;  // a sum for each strip, not padded; null for an input with no norm
  float width = 0;
  float epsilon = 0;
};

struct Epilogue {
  enum Kind {
    kStore,     // values = y
    kResidual,  // values += y; next = values x next_norm; next_squares
    kGate,      // next[i] = silu(y[2i]) x y[2i + 1], or the same with GELU
  };

  // y = multiplier x (the norm's scale x sum + bias), and 0 from `rows` on.
  Kind kind = kStore;
  int rows = 0;
  InputNorm norm;
  const float* bias = nullptr;  // vectors are padded too
  float multiplier = 1;
  bool gelu = false;

  TokenRows<float> values;
  TokenRows<Bf16> next;
  const float* next_norm = nullptr;  // null for ones
  TokenRows<float> next_squares;
};

// In a block of each kernel that runs only an epilogue.
inline constexpr int kEpilogueThreads = 256;

// Sums that a product left in memory, in up to kSegments planes that are added from first to last.
struct FinishArgs {
  TokenRows<float> sums;  // plane p's token t is row p x tokens + t
  int planes;
  int tokens;
  int first_row;  // of the matrix; both are multiples of kTileRows
  int rows;
  Epilogue epilogue;
};

// Works each token's scale out once, for a product with too many tokens to do it in every block.
struct NormScalesArgs {
  InputNorm norm;
  int tokens;
  float* scales;
};

}  // namespace glyd::cuda
