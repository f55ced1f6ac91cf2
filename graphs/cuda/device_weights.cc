#include "graphs/cuda/device_weights.h"

#include <algorithm>
#include <utility>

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
  if (held.host_table != nullptr) return {Layout::kBf16, held.shape, held.host_table};
  return offloaded_.Has(id) ? offloaded_.view(id) : held.on_device.view();
}

absl::Status DeviceWeights::Fetch(Queue& queue, WeightsId id) const {
  return offloaded_.Has(id) ? offloaded_.Fetch(queue, id, meter_.counts()) : absl::OkStatus();
}

absl::StatusOr<const uint8_t* const*> DeviceWeights::FetchExperts(Queue& queue,
                                                                  const MixExperts& mix,
                                                                  const Routing& routing) {
  if (!expert_cache_.Has(mix)) return experts_.blocks(mix).table();
  return expert_cache_.Fetch(queue, mix, routing);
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
  places_ = PlaceMatrices(step, options);
  experts_.OnLayerLoaded([this](const MixExperts& mix, ExpertBlocks& blocks) -> absl::Status {
    if (places_[mix.first_matrix] != Placement::kHostExpert) return absl::OkStatus();
    GLYD_RETURN_IF_ERROR(expert_cache_.AddLayer(mix, blocks.blocks()));
    blocks.FreeBlocks();
    return absl::OkStatus();
  });
  GLYD_RETURN_IF_ERROR(LoadMatrices(device, step, source, options));
  GLYD_RETURN_IF_ERROR(offloaded_.AllocateBuffer(device));
  GLYD_RETURN_IF_ERROR(expert_cache_.Allocate(options.expert_cache_bytes.value_or(0)));
  if (options.offloaded_matrices > 0 || !step.All<MixExperts>().empty()) {
    GLYD_RETURN_IF_ERROR(meter_.Allocate(device));
  }
  facts_.weight_bytes = device.used_bytes() - before;
  experts_.AddFacts(options.layout, facts_);
  facts_.host_weight_bytes = host_.bytes();
  facts_.expert_cache_bytes = static_cast<int64_t>(expert_cache_.bytes());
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
  GLYD_ASSIGN_OR_RETURN(void* const memory, host_.Allocate(shape.bf16_bytes()));
  held.host_table = static_cast<Bf16*>(memory);
  return absl::OkStatus();
}

// For the one that was allocated last, once all its rows are on the device.
absl::Status DeviceWeights::FinishMatrix(Device& device, Layout wanted, Placement place) {
  Matrix& matrix = matrices_.back().on_device;
  facts_.patches += static_cast<int64_t>(matrix.patches());
  facts_.plain_matrices += matrix.view().layout != wanted;
  if (place != Placement::kHostMatrix) return absl::OkStatus();
  const auto id = static_cast<WeightsId>(matrices_.size()) - 1;
  return offloaded_.Add(device, id, std::exchange(matrix, {}), host_);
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
    const auto id = static_cast<WeightsId>(slab.matrix - step.matrices.data());
    if (slab.first_row == 0) {
      GLYD_RETURN_IF_ERROR(Allocate(device, slab.matrix->shape, options.layout, places_[id]));
    }
    Held& held = matrices_.back();
    if (experts_.Has(id)) {
      GLYD_ASSIGN_OR_RETURN(Bf16* const place, experts_.Stage(device, id, slab));
      GLYD_RETURN_IF_ERROR(device.Copy(place, values, slab.values()));
      GLYD_RETURN_IF_ERROR(device.Record(sent));
      GLYD_RETURN_IF_ERROR(experts_.Pack(device, id));
      GLYD_RETURN_IF_ERROR(Await(sent));
    } else if (held.host_table != nullptr) {
      StorePadded(slab, values, held.host_table);
    } else {
      GLYD_RETURN_IF_ERROR(device.Copy(staged.get(), values, slab.values()));
      GLYD_RETURN_IF_ERROR(device.Record(sent));
      GLYD_RETURN_IF_ERROR(held.on_device.Append(device, staged.get(), slab.rows));
      GLYD_RETURN_IF_ERROR(Await(sent));
      if (slab.first_row + slab.rows == held.shape.rows) {
        GLYD_RETURN_IF_ERROR(FinishMatrix(device, options.layout, places_[id]));
      }
    }
    done += static_cast<int64_t>(slab.values() * sizeof(Bf16));
    if (options.progress) GLYD_RETURN_IF_ERROR(options.progress(done, total));
  }
  return absl::OkStatus();
}

}  // namespace glyd::cuda
