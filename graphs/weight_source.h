// Where an executor gets a model's weights: a checkpoint, or a generator.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "graphs/model_spec.h"
#include "kernels/base/bf16.h"

namespace glyd {

class WeightSource {
 public:
  virtual ~WeightSource() = default;

  // Fills `out` with the tensor's values from index `first` on, row by row. Several threads may
  // call it at once.
  virtual absl::Status Read(const TensorInfo& tensor, int64_t first,
                            absl::Span<Bf16> out) const = 0;

  // All the values of a tensor that keeps_float32, which Read would round.
  virtual absl::Status ReadFloats(const TensorInfo& tensor, absl::Span<float> out) const {
    std::vector<Bf16> stored(out.size());
    absl::Status read = Read(tensor, 0, absl::MakeSpan(stored));
    std::transform(stored.begin(), stored.end(), out.begin(), ToFloat);
    return read;
  }
};

}  // namespace glyd
