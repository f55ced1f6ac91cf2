// What is done to a text's pooled vector: sentence-transformers' Dense and Normalize modules.
#pragma once

#include <vector>

#include "absl/types/span.h"
#include "core/files/json_field.h"
#include "core/files/shard.h"
#include "kernels/base/host_buffer.h"

namespace glyd {

// To a length of 1. A vector of zeros stays as it is.
void Normalize(absl::Span<float> vector);

// activation(weights · x + bias), in float32 whatever the file holds.
class Dense {
 public:
  // `settings` is its config.json, and `inputs` the size of the vector that it will be given.
  static absl::StatusOr<Dense> Read(const JsonField& settings, const Shard& file, int inputs);

  int outputs() const { return outputs_; }
  std::vector<float> Apply(absl::Span<const float> vector) const;

 private:
  int outputs_ = 0;
  bool tanh_ = false;
  HostBuffer<float> weights_;  // [outputs][inputs]
  HostBuffer<float> bias_;     // may be empty
};

}  // namespace glyd
