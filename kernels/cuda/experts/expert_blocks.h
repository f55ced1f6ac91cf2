// A layer's experts on the device, a block each, and how they are built from a checkpoint's rows.
#pragma once

#include <vector>

#include "kernels/cuda/driver/queue.h"
#include "kernels/cuda/experts/expert_format.h"

namespace glyd::cuda {

// An expert's rows as they are staged for packing: gate and up's, and then down's, not padded.
size_t StagedValues(const ExpertFormat& format);

class ExpertBlocks {
 public:
  explicit ExpertBlocks(const ExpertFormat& format) : format_(format) {}

  // Adds the next `count` experts, from device memory, with a few launches for them all.
  absl::Status Append(Device& device, const Bf16* staged, int count);
  // Once every expert is there. If packing has not shrunk them as a whole, they turn into bf16.
  absl::Status Finish(Device& device);

  const ExpertFormat& format() const { return format_; }
  size_t patches() const { return patches_; }
  // By expert, in device memory.
  const std::vector<absl::Span<const uint8_t>>& blocks() const { return blocks_; }
  // Their addresses, as an array on the device.
  const uint8_t* const* table() const { return table_.get(); }

  // For whoever has copied the blocks elsewhere. The format and the count of patches remain.
  void FreeBlocks();

 private:
  absl::Status AppendPlain(Device& device, const Bf16* staged, int count);
  absl::Status AppendPacked(Device& device, const Bf16* staged, int count);
  // Adds a block for each number of patches, and gives their addresses.
  absl::StatusOr<std::vector<uint8_t*>> AddBlocks(Device& device,
                                                  absl::Span<const uint32_t> patches);
  absl::Status TurnPlain(Device& device);

  ExpertFormat format_;
  std::vector<DeviceArray<uint8_t>> memory_;  // an array for each Append
  std::vector<absl::Span<const uint8_t>> blocks_;
  DeviceArray<const uint8_t*> table_;
  size_t patches_ = 0;
};

}  // namespace glyd::cuda
