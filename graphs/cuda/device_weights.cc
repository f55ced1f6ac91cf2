#include "graphs/cuda/device_weights.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"

namespace glyd::cuda {
namespace {

void StorePadded(const Slab& slab, const Bf16* values, Bf16* matrix) {
  const size_t columns = slab.matrix->shape.columns;
  const size_t stride = slab.matrix->shape.padded_columns();
  Bf16* out = matrix + slab.first_row * stride;
  for (int row = 0; row < slab.rows; ++row, values += columns, out += stride) {
    std::fill(std::copy_n(values, columns, out), out + stride, Bf16{0});
  }
}

}  // namespace

MatrixView DeviceWeights::matrix(WeightsId id) const {
  const Held& held = matrices_[id];
  if (!held.on_host) return held.on_device.view();
  return {Layout::kBf16, held.shape, static_cast<const Bf16*>(held.on_host.get())};
}

absl::Status DeviceWeights::Load(Device& device, const Step& step, const WeightSource& source,
                                 const ExecutorOptions& options) {
  const int64_t before = device.used_bytes();
  for (const Weights& vector : step.vectors) {
    GLYD_ASSIGN_OR_RETURN(std::vector<float> values, ReadVector(source, vector));
    values.resize(RoundUp<size_t>(values.size(), kTileColumns));
    GLYD_RETURN_IF_ERROR(device.AllocateCopy<float>(vectors_.emplace_back(), values));
  }
  experts_.Plan(step, options);
  GLYD_RETURN_IF_ERROR(LoadMatrices(device, step, source, options));
  facts_.weight_bytes = device.used_bytes() - before;
  experts_.AddFacts(options.layout, facts_);
  for (WeightsId id = 0; id < std::ssize(matrices_); ++id) {
    const Held& held = matrices_[id];
    if (held.on_host || experts_.Has(id)) continue;
    facts_.patches += static_cast<int64_t>(held.on_device.patches());
    facts_.plain_matrices += held.on_device.view().layout != options.layout;
  }
  return absl::OkStatus();
}

absl::Status DeviceWeights::Allocate(Device& device, MatrixShape shape, Layout layout,
                                     Placement place) {
  Held& held = matrices_.emplace_back(Held{shape});
  if (experts_.Has(static_cast<WeightsId>(matrices_.size()) - 1)) return absl::OkStatus();
  if (place != Placement::kHostTable) {
    GLYD_ASSIGN_OR_RETURN(held.on_device, Matrix::Allocate(device, shape, layout));
    return absl::OkStatus();
  }
  absl::StatusOr<PinnedBytes> pinned = NewPinnedBytes(shape.bf16_bytes());
  GLYD_RETURN_IF_ERROR(WithContext(pinned.status(), "pinning host memory for an embedding table"));
  held.on_host = *std::move(pinned);
  facts_.host_weight_bytes += static_cast<int64_t>(shape.bf16_bytes());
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

  const std::vector<Placement> places = PlaceMatrices(step, options);
  int64_t total = 0;
  for (const Slab& slab : reader.slabs())
    total += static_cast<int64_t>(slab.values() * sizeof(Bf16));
  int64_t done = 0;
  for (const Slab& slab : reader.slabs()) {
    GLYD_ASSIGN_OR_RETURN(const Bf16* values, reader.Next());
    const auto id = static_cast<WeightsId>(slab.matrix - step.matrices.data());
    if (slab.first_row == 0) {
      GLYD_RETURN_IF_ERROR(Allocate(device, slab.matrix->shape, options.layout, places[id]));
    }
    Held& held = matrices_.back();
    if (experts_.Has(id)) {
      GLYD_ASSIGN_OR_RETURN(Bf16* const place, experts_.Stage(device, id, slab));
      GLYD_RETURN_IF_ERROR(device.Copy(place, values, slab.values()));
      GLYD_RETURN_IF_ERROR(device.Record(sent));
      GLYD_RETURN_IF_ERROR(experts_.Pack(device, id));
      GLYD_RETURN_IF_ERROR(Await(sent));
    } else if (held.on_host) {
      StorePadded(slab, values, static_cast<Bf16*>(held.on_host.get()));
    } else {
      GLYD_RETURN_IF_ERROR(device.Copy(staged.get(), values, slab.values()));
      GLYD_RETURN_IF_ERROR(device.Record(sent));
      GLYD_RETURN_IF_ERROR(held.on_device.Append(device, staged.get(), slab.rows));
      GLYD_RETURN_IF_ERROR(Await(sent));
    }
    done += static_cast<int64_t>(slab.values() * sizeof(Bf16));
    if (options.progress) GLYD_RETURN_IF_ERROR(options.progress(done, total));
  }
  return absl::OkStatus();
}

}  // namespace glyd::cuda
