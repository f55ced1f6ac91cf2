// A model of any shape whose weights are made up as they are read.
#pragma once

#include <cstdint>
#include <vector>

#include "graphs/weight_source.h"

namespace glyd {

struct RandomShape {
  int layers = 2;
  int hidden = 200;
  int intermediate = 330;
  int heads = 6;
  int kv_heads = 2;
  int head_size = 64;
  int vocabulary = 301;
  int window = 0;          // of every other layer, from the first
  bool recurrent = false;  // every third layer is, from the second
};

// It has every bias, norm and multiplier, attention that favours a few positions, and weights that
// need patches.
class RandomModel : public WeightSource {
 public:
  explicit RandomModel(const RandomShape& shape = {});

  // Its layers differ in their heads, MLPs, windows, RoPE, norms and biases.
  static RandomModel Uneven();

  const ModelSpec& spec() const { return spec_; }
  std::vector<int32_t> Tokens(int count, int seed = 0) const;

  absl::Status Read(const TensorInfo& tensor, int64_t first, absl::Span<Bf16> out) const override;

 protected:
  ModelSpec spec_;
};

}  // namespace glyd
