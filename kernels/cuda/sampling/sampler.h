// The end of a step: draws each row's token, tells the host, and moves the row on by one position.
#pragma once

#include "kernels/cuda/driver/queue.h"
#include "kernels/cuda/sampling/sampler_kernels.h"

namespace glyd::cuda {

absl::Status Sample(Queue& queue, const SamplerArgs& args);

}  // namespace glyd::cuda
