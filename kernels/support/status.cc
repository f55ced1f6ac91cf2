#include "kernels/support/status.h"

#include <string>

#include "absl/strings/cord.h"

namespace glyd {

absl::Status WithContext(const absl::Status& status, std::string_view context) {
  if (status.ok()) return status;
  absl::Status result(status.code(), std::string(context) + ": " + std::string(status.message()));
  status.ForEachPayload(
      [&](absl::string_view key, const absl::Cord& value) { result.SetPayload(key, value); });
  return result;
}

absl::Status WithFigure(absl::Status status, std::string_view key, int64_t value) {
  status.SetPayload(std::string(key), absl::Cord(std::to_string(value)));
  return status;
}

}  // namespace glyd
