// Pinned host memory for the weights that a GPU does not keep.
#pragma once

#include <vector>

#include "kernels/cuda/driver/device.h"
#include "kernels/cuda/offload/fetch_kernels.h"
#include "kernels/cuda/offload/pinned_pages.h"

namespace glyd::cuda {

class HostBlocks {
 public:
  // Each block starts at a multiple of this, and is padded to one.
  static constexpr size_t kAlignment = 256;

  // The memory lasts as long as this object.
  absl::StatusOr<uint8_t*> Allocate(size_t bytes);
  // Copies arrays from the device, in stream order, into blocks that follow one another.
  absl::StatusOr<std::vector<HostBlock>> Add(Device& device,
                                             absl::Span<const absl::Span<const uint8_t>> arrays);

  int64_t bytes() const { return bytes_; }

 private:
  std::vector<PinnedPages> memory_;
  int64_t bytes_ = 0;
};

}  // namespace glyd::cuda
