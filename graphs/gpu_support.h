// Which models the GPU's kernels can run. It needs no CUDA.
#pragma once

#include "graphs/model_spec.h"
#include "kernels/base/status.h"

namespace glyd {

// kUnsupported, with the name of something in the model that only the CPU computes.
absl::Status CheckGpuSupport(const ModelSpec& spec);

}  // namespace glyd
