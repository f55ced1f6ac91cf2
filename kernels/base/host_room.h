// Linux grants memory that it does not have, and kills a process when that memory is used. So
// whoever takes a lot asks first.
#pragma once

#include <cstdint>

#include "kernels/base/status.h"

namespace glyd {

// How much of the host's available memory a plan leaves to other uses.
int64_t ReservedHostBytes(int64_t available);

class HostRoom {
 public:
  HostRoom();

  // For memory that is about to be allocated and written.
  absl::Status Claim(int64_t bytes);

 private:
  const int64_t spared_;
  int64_t unclaimed_ = 0;  // of what was there at the last look
};

}  // namespace glyd
