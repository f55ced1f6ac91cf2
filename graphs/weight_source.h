// Where an executor gets a model's weights: a checkpoint, or a generator.
#pragma once

#include <cstdint>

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
};

}  // namespace glyd
