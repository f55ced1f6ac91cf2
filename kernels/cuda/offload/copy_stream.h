// A second stream, on which the copy engine works while the device's own stream runs kernels.
#pragma once

#include "kernels/cuda/driver/device.h"

namespace glyd::cuda {

class CopyStream {
 public:
  CopyStream() = default;
  CopyStream(const CopyStream&) = delete;
  CopyStream& operator=(const CopyStream&) = delete;
  // Waits for its copies.
  ~CopyStream();

  absl::Status Open();

  // As Device::Copy.
  absl::Status Copy(void* to, const void* from, size_t bytes);
  // From here on, each of the two streams waits for all that the other has been given so far.
  absl::Status Meet(Device& device);

 private:
  Stream stream_;
  Event copied_;
  Event computed_;
};

}  // namespace glyd::cuda
