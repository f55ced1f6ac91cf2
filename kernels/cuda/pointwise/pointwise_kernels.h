// The arguments of the kernels that work on each token's own values, between products.
#pragma once

#include "kernels/cuda/packing/matrix_view.h"
#include "kernels/cuda/products/epilogue.h"
#include "kernels/cuda/slots.h"

namespace glyd::cuda {

inline constexpr int kPointwiseThreads = 256;
inline constexpr int kResidualThreads = 512;

// residual = (residual + norm(change)) x scale
struct AddNormedArgs {
  int tokens;
  TokenRows<float> change;  // null leaves the residual as it is, and only prepares the next input
  const float* norm;        // may be null, and so may `scale`
  const float* scale;
  float epsilon;
  Epilogue epilogue;  // kResidual
};

// values = cap x tanh(values / cap)
struct SoftCapArgs {
  int tokens;
  int width;
  TokenRows<float> values;
  float cap;
};

// Each part of `inputs` becomes (norm(part) + sqrt(width) x that part of the token's row) /
// sqrt(2).
struct MixLayerInputsArgs {
  const Row* rows;
  int tokens;
  const SlotState* slots;
  MatrixView table;
  int width;  // of a part
  const float* norm;
  float epsilon;
  TokenRows<float> inputs;
};

// out = gelu(gates) x inputs
struct GateLayerInputArgs {
  int tokens;
  int width;
  TokenRows<float> gates, inputs;
  TokenRows<Bf16> out;
};

}  // namespace glyd::cuda
