// Weights as an executor holds them: one or more of the checkpoint's tensors, joined.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "graphs/model_spec.h"
#include "graphs/weight_source.h"
#include "kernels/layouts/layout.h"

namespace glyd {

struct Weights {
  std::string name;  // of a matrix: "layers.3.qkv"
  std::vector<TensorInfo> parts;
  bool interleaved = false;  // rows alternate between two parts, instead of following on
  MatrixShape shape;         // a vector is one column
  float offset = 0;          // is added to a vector's values
};

// Fills `out` with whole rows of `weights`, from `first_row` on.
absl::Status ReadRows(const WeightSource& source, const Weights& weights, int first_row,
                      absl::Span<Bf16> out);

// A vector's values.
absl::StatusOr<std::vector<float>> ReadVector(const WeightSource& source, const Weights& weights);

}  // namespace glyd
