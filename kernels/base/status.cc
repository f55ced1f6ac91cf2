#include "kernels/base/status.h"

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

absl::Status NoRoom(const std::string& message, int64_t needed, std::optional<int64_t> available) {
  absl::Status status = WithFigure(errors::OutOfMemory(message), "needed_bytes", needed);
  return available ? WithFigure(std::move(status), "available_bytes", *available) : status;
}

}  // namespace glyd
