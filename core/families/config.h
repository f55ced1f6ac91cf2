// config.json, read as transformers reads it.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "core/families/storage.h"
#include "graphs/model_spec.h"
#include "kernels/base/status.h"

namespace glyd {

struct ModelConfig {
  std::string_view family;  // its model_type, in static storage
  ModelSpec spec;
  Storage storage;
  std::optional<ModelSpec> short_spec;  // the usual one, where the context has changed `spec`
};

// The architecture that the file describes. No other file is needed. Whatever the forward pass
// would get wrong is refused by name, as kUnsupported. `context` is the length that the caller
// asked for, if any, since LongRoPE has other settings for a long one.
absl::StatusOr<ModelConfig> ReadModelConfig(const std::filesystem::path& config_file,
                                            int context = 0);
absl::StatusOr<ModelSpec> ReadModelSpec(const std::filesystem::path& config_file, int context = 0);

}  // namespace glyd
