// A recipe with one call's options laid over it: all that comes before and after the model.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/embedding/recipe.h"
#include "core/text/tokenizer/tokenizer.h"

namespace glyd {

// The pooled vector is the mean of the hidden states of the tokens from `first` up to `end`.
struct EmbeddingInput {
  std::vector<int32_t> tokens;
  size_t first = 0;
  size_t end = 0;
};

class Embedder {
 public:
  // `recipe` and `tokenizer` outlive it. `context` is the most tokens that the model can take.
  static absl::StatusOr<Embedder> For(const EmbeddingRecipe& recipe, const Tokenizer& tokenizer,
                                      int context, const CallOptions& options);

  size_t dimensions() const { return dimensions_; }

  absl::StatusOr<EmbeddingInput> Prepare(std::string_view text) const;

  // `out` has dimensions() values.
  void Finish(std::vector<float> pooled, absl::Span<float> out) const;

 private:
  Embedder(const EmbeddingRecipe& recipe, const Tokenizer& tokenizer)
      : recipe_(&recipe), tokenizer_(&tokenizer) {}

  absl::Status ChoosePrompt(const std::string& name);
  absl::Status Fit(std::vector<int32_t>& tokens) const;

  const EmbeddingRecipe* recipe_;
  const Tokenizer* tokenizer_;
  EncodeOptions encoding_;
  std::string_view prompt_;
  size_t unpooled_tokens_ = 0;  // at the start
  size_t max_tokens_ = 0;
  bool truncates_ = false;
  Pooling pooling_ = Pooling::kMean;
  size_t dimensions_ = 0;
  bool normalizes_ = false;
};

}  // namespace glyd
