// The NVIDIA driver's functions, looked up at run time, and its errors as statuses.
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
  X(cuDeviceGetAttribute, 2000) \
  X(cuDeviceGetCount, 2000) \
  X(cuDeviceGetName, 2000) \
  X(cuDevicePrimaryCtxGetState, 7000) \
  X(cuDevicePrimaryCtxRetain, 7000) \
  X(cuDeviceTotalMem, 3020) \
  X(cuEventCreate, 2000) \
  X(cuEventDestroy, 4000) \
  X(cuEventElapsedTime, 12080) \
  X(cuEventRecord, 2000) \
  X(cuEventSynchronize, 2000) \
  X(cuFuncGetAttribute, 2020) \
  X(cuFuncSetAttribute, 9000) \
  X(cuGetErrorString, 6000) \
  X(cuGraphAddNode, 12030) \
  X(cuGraphCreate, 10000) \
  X(cuGraphDestroy, 10000) \
  X(cuGraphExecDestroy, 10000) \
  X(cuGraphInstantiateWithFlags, 11040) \
  X(cuGraphLaunch, 10000) \
  X(cuInit, 2000) \
  X(cuKernelGetFunction, 12000) \
  X(cuLaunchKernelEx, 11060) \
  X(cuLibraryGetKernel, 12000) \
  X(cuLibraryLoadData, 12000) \
  X(cuMemAllocFromPoolAsync, 11020) \
  X(cuMemFreeAsync, 11020) \
  X(cuMemFreeHost, 2000) \
  X(cuMemGetInfo, 3020) \
  X(cuMemHostAlloc, 2020) \
  X(cuMemHostGetDevicePointer, 3020) \
  X(cuMemHostRegister, 6050) \
  X(cuMemHostUnregister, 4000) \
  X(cuMemPoolCreate, 11020) \
  X(cuMemPoolDestroy, 11020) \
  X(cuMemPoolGetAttribute, 11020) \
  X(cuMemPoolSetAttribute, 11020) \
  X(cuMemPoolTrimTo, 11020) \
  X(cuMemcpy2DAsync, 3020) \
  X(cuMemcpyAsync, 4000) \
  X(cuMemsetD8Async, 3020) \
  X(cuStreamBeginCapture, 10010) \
  X(cuStreamCreate, 2000) \
  X(cuStreamDestroy, 4000) \
  X(cuStreamEndCapture, 10000) \
  X(cuStreamSynchronize, 2000) \
  X(cuStreamWaitEvent, 3020) \
  X(cuTensorMapEncodeTiled, 12000) \
  X(cuThreadExchangeStreamCaptureMode, 10010)
// clang-format on

struct DriverFunctions {
#define GLYD_DECLARE(name, version) PFN_##name##_v##version name = nullptr;
  GLYD_DRIVER_FUNCTIONS(GLYD_DECLARE)
#undef GLYD_DECLARE

  int version = 0;                // of CUDA, 13000 for 13.0; or 0 where there is no driver
  const char* missing = nullptr;  // the first function that it lacks; then none may be called
  CUresult initialised = CUDA_ERROR_NOT_INITIALIZED;  // what cuInit said
};

// The first call opens the driver. Inside a ScopedDevice that succeeded, no function is missing.
const DriverFunctions& TheDriver();

// kUnavailable names a function that the driver lacks.
absl::Status RequireDriver();

const char* ErrorText(CUresult error);

// kDeviceLost only for an error that ends the context. Otherwise kOutOfMemory for memory,
// kUnavailable for a device or driver that cannot serve, and kBug for the rest.
absl::Status ToStatus(CUresult error, const char* call);

// The status of a call to the driver: GLYD_CUDA_STATUS(cuStreamSynchronize(stream)).
#define GLYD_CUDA_STATUS(call) ::glyd::cuda::ToStatus(::glyd::cuda::TheDriver().call, #call)
#define GLYD_CUDA(call) \
  GLYD_RETURN_IF_ERROR(::glyd::cuda::ToStatus(::glyd::cuda::TheDriver().call, #call))

}  // namespace glyd::cuda
