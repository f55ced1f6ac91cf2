#include "core/base/show_size.h"

#include <cmath>

#include "core/base/format.h"

namespace glyd {

constexpr int64_t kLeastRoundedBytes = 10 << 20;

std::string ShowSize(int64_t bytes) {
  const auto size = static_cast<double>(bytes);
  if (size >= 0x1p30) return Format("%.2f GiB", size / 0x1p30);
  if (size >= 0x1p20) return Format("%.1f MiB", size / 0x1p20);
  return size >= 0x1p10 ? Format("%.1f KiB", size / 0x1p10) : Format("%d B", bytes);
}

std::string ShowBytes(int64_t bytes) {
  return bytes < kLeastRoundedBytes ? Format("%d bytes", bytes) : ShowSize(bytes);
}

std::string ShowEnoughBytes(int64_t bytes) {
  if (bytes < kLeastRoundedBytes) return ShowBytes(bytes);
  const double last_digit = bytes < 1 << 30 ? 0x1p20 / 10 : 0x1p30 / 100;
  const auto rounded = std::llround(std::ceil(bytes / last_digit) * last_digit);
  return ShowSize(rounded);
}

}  // namespace glyd
