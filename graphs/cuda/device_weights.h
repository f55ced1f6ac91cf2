// A step's weights where they are placed, packed on their way to the device.
#pragma once

#include <vector>

#include "graphs/cuda/expert_cache.h"
#include "graphs/cuda/expert_weights.h"
#include "graphs/cuda/offloaded_matrices.h"
#include "graphs/cuda/slab_reader.h"
#include "graphs/placement.h"
#include "kernels/cuda/packing/matrix.h"

namespace glyd::cuda {

class DeviceWeights {
 public:
  explicit DeviceWeights(Device& device) : expert_cache_(device, host_, meter_) {}

  // Neither side ever holds more of the unpacked model than a few slabs.
  absl::Status Load(Device& device, const Step& step, const WeightSource& source,
                    const ExecutorOptions& options);

  // Not for an expert's. A product's matrix is there only after Fetch().
  MatrixView matrix(WeightsId id) const;
  absl::Status Fetch(Queue& queue, WeightsId id) const;
  const ExpertWeights& experts() const { return experts_; }
  // As ExpertLauncher::FetchHook.
  absl::StatusOr<const uint8_t* const*> FetchExperts(Queue& queue, const MixExperts& mix,
                                                     const Routing& routing);
  ExpertCache& expert_cache() { return expert_cache_; }
  FetchMeter& meter() { return meter_; }
  const FetchMeter& meter() const { return meter_; }
  // Padded with zeros to whole tiles; null for kNone.
  const float* vector(WeightsId id) const { return id == kNone ? nullptr : vectors_[id].get(); }

  // Those that describe the weights.
  const ExecutorFacts& facts() const { return facts_; }

 private:
  // Kernels read a table in pinned memory over the bus, so a step still needs nothing from the
  // host's threads.
  struct Held {
    MatrixShape shape;
    Bf16* host_table = nullptr;
    Matrix on_device;
  };

  absl::Status Allocate(Device& device, MatrixShape shape, Layout layout, Placement place);
  absl::Status LoadMatrices(Device& device, const Step& step, const WeightSource& source,
                            const ExecutorOptions& options);
  absl::Status FinishMatrix(Device& device, Layout wanted, Placement place);

  HostBlocks host_;
  FetchMeter meter_;
  std::vector<Placement> places_;
  std::vector<Held> matrices_;  // those of experts and those that are offloaded are empty
  OffloadedMatrices offloaded_;
  ExpertWeights experts_;
  ExpertCache expert_cache_;
  std::vector<DeviceArray<float>> vectors_;
  ExecutorFacts facts_;
};

}  // namespace glyd::cuda
