// A step's experts, packed into blocks on their way to the device.
#pragma once

#include <functional>
#include <map>

#include "graphs/cuda/slab_reader.h"
#include "graphs/placement.h"
#include "kernels/cuda/experts/expert_blocks.h"

namespace glyd::cuda {

ExpertFormat FormatOf(const Step& step, const MixExperts& mix, const ExecutorOptions& options);

// The device memory that loading the experts takes beside their blocks.
size_t ExpertLoadingBytes(const Step& step, const ExecutorOptions& options);

class ExpertWeights {
 public:
  // Is called with each layer once its blocks' last kernel is queued. It may move them elsewhere.
  using LayerHook = std::function<absl::Status(const MixExperts&, ExpertBlocks&)>;
  void OnLayerLoaded(LayerHook hook) { layer_loaded_ = std::move(hook); }

  void Plan(const Step& step, const ExecutorOptions& options);
  bool Has(WeightsId matrix) const;

  // For each slab of a matrix that it has, in order: the slab is copied to Stage()'s place on the
  // device, and then Pack() is called.
  absl::StatusOr<Bf16*> Stage(Device& device, WeightsId matrix, const Slab& slab);
  absl::Status Pack(Device& device, WeightsId matrix);

  const ExpertBlocks& blocks(const MixExperts& mix) const {
    return layers_.at(mix.first_matrix).blocks;
  }
  void AddFacts(Layout wanted, ExecutorFacts& facts) const;

 private:
  struct Layer {
    MixExperts mix;
    ExpertBlocks blocks;
  };

  Layer& LayerOf(WeightsId matrix) { return std::prev(layers_.upper_bound(matrix))->second; }

  std::map<WeightsId, Layer> layers_;  // by their first matrix
  LayerHook layer_loaded_;
  DeviceArray<Bf16> staged_;  // a batch of experts
  size_t staged_values_ = 0;
};

}  // namespace glyd::cuda
