// Seeded weights with a trained model's spread of exponents, for a shape whose checkpoint is not at
// hand.
#pragma once

#include <cstdint>
#include <vector>

#include "graphs/model_spec.h"
#include "graphs/weight_source.h"
#include "kernels/base/status.h"

namespace glyd {

inline constexpr double kMaxUntidyRate = 0.02;

struct SyntheticOptions {
  uint64_t seed = 0;
  // In these layers' MLP matrices, this share of the weights lies far below the rest, as in trained
  // models. Some rows and some columns get most of them.
  std::vector<int> untidy_layers = {1, 2, 3};
  double untidy_rate = 0.004;  // up to kMaxUntidyRate
};

// Matrices and biases are Gaussian, with a deviation near 0.02 that varies by row. Norms are
// near 1, once the spec's offset is added. In a mixture of experts, attention's output is far
// smaller, and an embedding that is not tied is far larger. A value depends on the seed, the tensor
// and its index alone.
class SyntheticWeights : public WeightSource {
 public:
  explicit SyntheticWeights(ModelSpec spec, SyntheticOptions options = {});

  const ModelSpec& spec() const { return spec_; }
  std::vector<TensorInfo> UntidyTensors() const;

  absl::Status Read(const TensorInfo& tensor, int64_t first, absl::Span<Bf16> out) const override;

 private:
  bool IsUntidy(const TensorInfo& tensor) const;
  const LayerSpec* LayerOf(const TensorInfo& tensor) const;  // null outside the layers
  float ScaleOf(const TensorInfo& tensor) const;
  void FillRow(const TensorInfo& tensor, int row, Bf16* values) const;

  ModelSpec spec_;
  SyntheticOptions options_;
};

// The share of the matrices' weights that the 12-bit layout has to patch; 0 for no matrices.
absl::StatusOr<double> MeasureMissRate(const WeightSource& source,
                                       absl::Span<const TensorInfo> matrices);

}  // namespace glyd
