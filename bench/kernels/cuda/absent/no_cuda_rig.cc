#include "bench/kernels/rig.h"
#include "tools/client/handles.h"

namespace glyd::bench {

std::unique_ptr<Rig> OpenCudaRig(int, int) {
  throw cli::Failure(GLYD_ERROR_UNAVAILABLE, "this build has no CUDA back end");
}

}  // namespace glyd::bench
