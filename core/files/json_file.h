// The text and JSON files of a model's folder, which are not trusted.
#pragma once

#include <cstdint>
#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "kernels/support/status.h"

namespace glyd {

// Objects keep their keys in the order written, as Python's do.
using Json = nlohmann::ordered_json;

inline constexpr int kMaxJsonDepth = 128;

// The whole file, less a byte-order mark. Errors name the file; a Git LFS pointer is one.
absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& path, int64_t max_bytes);

// kDataLoss, with the line and column, for anything but JSON; also for JSON nested deeper than
// kMaxJsonDepth. A leading byte-order mark is skipped.
absl::StatusOr<Json> ParseJson(std::string_view text);

// A file that holds one JSON object.
absl::StatusOr<Json> ReadJsonObject(const std::filesystem::path& path, int64_t max_bytes);

}  // namespace glyd
