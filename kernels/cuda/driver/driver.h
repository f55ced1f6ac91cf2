// The functions of the driver that the CUDA runtime has no call for. Glyd does not link the driver.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include "kernels/base/status.h"

namespace glyd::cuda {

// Each is asked for by the CUDA version that gave it its signature. A driver refuses the version of
// a toolkit that is newer than itself, although it runs what that toolkit builds.
// clang-format off
#define GLYD_DRIVER_FUNCTIONS(X) \
  X(cuCtxCreate, 12050) \
  X(cuCtxDestroy, 4000) \
  X(cuCtxGetCurrent, 4000) \
  X(cuCtxGetId, 12000) \
  X(cuCtxPopCurrent, 4000) \
  X(cuCtxSetCurrent, 4000) \
  X(cuDeviceGet, 2000) \
  X(cuDevicePrimaryCtxGetState, 7000) \
  X(cuTensorMapEncodeTiled, 12000) \
  X(cuThreadExchangeStreamCaptureMode, 10010)
// clang-format on

struct DriverFunctions {
#define GLYD_DECLARE(name, version) PFN_##name##_v##version name;
  GLYD_DRIVER_FUNCTIONS(GLYD_DECLARE)
#undef GLYD_DECLARE
};

// kUnavailable names a function that the driver lacks.
absl::StatusOr<const DriverFunctions*> OpenDriver();

}  // namespace glyd::cuda
