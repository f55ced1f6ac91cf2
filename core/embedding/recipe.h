// How a model makes one vector of a text, as its sentence-transformers files say.
#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/base/call_options.h"
#include "core/embedding/layers.h"

namespace glyd {

using Pooling = CallOptions::Pooling;

// As the option "pooling" spells it.
const char* PoolingName(Pooling pooling);

struct EmbeddingRecipe {
  struct Layer {
    bool normalizes_input;
    Dense dense;
  };

  std::map<std::string, std::string> prompts;  // by name
  std::string default_prompt_name;             // empty for none
  int64_t max_tokens = std::numeric_limits<int64_t>::max();
  bool truncates_left = false;

  std::optional<Pooling> pooling;
  bool pools_prompt = true;
  std::vector<Layer> layers;
  int dimensions = 0;  // those of the last layer's result that are kept
  bool normalizes = false;
};

// For a model whose hidden states have `hidden` values. Without a modules.json, the recipe has no
// pooling, and leaves the pooled vector as it is.
absl::StatusOr<EmbeddingRecipe> ReadEmbeddingRecipe(const std::filesystem::path& folder,
                                                    int hidden);

}  // namespace glyd
