// Turns the operations on per-layer embeddings into launches.
#pragma once

#include "graphs/cuda/device_weights.h"
#include "graphs/cuda/pass_plan.h"
#include "graphs/cuda/workspace.h"

namespace glyd::cuda {

absl::Status LaunchLayerInputs(Queue& queue, const MixLayerInputs& mix, const Pass& pass,
                               const Step& step, const DeviceWeights& weights,
                               const Workspace& workspace);
absl::Status LaunchLayerInput(Queue& queue, const GateLayerInput& gate, const Pass& pass,
                              const Step& step, const Workspace& workspace);

}  // namespace glyd::cuda
