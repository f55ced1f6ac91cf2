// Vectors for many texts, several of which are in the engine at once.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "core/embedding/embedder.h"
#include "core/model/model.h"

namespace glyd {

// One call's work. A failure that is one text's names it, and has its index as the figure "text".
class Embedding {
 public:
  using Progress = std::function<absl::Status(int64_t done, int64_t total)>;

  // `model` outlives it.
  static absl::StatusOr<Embedding> For(Model& model, const CallOptions& options);

  size_t dimensions() const { return embedder_.dimensions(); }

  // Adds a text, and gives the number of tokens that the model will read for it.
  absl::StatusOr<size_t> Add(std::string_view text);

  // `vectors` is [texts][dimensions]. `progress` may be empty.
  absl::Status Compute(const Progress& progress, absl::Span<float> vectors) const;

 private:
  Embedding(Model& model, Embedder embedder, const CallOptions& options)
      : model_(&model), embedder_(embedder), cancellation_(options.cancellation) {}

  Model* model_;
  Embedder embedder_;
  std::shared_ptr<Cancellation> cancellation_;
  std::vector<EmbeddingInput> inputs_;
};

// The same failure, as that of the text at `index`.
absl::Status OfText(const absl::Status& status, size_t index);

}  // namespace glyd
