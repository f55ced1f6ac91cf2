#include "graphs/cuda/offloaded_matrices.h"

#include <algorithm>

#include "kernels/cuda/offload/fetch.h"

namespace glyd::cuda {
namespace {

// Calls visit(pointer, count) for each of the view's arrays, in a fixed order.
void ForEachArray(MatrixView& view, size_t patches, auto visit) {
  const MatrixShape& shape = view.shape;
  if (view.layout == Layout::kBf16) return visit(view.plain, shape.bf16_bytes() / sizeof(Bf16));
  visit(view.packed.tiles, shape.tiles() * TileBytes(view.layout));
  visit(view.packed.bases, shape.padded_rows());
  visit(view.packed.patch_starts, PatchStartCount(shape));
  if (view.packed.patches != nullptr) visit(view.packed.patches, patches);
}

}  // namespace

absl::Status OffloadedMatrices::Add(Device& device, WeightsId id, const Matrix& matrix,
                                    HostBlocks& host) {
  MatrixView view = matrix.view();
  std::vector<absl::Span<const uint8_t>> arrays;
  ForEachArray(view, matrix.patches(), [&]<class T>(const T* array, size_t count) {
    arrays.emplace_back(reinterpret_cast<const uint8_t*>(array), count * sizeof(T));
  });
  GLYD_ASSIGN_OR_RETURN(const std::vector<HostBlock> parts, host.Add(device, arrays));
  HostBlock whole{parts[0].data};
  auto part = parts.begin();
  ForEachArray(view, 0, [&]<class T>(const T*& array, size_t) {
    array = reinterpret_cast<const T*>(part->data);
    whole.bytes += part++->bytes;
  });
  matrices_.emplace(id, Offloaded{view, whole});
  return absl::OkStatus();
}

absl::Status OffloadedMatrices::AllocateBuffer(Device& device) {
  size_t largest = 0;
  for (const auto& [id, matrix] : matrices_) largest = std::max(largest, matrix.block.bytes);
  GLYD_RETURN_IF_ERROR(device.Allocate(buffer_, largest));
  GLYD_RETURN_IF_ERROR(device.Allocate(transfers_, 2 * matrices_.size()));
  std::vector<Transfer> lists;
  for (auto& [id, matrix] : matrices_) {
    const HostBlock& block = matrix.block;
    matrix.transfers = transfers_.get() + lists.size();
    lists.insert(lists.end(), {Transfer{block, buffer_.get()}, Transfer{}});
    ForEachArray(matrix.view, 0, [&]<class T>(const T*& array, size_t) {
      const ptrdiff_t offset = reinterpret_cast<const uint8_t*>(array) - block.data;
      array = reinterpret_cast<const T*>(buffer_.get() + offset);
    });
  }
  return device.Copy(transfers_.get(), lists.data(), lists.size());
}

absl::Status OffloadedMatrices::Fetch(Queue& queue, WeightsId id, FetchCounts* counts) const {
  GLYD_RETURN_IF_ERROR(cuda::Fetch(queue, {matrices_.at(id).transfers, counts}));
  queue.Barrier();
  return absl::OkStatus();
}

}  // namespace glyd::cuda
