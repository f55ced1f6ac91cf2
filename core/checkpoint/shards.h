// Which of a folder's files hold its weights.
#pragma once

#include <filesystem>
#include <vector>

#include "kernels/support/os.h"

namespace glyd {

inline constexpr size_t kMaxShards = 512;

// model.safetensors, or failing that the files that model.safetensors.index.json names.
absl::StatusOr<std::vector<InputFile>> OpenShards(const std::filesystem::path& folder);

}  // namespace glyd
