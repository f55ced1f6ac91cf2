#include "kernels/cuda/driver/context.h"

#include <map>
#include <mutex>

namespace glyd::cuda {
namespace {

absl::StatusOr<CUcontext> NewContext(const DriverFunctions& driver, int index) {
  CUdevice device = 0;
  GLYD_CUDA(driver.cuDeviceGet(&device, index));
  CUcontext context = nullptr;
  GLYD_CUDA(driver.cuCtxCreate(&context, nullptr, 0, device));
  GLYD_CUDA(driver.cuCtxPopCurrent(nullptr));
  return context;
}

absl::StatusOr<CUcontext> PrivateContext(const DriverFunctions& driver, int index) {
  struct Contexts {
    std::mutex mutex;
    std::map<int, CUcontext> by_device;
  };
  static Contexts& contexts = *new Contexts;
  const std::lock_guard lock(contexts.mutex);
  CUcontext& context = contexts.by_device[index];
  if (context == nullptr) {
    GLYD_ASSIGN_OR_RETURN(context, NewContext(driver, index));
  }
  return context;
}

absl::StatusOr<bool> HasPrimaryContext(const DriverFunctions& driver, int index) {
  CUdevice device = 0;
  GLYD_CUDA(driver.cuDeviceGet(&device, index));
  unsigned flags = 0;
  int active = 0;
  GLYD_CUDA(driver.cuDevicePrimaryCtxGetState(device, &flags, &active));
  return active != 0;
}

}  // namespace

bool AllowsPrivateContext(int device) {
  int mode = cudaComputeModeProhibited;
  cudaDeviceGetAttribute(&mode, cudaDevAttrComputeMode, device);
  return mode == cudaComputeModeDefault;
}

ScopedDevice::ScopedDevice(int device, Context context) : status_(Enter(device, context)) {}

absl::Status ScopedDevice::Enter(int device, Context context) {
  GLYD_ASSIGN_OR_RETURN(const DriverFunctions* driver, OpenDriver());
  GLYD_CUDA(driver->cuCtxGetCurrent(&previous_));
  GLYD_CUDA(driver->cuThreadExchangeStreamCaptureMode(&other_mode_));
  driver_ = driver;
  CUcontext chosen = nullptr;
  if (context == Context::kPrivate) {
    GLYD_ASSIGN_OR_RETURN(chosen, PrivateContext(*driver_, device));
  } else if (context == Context::kPassing) {
    GLYD_ASSIGN_OR_RETURN(const bool has_primary, HasPrimaryContext(*driver_, device));
    if (!has_primary) {
      GLYD_ASSIGN_OR_RETURN(chosen = passing_, NewContext(*driver_, device));
    }
  }
  if (chosen != nullptr) {
    GLYD_CUDA(driver_->cuCtxSetCurrent(chosen));
  } else {
    GLYD_CUDA(cudaSetDevice(device));
  }
  return absl::OkStatus();
}

// cudaSetDevice would create a context on a device that the thread may never have used.
ScopedDevice::~ScopedDevice() {
  if (driver_ == nullptr) return;
  driver_->cuCtxSetCurrent(previous_);
  if (passing_ != nullptr) driver_->cuCtxDestroy(passing_);
  driver_->cuThreadExchangeStreamCaptureMode(&other_mode_);
}

absl::StatusOr<uint64_t> CurrentContextId() {
  GLYD_ASSIGN_OR_RETURN(const DriverFunctions* driver, OpenDriver());
  unsigned long long id = 0;
  GLYD_CUDA(driver->cuCtxGetId(nullptr, &id));
  return id;
}

}  // namespace glyd::cuda
