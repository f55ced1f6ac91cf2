// The forward pass, written once: a list of operations over fixed buffers, for any executor to run.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "graphs/model_spec.h"
#include "graphs/weight_source.h"
#include "kernels/layouts/layout.h"

namespace glyd {

// Weights as an executor holds them: one or more of the checkpoint's tensors, joined.
struct Weights {
  std::string name;  // "layers.3.qkv"
  std::vector<TensorInfo> parts;
  bool interleaved = false;  // rows alternate between two parts, instead of following on
  MatrixShape shape;         // a vector is one column
};

// Fills `out` with whole rows of `weights`, from `first_row` on.
absl::Status ReadRows(const WeightSource& source, const Weights& weights, int first_row,
                      absl::Span<Bf16> out);

// A vector's values.
absl::StatusOr<std::vector<float>> ReadVector(const WeightSource& source, const Weights& weights);

// An index into Step::matrices or Step::vectors.
using WeightsId = int;
inline constexpr WeightsId kNone = -1;

// Each holds one row for each token.
enum class Buffer {
  // Writing adds to the float32 residual stream. Reading gives its RMS norm, with the weights that
  // the last writer named: a writer can then scale each value as it stores it.
  kResidual,
  kQkv,  // queries, then keys, then values
  kAttended,
  kGated,  // writing stores silu(row 2i) x row (2i + 1)
  kLogits,
};

// kResidual = multiplier x the token's row of the table.
struct Embed {
  WeightsId table;
  float multiplier;
  WeightsId next_norm;
};

// output <- multiplier x (matrix . input + bias)
struct Product {
  WeightsId matrix;
  WeightsId bias;
  Buffer input;
  Buffer output;
  float multiplier = 1;
  WeightsId next_norm = kNone;  // where the output is kResidual
};

// From kQkv to kAttended: norms and turns queries and keys, adds keys and values to the cache, and
// attends to it.
struct Attend {
  int layer;
  int window;
  WeightsId query_norm;
  WeightsId key_norm;
};

using Operation = std::variant<Embed, Product, Attend>;

struct Step {
  std::vector<Weights> matrices;  // the embedding table first
  std::vector<Weights> vectors;
  std::vector<Operation> body;  // for every token
  Product head;                 // for the tokens whose logits are wanted
};

Step PlanStep(const ModelSpec& spec);

// How many values a token has in the buffer.
int Width(const ModelSpec& spec, Buffer buffer);

}  // namespace glyd
