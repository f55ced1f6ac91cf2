// The CUDA context that a model runs in.
#pragma once

#include "graphs/executor.h"
#include "kernels/cuda/driver/context.h"

namespace glyd::cuda {

// cuBLASLt's launches get into a graph only by a stream capture.
inline bool NeedsCapture(const ExecutorOptions& options) {
  return options.graph && options.asks_for_cublaslt();
}

inline Context ContextFor(const ExecutorOptions& options) {
  return NeedsCapture(options) && AllowsPrivateContext(options.device) ? Context::kPrivate
                                                                       : Context::kPrimary;
}

}  // namespace glyd::cuda
