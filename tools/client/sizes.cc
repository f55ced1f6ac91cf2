#include "tools/client/sizes.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"

namespace glyd::cli {
namespace {

struct Unit {
  const char* name;
  double bytes;
};

constexpr Unit kUnits[] = {{"B", 1},        {"kB", 1e3},     {"MB", 1e6},
                           {"GB", 1e9},     {"TB", 1e12},    {"KiB", 0x1p10},
                           {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}};

}  // namespace

std::optional<int64_t> ParseSize(const std::string& text) {
  if (int64_t bytes = 0; absl::SimpleAtoi(text, &bytes)) return bytes;
  const size_t digits = std::min(text.find_first_not_of("0123456789. "), text.size());
  double number = 0;
  if (!absl::SimpleAtod(text.substr(0, digits), &number)) return std::nullopt;
  for (const Unit& unit : kUnits) {
    if (!absl::EqualsIgnoreCase(text.substr(digits), unit.name)) continue;
    // Less than a byte must not become 0, which may mean no limit.
    const double bytes = number * unit.bytes;
    if (number == 0 || (bytes >= 1 && bytes < 0x1p63)) return std::llround(bytes);
  }
  return std::nullopt;
}

}  // namespace glyd::cli
