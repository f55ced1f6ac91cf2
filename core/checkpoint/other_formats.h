// What people have in place of a safetensors checkpoint, and what to tell them.
#pragma once

#include <filesystem>

#include "absl/status/status.h"

namespace glyd {

// For a path that lacks a checkpoint's files: an error if it is, or holds, a model in some other
// form that goes by its name.
absl::Status RefuseOtherFormats(const std::filesystem::path& path);

}  // namespace glyd
