// glyd_embed for the programs, and its vectors as text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "tools/client/handles.h"

namespace glyd::cli {

struct Embeddings {
  absl::Span<const float> operator[](size_t text) const {
    return absl::MakeConstSpan(values).subspan(text * dimensions, dimensions);
  }

  size_t dimensions = 0;
  std::vector<float> values;
  std::vector<size_t> token_counts;
};

size_t EmbeddingDimensions(glyd_model* model, const Options& options);

// Fails as Embed would for a text that is at fault, but computes nothing.
void CheckTexts(glyd_model* model, absl::Span<const std::string_view> texts,
                const Options& options);

Embeddings Embed(glyd_model* model, absl::Span<const std::string_view> texts,
                 const Options& options);

// Joined by commas, each in the fewest digits that give the same float32 again.
std::string JoinFloats(absl::Span<const float> values);

}  // namespace glyd::cli
