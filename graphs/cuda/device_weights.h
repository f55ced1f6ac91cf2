// A step's weights on the device, packed on their way in.
#pragma once

#include <vector>

#include "graphs/cuda/slab_reader.h"
#include "graphs/executor.h"
#include "graphs/step.h"
#include "kernels/cuda/packing/matrix.h"

namespace glyd::cuda {

class DeviceWeights {
 public:
  // What the options have it keep in host memory: an untied embedding table, or nothing.
  static size_t HostBytes(const Step& step, const ExecutorOptions& options);

  // Neither side ever holds more of the unpacked model than a few slabs.
  absl::Status Load(Device& device, const Step& step, const WeightSource& source,
                    const ExecutorOptions& options);

  // Those on the device.
  const std::vector<Matrix>& matrices() const { return matrices_; }
  MatrixView matrix(WeightsId id) const;
  // Padded with zeros to whole tiles; null for kNone.
  const float* vector(WeightsId id) const { return id == kNone ? nullptr : vectors_[id].get(); }
  int64_t bytes() const { return bytes_; }
  int64_t host_bytes() const { return host_bytes_; }

 private:
  absl::Status LoadMatrices(Device& device, const Step& step, const WeightSource& source,
                            const ExecutorOptions& options);
  void StoreInHostTable(const Slab& slab, const Bf16* values);

  // Kernels read its rows over the bus, so a step still needs nothing from the host's threads.
  PinnedBytes host_table_;
  MatrixShape table_shape_;
  std::vector<Matrix> matrices_;
  std::vector<DeviceArray<float>> vectors_;
  int64_t bytes_ = 0;
  int64_t host_bytes_ = 0;
};

}  // namespace glyd::cuda
