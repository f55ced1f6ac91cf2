#include "kernels/base/host_room.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "kernels/base/os_process.h"

namespace glyd {

int64_t ReservedHostBytes(int64_t available) { return std::max(int64_t{64} << 20, available / 16); }

// The other half is for what no plan counts, such as the buffers that files are read through.
HostRoom::HostRoom() : spared_(ReservedHostBytes(AvailableHostBytes().value_or(0)) / 2) {}

absl::Status HostRoom::Claim(int64_t bytes) {
  constexpr int64_t kBytesBetweenLooks = 16 << 20;
  if (unclaimed_ < bytes) {
    const int64_t room = std::max<int64_t>(AvailableHostBytes().value_or(INT64_MAX) - spared_, 0);
    if (room < bytes) {
      return NoRoom(absl::StrCat("out of host memory: ", bytes, " more bytes are needed, and ",
                                 room, " are available"),
                    bytes, room);
    }
    unclaimed_ = std::min(room, bytes + kBytesBetweenLooks);
  }
  unclaimed_ -= bytes;
  return absl::OkStatus();
}

}  // namespace glyd
