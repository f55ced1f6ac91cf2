// Cuts a model into smaller ones that fit, which between them hold every weight.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "graphs/weight_source.h"

namespace glyd::verify {

struct Range {
  int first = 0;
  int count = 0;

  bool operator==(const Range&) const = default;
};

// A model made of a run of another's layers and a run of its vocabulary.
class ModelPart : public WeightSource {
 public:
  ModelPart(const ModelSpec& whole, const WeightSource& source, Range layers, Range tokens);

  const ModelSpec& spec() const { return spec_; }
  Range layers() const { return layers_; }
  Range tokens() const { return tokens_; }

  absl::Status Read(const TensorInfo& tensor, int64_t first, absl::Span<Bf16> out) const override;
  absl::Status ReadFloats(const TensorInfo& tensor, absl::Span<float> out) const override {
    return source_.ReadFloats(tensor, out);
  }

 private:
  const ModelSpec& whole_;
  const WeightSource& source_;
  Range layers_;
  Range tokens_;
  ModelSpec spec_;
};

// The least part that CutModel makes of that layer.
ModelPart LeastPart(const ModelSpec& whole, const WeightSource& source, int layer);

// The whole model, if it `fits`. Otherwise runs of layers with a little of the vocabulary, and then
// runs of the vocabulary with the first layer, each as long as fits. Each LeastPart() must fit.
std::vector<ModelPart> CutModel(const ModelSpec& whole, const WeightSource& source,
                                absl::FunctionRef<bool(const ModelSpec&)> fits);

}  // namespace glyd::verify
