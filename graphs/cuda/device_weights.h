// A step's weights where they are placed, packed on their way to the device.
#pragma once

#include <vector>

#include "graphs/cuda/expert_weights.h"
#include "graphs/cuda/slab_reader.h"
#include "graphs/placement.h"
#include "kernels/cuda/packing/matrix.h"

namespace glyd::cuda {

class DeviceWeights {
 public:
  // Neither side ever holds more of the unpacked model than a few slabs.
  absl::Status Load(Device& device, const Step& step, const WeightSource& source,
                    const ExecutorOptions& options);

  // Not for an expert's.
  MatrixView matrix(WeightsId id) const;
  const ExpertWeights& experts() const { return experts_; }
  ExpertWeights& experts() { return experts_; }
  // Padded with zeros to whole tiles; null for kNone.
  const float* vector(WeightsId id) const { return id == kNone ? nullptr : vectors_[id].get(); }

  // Those that describe the weights.
  const ExecutorFacts& facts() const { return facts_; }

 private:
  // In one of the two places. Kernels read pinned memory over the bus, so a step still needs
  // nothing from the host's threads.
  struct Held {
    MatrixShape shape;
    PinnedBytes on_host;
    Matrix on_device;
  };

  absl::Status Allocate(Device& device, MatrixShape shape, Layout layout, Placement place);
  absl::Status LoadMatrices(Device& device, const Step& step, const WeightSource& source,
                            const ExecutorOptions& options);

  std::vector<Held> matrices_;  // an expert's are empty
  ExpertWeights experts_;
  std::vector<DeviceArray<float>> vectors_;
  ExecutorFacts facts_;
};

}  // namespace glyd::cuda
