#include "graphs/cuda/host_blocks.h"

#include "kernels/base/host_room.h"

namespace glyd::cuda {

absl::StatusOr<uint8_t*> HostBlocks::Allocate(size_t bytes) {
  GLYD_RETURN_IF_ERROR(HostRoom().Claim(static_cast<int64_t>(bytes)));
  absl::StatusOr<PinnedPages> pinned = PinnedPages::Allocate(bytes);
  if (errors::IsOutOfMemory(pinned.status())) {
    return errors::OutOfMemory("the system would not pin ", bytes,
                               " more bytes of host memory for weights, after ", bytes_,
                               "; close other programs, or leave more on the GPU with a shorter "
                               "context or a larger budget");
  }
  GLYD_RETURN_IF_ERROR(pinned.status());
  bytes_ += static_cast<int64_t>(bytes);
  return static_cast<uint8_t*>(memory_.emplace_back(*std::move(pinned)).data());
}

absl::StatusOr<std::vector<HostBlock>> HostBlocks::Add(
    Device& device, absl::Span<const absl::Span<const uint8_t>> arrays) {
  size_t bytes = 0;
  for (const auto& array : arrays) bytes += RoundUp(array.size(), kAlignment);
  GLYD_ASSIGN_OR_RETURN(uint8_t * next, Allocate(bytes));
  std::vector<HostBlock> blocks;
  for (const auto& array : arrays) {
    GLYD_RETURN_IF_ERROR(device.Copy(next, array.data(), array.size()));
    next += blocks.emplace_back(HostBlock{next, RoundUp(array.size(), kAlignment)}).bytes;
  }
  return blocks;
}

}  // namespace glyd::cuda
