#include "kernels/cuda/driver/context.h"

#include <map>
#include <mutex>

namespace glyd::cuda {
namespace {

absl::StatusOr<CUcontext> NewContext(CUdevice device) {
  CUcontext context = nullptr;
  GLYD_CUDA(cuCtxCreate(&context, nullptr, 0, device));
  GLYD_CUDA(cuCtxPopCurrent(nullptr));
  return context;
}

// The primary context or the private one. Neither is ever released.
absl::StatusOr<CUcontext> LastingContext(CUdevice device, bool primary, bool primary_is_active) {
  // Making a context is slow, and must not hold up the models that run in other ones.
  struct Held {
    std::mutex mutex;
    CUcontext context = nullptr;
  };
  static std::mutex finding;
  static auto& all = *new std::map<std::pair<CUdevice, bool>, Held>;
  std::unique_lock lock(finding);
  auto& [making, context] = all[{device, primary}];
  lock.unlock();
  lock = std::unique_lock(making);
  // After the host's cudaDeviceReset, retaining the primary context starts it again.
  if (primary && (context == nullptr || !primary_is_active)) {
    GLYD_CUDA(cuDevicePrimaryCtxRetain(&context, device));
  } else if (context == nullptr) {
    GLYD_ASSIGN_OR_RETURN(context, NewContext(device));
  }
  return context;
}

}  // namespace

absl::StatusOr<int> DeviceAttribute(int index, CUdevice_attribute attribute) {
  GLYD_RETURN_IF_ERROR(RequireDriver());
  CUdevice device = 0;
  int value = 0;
  GLYD_CUDA(cuDeviceGet(&device, index));
  GLYD_CUDA(cuDeviceGetAttribute(&value, attribute, device));
  return value;
}

bool AllowsPrivateContext(int index) {
  const absl::StatusOr<int> mode = DeviceAttribute(index, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE);
  return mode.ok() && *mode == CU_COMPUTEMODE_DEFAULT;
}

// It delegates so that the destructor runs if Enter throws.
ScopedDevice::ScopedDevice(int index, Context context) : ScopedDevice() {
  status_ = Enter(index, context);
}

absl::Status ScopedDevice::Enter(int index, Context context) {
  GLYD_RETURN_IF_ERROR(RequireDriver());
  GLYD_CUDA(cuCtxGetCurrent(&previous_));
  GLYD_CUDA(cuThreadExchangeStreamCaptureMode(&other_mode_));
  entered_ = true;
  CUdevice device = 0;
  unsigned flags = 0;
  int active = 0;
  GLYD_CUDA(cuDeviceGet(&device, index));
  GLYD_CUDA(cuDevicePrimaryCtxGetState(device, &flags, &active));
  CUcontext chosen = nullptr;
  if (context == Context::kPassing && active == 0) {
    GLYD_ASSIGN_OR_RETURN(chosen = passing_, NewContext(device));
  } else {
    GLYD_ASSIGN_OR_RETURN(chosen,
                          LastingContext(device, context != Context::kPrivate, active != 0));
  }
  return GLYD_CUDA_STATUS(cuCtxSetCurrent(chosen));
}

ScopedDevice::~ScopedDevice() {
  if (!entered_) return;
  const DriverFunctions& driver = TheDriver();
  driver.cuCtxSetCurrent(previous_);
  if (passing_ != nullptr) driver.cuCtxDestroy(passing_);
  driver.cuThreadExchangeStreamCaptureMode(&other_mode_);
}

absl::StatusOr<uint64_t> CurrentContextId() {
  unsigned long long id = 0;
  GLYD_CUDA(cuCtxGetId(nullptr, &id));
  return id;
}

absl::StatusOr<int64_t> FreeBytes() {
  size_t free = 0;
  size_t total = 0;
  GLYD_CUDA(cuMemGetInfo(&free, &total));
  return static_cast<int64_t>(free);
}

}  // namespace glyd::cuda
