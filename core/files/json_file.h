// The text and JSON files of a model's folder, which are not trusted.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "kernels/base/status.h"

namespace glyd {

// Objects keep their keys in the order written, as Python's do.
using Json = nlohmann::ordered_json;

// Json's destructor allocates unless the value is empty, and ends the process if it cannot. So
// every array and object belongs to a JsonDocument, which empties it first: never copy or move one
// out.
struct DeleteJson {
  void operator()(Json* json) const noexcept;
};
using JsonDocument = std::unique_ptr<Json, DeleteJson>;

inline constexpr int kMaxJsonDepth = 128;

// The whole file, less a byte-order mark. Errors name the file; a Git LFS pointer is one, and so is
// UTF-16.
absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& path, int64_t max_bytes);

// kDamaged, with the line and column, for anything but JSON; also for JSON nested deeper than
// kMaxJsonDepth. A leading byte-order mark is skipped.
absl::StatusOr<JsonDocument> ParseJson(std::string_view text);

// The same for the text of a model's settings, which must be an object. It may also hold NaN,
// Infinity and -Infinity, as Python writes them, so its numbers need not be finite.
absl::StatusOr<JsonDocument> ParseSettings(std::string_view text, const std::string& file);

}  // namespace glyd
