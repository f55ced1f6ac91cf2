// A step's weights on the device, packed on their way in.
#pragma once

#include <vector>

#include "graphs/executor.h"
#include "graphs/step.h"
#include "kernels/cuda/matrix.h"

namespace glyd::cuda {

class DeviceWeights {
 public:
  // Neither side ever holds more of the unpacked model than a few slabs.
  absl::Status Load(Device& device, const Step& step, const WeightSource& source,
                    const ExecutorOptions& options);

  const std::vector<Matrix>& matrices() const { return matrices_; }
  MatrixView matrix(WeightsId id) const { return matrices_[id].view(); }
  // Padded with zeros to whole tiles; null for kNone.
  const float* vector(WeightsId id) const { return id == kNone ? nullptr : vectors_[id].get(); }
  int64_t bytes() const { return bytes_; }

 private:
  absl::Status LoadMatrices(Device& device, const Step& step, const WeightSource& source,
                            const ExecutorOptions& options);

  std::vector<Matrix> matrices_;
  std::vector<DeviceArray<float>> vectors_;
  int64_t bytes_ = 0;
};

}  // namespace glyd::cuda
