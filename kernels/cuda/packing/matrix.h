// A weight matrix on the device, and how one is built from a checkpoint's rows.
#pragma once

#include <vector>

#include "kernels/cuda/driver/queue.h"
#include "kernels/cuda/packing/pack_kernels.h"

namespace glyd::cuda {

// Calls `launch<kLayout>()` for a packed layout.
template <class Launch>
absl::Status WithPackedLayout(Layout layout, Launch launch) {
  return layout == Layout::kTwelveBit ? launch.template operator()<Layout::kTwelveBit>()
                                      : launch.template operator()<Layout::kSmallest>();
}

template <class Launch>
absl::Status WithLayout(Layout layout, Launch launch) {
  return layout == Layout::kBf16 ? launch.template operator()<Layout::kBf16>()
                                 : WithPackedLayout(layout, launch);
}

// Writes whole strips, from `first_strip` on, as padded rows of bf16.
absl::Status Unpack(Queue& queue, const MatrixView& matrix, int first_strip, int strips, Bf16* out);

// Writes all but the patches. They can be counted then, and written once there is room for them.
absl::Status PackTiles(Device& device, const PackArgs& args);
// The last patch start of each matrix of the batch.
absl::StatusOr<std::vector<uint32_t>> ReadPatchCounts(Device& device, const PackArgs& args);
absl::Status PackPatches(Device& device, const PackArgs& args);

class Matrix {
 public:
  static absl::StatusOr<Matrix> Allocate(Device& device, MatrixShape shape, Layout layout);

  // Adds the next rows, from device memory: whole strips, unless they are the last. A matrix that
  // packing would not shrink turns into bf16.
  absl::Status Append(Device& device, const Bf16* rows, int count);

  // Once every row is there.
  MatrixView view() const;
  size_t bytes() const;
  size_t patches() const { return patch_count_; }

 private:
  absl::Status AllocatePlain(Device& device);
  absl::Status AppendPacked(Device& device, const Bf16* rows, int count);
  absl::Status JoinPatches(Device& device);
  absl::Status TurnPlain(Device& device);

  MatrixShape shape_;
  Layout layout_ = Layout::kBf16;
  int rows_done_ = 0;
  DeviceArray<Bf16> plain_;
  DeviceArray<uint8_t> tiles_;
  DeviceArray<int16_t> bases_;
  DeviceArray<uint32_t> patch_starts_;
  std::vector<DeviceArray<Patch>> patches_;  // a list for each Append, until joined
  size_t patch_count_ = 0;
};

}  // namespace glyd::cuda
