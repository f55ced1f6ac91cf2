// config.json, read as transformers reads it.
#pragma once

#include <filesystem>
#include <string_view>

#include "graphs/model_spec.h"
#include "kernels/base/status.h"

namespace glyd {

struct ModelConfig {
  std::string_view family;  // its model_type, in static storage
  ModelSpec spec;
};

// The architecture that the file describes. No other file is needed. Whatever the forward pass
// would get wrong is refused by name, as kUnsupported.
absl::StatusOr<ModelConfig> ReadModelConfig(const std::filesystem::path& config_file);
absl::StatusOr<ModelSpec> ReadModelSpec(const std::filesystem::path& config_file);

}  // namespace glyd
