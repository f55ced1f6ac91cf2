// Sizes as people write them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace glyd::cli {

// A count of bytes, or a number with a unit: 12GB, 10.7GiB, 512 mib.
std::optional<int64_t> ParseSize(const std::string& text);

}  // namespace glyd::cli
