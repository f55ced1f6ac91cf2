// Turns a Recur into launches.
#pragma once

#include "graphs/cuda/device_weights.h"
#include "graphs/cuda/pass_plan.h"
#include "graphs/cuda/workspace.h"

namespace glyd::cuda {

// The pass is the one that RecurrentStates has last begun, so it cannot be a narrowed one.
absl::Status LaunchRecurrence(Queue& queue, const Recur& recur, const Pass& pass, const Step& step,
                              const DeviceWeights& weights, const Workspace& workspace);

}  // namespace glyd::cuda
