// The residual stream as products read it.
//
// An RMS norm needs no kernel of its own, since W (x * g / rms(x)) = W (x * g) / rms(x). The kernel
// that writes x also writes x * g and the sum of its squares, and so is told the g of the next
// reader. A reader without a norm has the g of kNone, which is all ones.
#pragma once

#include "graphs/cuda/device_weights.h"
#include "graphs/cuda/workspace.h"

namespace glyd::cuda {

// Its calls follow the order of the launches.
class ResidualStream {
 public:
  ResidualStream(const Step& step, const DeviceWeights& weights, const Workspace& workspace)
      : step_(step), weights_(weights), workspace_(workspace) {}

  // For the kernel that is launched next, and adds to the stream.
  Epilogue Adding(WeightsId next_norm);
  absl::Status Add(Queue& queue, const AddNormed& add, WeightsId next_norm, int tokens);
  // Makes the workspace's `normed` that of this norm, unless it is already.
  absl::Status PrepareFor(Queue& queue, WeightsId norm, int tokens);

 private:
  const Step& step_;
  const DeviceWeights& weights_;
  const Workspace& workspace_;
  WeightsId prepared_ = kNone;
};

}  // namespace glyd::cuda
