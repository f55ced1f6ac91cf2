// Launches the kernels that work on each token's own values, between products.
#pragma once

#include "kernels/cuda/driver/queue.h"
#include "kernels/cuda/pointwise/pointwise_kernels.h"

namespace glyd::cuda {

absl::Status Launch(Queue& queue, const AddNormedArgs& args);
absl::Status Launch(Queue& queue, const SoftCapArgs& args);
absl::Status Launch(Queue& queue, const MixLayerInputsArgs& args);
absl::Status Launch(Queue& queue, const GateLayerInputArgs& args);

}  // namespace glyd::cuda
