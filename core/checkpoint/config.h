// config.json, read as transformers reads it.
#pragma once

#include <filesystem>

#include "graphs/model_spec.h"
#include "kernels/support/status.h"

namespace glyd {

// The architecture that the file describes. No other file is needed. Whatever the forward pass
// would get wrong is refused by name, as kUnimplemented.
absl::StatusOr<ModelSpec> ReadModelSpec(const std::filesystem::path& config_file);

}  // namespace glyd
