// Gigabytes of host memory that kernels can address. Pinning costs time for each page, so these are
// huge pages where the system has them, which the driver's own allocations are not.
#pragma once

#include "kernels/base/host_buffer.h"
#include "kernels/cuda/driver/handles.h"

namespace glyd::cuda {

class PinnedPages {
 public:
  static absl::StatusOr<PinnedPages> Allocate(size_t bytes);

  void* data() const { return registered_ ? registered_.get() : drivers_.get(); }

 private:
  bool TryHugePages(size_t bytes);

  HostBytes mapped_;
  Owned<void*, &DriverFunctions::cuMemHostUnregister> registered_;  // the same memory
  PinnedBytes drivers_;                                             // in place of those two
};

}  // namespace glyd::cuda
