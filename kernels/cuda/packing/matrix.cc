#include "kernels/cuda/packing/matrix.h"

namespace glyd::cuda {

template <Layout>
void ChooseBases(PackArgs);
template <Layout>
void WriteTiles(PackArgs);
void SumCounts(PackArgs);
template <Layout>
void WritePatches(PackArgs);
template <Layout>
void UnpackStrips(UnpackArgs);

absl::Status Unpack(Queue& queue, const MatrixView& matrix, int first_strip, int strips,
                    Bf16* out) {
  return WithPackedLayout(matrix.layout, [&]<Layout kLayout> {
    return queue.Launch(UnpackStrips<kLayout>, {dim3(strips), kStripThreads},
                        UnpackArgs{matrix, first_strip, out});
  });
}

absl::Status PackTiles(Device& device, const PackArgs& args) {
  const LaunchShape strips{dim3(args.shape.strips(), args.batch.count), kStripThreads};
  return WithPackedLayout(args.layout, [&]<Layout kLayout> {
    Queue queue(device);
    GLYD_RETURN_IF_ERROR(queue.Launch(ChooseBases<kLayout>, strips, args));
    GLYD_RETURN_IF_ERROR(queue.Launch(WriteTiles<kLayout>, strips, args));
    return queue.Launch(SumCounts, {dim3(1, args.batch.count), kStripThreads}, args);
  });
}

absl::StatusOr<std::vector<uint32_t>> ReadPatchCounts(Device& device, const PackArgs& args) {
  std::vector<uint32_t> counts(args.batch.count);
  const size_t stride = counts.size() > 1 ? args.batch.bytes_apart / sizeof(uint32_t) : 1;
  const uint32_t* last = args.patch_starts + PatchStartCount(args.shape) - 1;
  GLYD_RETURN_IF_ERROR(device.CopyRows(counts.data(), 1, last, stride, 1, counts.size()));
  GLYD_CUDA(cuStreamSynchronize(device.stream()));
  return counts;
}

absl::Status PackPatches(Device& device, const PackArgs& args) {
  const LaunchShape strips{dim3(args.shape.strips(), args.batch.count), kStripThreads};
  return WithPackedLayout(args.layout, [&]<Layout kLayout> {
    return Queue(device).Launch(WritePatches<kLayout>, strips, args);
  });
}

absl::StatusOr<Matrix> Matrix::Allocate(Device& device, MatrixShape shape, Layout layout) {
  Matrix matrix;
  matrix.shape_ = shape;
  if (!WorthPacking(shape, layout, 0)) {
    GLYD_RETURN_IF_ERROR(matrix.AllocatePlain(device));
    return matrix;
  }
  matrix.layout_ = layout;
  GLYD_RETURN_IF_ERROR(device.Allocate(matrix.tiles_, shape.tiles() * TileBytes(layout)));
  GLYD_RETURN_IF_ERROR(device.Allocate(matrix.bases_, shape.padded_rows()));
  GLYD_RETURN_IF_ERROR(device.AllocateZeros(matrix.patch_starts_, PatchStartCount(shape)));
  return matrix;
}

absl::Status Matrix::Append(Device& device, const Bf16* rows, int count) {
  if (plain_) {
    const size_t stride = shape_.padded_columns();
    GLYD_RETURN_IF_ERROR(device.CopyRows(plain_.get() + rows_done_ * stride, stride, rows,
                                         shape_.columns, shape_.columns, count));
    rows_done_ += count;
    return absl::OkStatus();
  }
  GLYD_RETURN_IF_ERROR(AppendPacked(device, rows, count));
  rows_done_ += count;
  if (!WorthPacking(shape_, layout_, patch_count_)) return TurnPlain(device);
  return rows_done_ == shape_.rows ? JoinPatches(device) : absl::OkStatus();
}

MatrixView Matrix::view() const {
  return {layout_,
          shape_,
          plain_.get(),
          {tiles_.get(), bases_.get(), patch_starts_.get(),
           patches_.empty() ? nullptr : patches_[0].get()}};
}

size_t Matrix::bytes() const { return StoredBytes(shape_, layout_, patch_count_); }

absl::Status Matrix::AllocatePlain(Device& device) {
  return device.AllocateZeros(plain_, shape_.bf16_bytes() / sizeof(Bf16));
}

absl::Status Matrix::AppendPacked(Device& device, const Bf16* rows, int count) {
  const MatrixShape done{rows_done_, shape_.columns};
  PackArgs args{.layout = layout_,
                .rows = rows,
                .shape = {count, shape_.columns},
                .tiles = tiles_.get() + done.tiles() * TileBytes(layout_),
                .bases = bases_.get() + rows_done_,
                .patch_starts = patch_starts_.get() + PatchStartCount(done) - 1,
                .first_patch = static_cast<uint32_t>(patch_count_)};
  GLYD_RETURN_IF_ERROR(PackTiles(device, args));
  GLYD_ASSIGN_OR_RETURN(const std::vector<uint32_t> counts, ReadPatchCounts(device, args));
  const uint32_t total = counts[0];
  if (total == patch_count_) return absl::OkStatus();

  GLYD_RETURN_IF_ERROR(device.Allocate(patches_.emplace_back(), total - patch_count_));
  patch_count_ = total;
  args.patches = patches_.back().get();
  return PackPatches(device, args);
}

absl::Status Matrix::JoinPatches(Device& device) {
  if (patches_.size() < 2) return absl::OkStatus();
  DeviceArray<Patch> joined;
  GLYD_RETURN_IF_ERROR(device.Allocate(joined, patch_count_));
  Patch* end = joined.get();
  for (const auto& list : patches_) {
    const size_t count = list.get_deleter().bytes / sizeof(Patch);
    GLYD_RETURN_IF_ERROR(device.Copy(end, list.get(), count));
    end += count;
  }
  patches_.clear();
  patches_.push_back(std::move(joined));
  return absl::OkStatus();
}

absl::Status Matrix::TurnPlain(Device& device) {
  GLYD_RETURN_IF_ERROR(JoinPatches(device));
  const MatrixView packed = view();
  GLYD_RETURN_IF_ERROR(AllocatePlain(device));
  Queue queue(device);
  GLYD_RETURN_IF_ERROR(Unpack(queue, packed, 0, CeilDiv(rows_done_, kTileRows), plain_.get()));
  layout_ = Layout::kBf16;
  tiles_.reset();
  bases_.reset();
  patch_starts_.reset();
  patches_.clear();
  patch_count_ = 0;
  return absl::OkStatus();
}

}  // namespace glyd::cuda
