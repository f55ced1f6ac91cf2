// Turns an Attend into launches.
#pragma once

#include "graphs/cuda/device_weights.h"
#include "graphs/cuda/pass_plan.h"
#include "graphs/cuda/workspace.h"

namespace glyd::cuda {

class AttentionLauncher {
 public:
  AttentionLauncher(const Step& step, const DeviceWeights& weights, const Workspace& workspace)
      : step_(step), weights_(weights), workspace_(workspace) {}

  absl::Status Launch(Queue& queue, const Attend& attend, const Pass& pass) const;
  // Only adds the tokens' keys and values to the cache, which Launch() also does.
  absl::Status Store(Queue& queue, const Attend& attend, const Pass& pass) const;

 private:
  // For the pass's tokens from `first` up to `end`.
  AttentionArgs ArgsOf(const Attend& attend, const Pass& pass, int first, int end) const;

  const Step& step_;
  const DeviceWeights& weights_;
  const Workspace& workspace_;
};

}  // namespace glyd::cuda
