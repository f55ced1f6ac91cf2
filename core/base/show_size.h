// Sizes in bytes, written for people.
#pragma once

#include <cstdint>
#include <string>

namespace glyd {

// In the largest unit that it reaches: "9.65 GiB", "48.0 MiB", "1.5 KiB", "12 B".
std::string ShowSize(int64_t bytes);

// For a message that compares sizes. Below 10 MiB rounding could hide their difference, so there
// it is exact: "12345 bytes".
std::string ShowBytes(int64_t bytes);

// The same, rounded up, for a figure that a user may take as a budget.
std::string ShowEnoughBytes(int64_t bytes);

}  // namespace glyd
