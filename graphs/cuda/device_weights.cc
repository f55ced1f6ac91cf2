#include "graphs/cuda/device_weights.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"

namespace glyd::cuda {

size_t DeviceWeights::HostBytes(const Step& step, const ExecutorOptions& options) {
  const bool tied = step.head.matrix == 0;
  return options.host_embedding && !tied ? step.matrices[0].shape.bf16_bytes() : 0;
}

MatrixView DeviceWeights::matrix(WeightsId id) const {
  if (!host_table_) return matrices_[id].view();
  if (id > 0) return matrices_[id - 1].view();
  return {.layout = Layout::kBf16,
          .shape = table_shape_,
          .plain = static_cast<const Bf16*>(host_table_.get())};
}

absl::Status DeviceWeights::Load(Device& device, const Step& step, const WeightSource& source,
                                 const ExecutorOptions& options) {
  const int64_t before = device.used_bytes();
  for (const Weights& vector : step.vectors) {
    GLYD_ASSIGN_OR_RETURN(std::vector<float> values, ReadVector(source, vector));
    values.resize(RoundUp<size_t>(values.size(), kTileColumns));
    GLYD_RETURN_IF_ERROR(device.AllocateCopy<float>(vectors_.emplace_back(), values));
  }
  table_shape_ = step.matrices[0].shape;
  host_bytes_ = static_cast<int64_t>(HostBytes(step, options));
  if (host_bytes_ > 0) {
    absl::StatusOr<PinnedBytes> table = NewPinnedBytes(host_bytes_);
    GLYD_RETURN_IF_ERROR(WithContext(table.status(), "pinning host memory for the embedding"));
    host_table_ = *std::move(table);
  }
  GLYD_RETURN_IF_ERROR(LoadMatrices(device, step, source, options));
  bytes_ = device.used_bytes() - before;
  return absl::OkStatus();
}

absl::Status DeviceWeights::LoadMatrices(Device& device, const Step& step,
                                         const WeightSource& source,
                                         const ExecutorOptions& options) {
  SlabReader reader(source, CutIntoSlabs(step.matrices));
  GLYD_RETURN_IF_ERROR(reader.Start(options.threads));
  // A copy may still be reading the reader's memory.
  const absl::Cleanup drain = [&] { device.Drain(); };
  GLYD_ASSIGN_OR_RETURN(const Event sent, NewEvent(EventKind::kSpinning));
  DeviceArray<Bf16> staged;
  GLYD_RETURN_IF_ERROR(device.Allocate(staged, reader.largest_slab()));

  int64_t total = 0;
  for (const Slab& slab : reader.slabs())
    total += static_cast<int64_t>(slab.values() * sizeof(Bf16));
  int64_t done = 0;
  for (const Slab& slab : reader.slabs()) {
    GLYD_ASSIGN_OR_RETURN(const Bf16* values, reader.Next());
    if (host_table_ && slab.matrix == step.matrices.data()) {
      StoreInHostTable(slab, values);
    } else {
      if (slab.first_row == 0) {
        GLYD_ASSIGN_OR_RETURN(Matrix matrix,
                              Matrix::Allocate(device, slab.matrix->shape, options.layout));
        matrices_.push_back(std::move(matrix));
      }
      GLYD_RETURN_IF_ERROR(device.Copy(staged.get(), values, slab.values()));
      GLYD_RETURN_IF_ERROR(device.Record(sent));
      GLYD_RETURN_IF_ERROR(matrices_.back().Append(device, staged.get(), slab.rows));
      GLYD_RETURN_IF_ERROR(Await(sent));
    }
    done += static_cast<int64_t>(slab.values() * sizeof(Bf16));
    if (options.progress) GLYD_RETURN_IF_ERROR(options.progress(done, total));
  }
  return absl::OkStatus();
}

void DeviceWeights::StoreInHostTable(const Slab& slab, const Bf16* values) {
  const size_t columns = table_shape_.columns;
  const size_t stride = table_shape_.padded_columns();
  Bf16* out = static_cast<Bf16*>(host_table_.get()) + slab.first_row * stride;
  for (int row = 0; row < slab.rows; ++row, values += columns, out += stride) {
    std::fill(std::copy_n(values, columns, out), out + stride, Bf16{0});
  }
}

}  // namespace glyd::cuda
