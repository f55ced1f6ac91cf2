#include "graphs/cuda/device_weights.h"

#include "absl/cleanup/cleanup.h"
#include "graphs/cuda/slab_reader.h"
#include "kernels/support/os.h"

namespace glyd::cuda {

absl::Status DeviceWeights::Load(Device& device, const Step& step, const WeightSource& source,
                                 const ExecutorOptions& options) {
  const int64_t before = device.used_bytes();
  for (const Weights& vector : step.vectors) {
    GLYD_ASSIGN_OR_RETURN(std::vector<float> values, ReadVector(source, vector));
    values.resize(RoundUp<size_t>(values.size(), kTileColumns));
    GLYD_RETURN_IF_ERROR(device.AllocateCopy<float>(vectors_.emplace_back(), values));
  }
  GLYD_RETURN_IF_ERROR(LoadMatrices(device, step, source, options));
  bytes_ = device.used_bytes() - before;
  return absl::OkStatus();
}

absl::Status DeviceWeights::LoadMatrices(Device& device, const Step& step,
                                         const WeightSource& source,
                                         const ExecutorOptions& options) {
  SlabReader reader(source, CutIntoSlabs(step.matrices));
  GLYD_RETURN_IF_ERROR(reader.Start(options.threads > 0 ? options.threads : UsableProcessors()));
  // A copy may still be reading the reader's memory.
  const absl::Cleanup drain = [&] { cudaStreamSynchronize(device.stream()); };
  GLYD_ASSIGN_OR_RETURN(const Event sent, NewEvent(cudaEventDisableTiming));
  DeviceArray<Bf16> staged;
  GLYD_RETURN_IF_ERROR(device.Allocate(staged, reader.largest_slab()));

  int64_t total = 0;
  for (const Slab& slab : reader.slabs())
    total += static_cast<int64_t>(slab.values() * sizeof(Bf16));
  int64_t done = 0;
  for (const Slab& slab : reader.slabs()) {
    if (slab.first_row == 0) {
      GLYD_ASSIGN_OR_RETURN(Matrix matrix,
                            Matrix::Allocate(device, slab.matrix->shape, options.layout));
      matrices_.push_back(std::move(matrix));
    }
    GLYD_ASSIGN_OR_RETURN(const Bf16* values, reader.Next());
    GLYD_RETURN_IF_ERROR(device.Copy(staged.get(), values, slab.values()));
    GLYD_CUDA(cudaEventRecord(sent.get(), device.stream()));
    GLYD_RETURN_IF_ERROR(matrices_.back().Append(device, staged.get(), slab.rows));
    GLYD_CUDA(cudaEventSynchronize(sent.get()));
    done += static_cast<int64_t>(slab.values() * sizeof(Bf16));
    if (options.progress) GLYD_RETURN_IF_ERROR(options.progress(done, total));
  }
  return absl::OkStatus();
}

}  // namespace glyd::cuda
