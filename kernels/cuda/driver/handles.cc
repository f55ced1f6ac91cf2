#include "kernels/cuda/driver/handles.h"

#include <cstring>

#include "absl/strings/str_cat.h"

namespace glyd::cuda {
namespace {

errors::Code CodeOf(cudaError_t error) {
  switch (error) {
    case cudaErrorMemoryAllocation:
      return errors::kOutOfMemory;

    case cudaErrorCallRequiresNewerDriver:
    case cudaErrorDevicesUnavailable:
    case cudaErrorInitializationError:
    case cudaErrorInsufficientDriver:
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorUnsupportedPtxVersion:
      return errors::kUnavailable;

    // After these, says CUDA's manual, all further work fails.
    case cudaErrorAssert:
    case cudaErrorContained:
    case cudaErrorExternalDevice:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalAddress:
    case cudaErrorIllegalInstruction:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure:
    case cudaErrorLaunchTimeout:
    case cudaErrorMisalignedAddress:
    case cudaErrorMpsClientTerminated:
    case cudaErrorTensorMemoryLeak:
    // And with these the context, or the GPU itself, is gone.
    case cudaErrorContextIsDestroyed:
    case cudaErrorCudartUnloading:
    case cudaErrorDeviceUninitialized:
    case cudaErrorECCUncorrectable:
    case cudaErrorNvlinkUncorrectable:
    case cudaErrorUnknown:
      return errors::kDeviceLost;

    default:
      return errors::kBug;
  }
}

}  // namespace

absl::Status ToStatus(cudaError_t error, const char* call) {
  if (error == cudaSuccess) return absl::OkStatus();
  cudaGetLastError();
  return {CodeOf(error), absl::StrCat(absl::string_view(call, std::strcspn(call, "(")), ": ",
                                      cudaGetErrorString(error))};
}

absl::StatusOr<Stream> NewStream() {
  cudaStream_t stream = nullptr;
  GLYD_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return Stream(stream);
}

absl::StatusOr<Event> NewEvent(EventKind kind) {
  const unsigned flags = (kind == EventKind::kSleeping ? cudaEventBlockingSync : 0) |
                         (kind == EventKind::kTimed ? 0 : cudaEventDisableTiming);
  cudaEvent_t event = nullptr;
  GLYD_CUDA(cudaEventCreateWithFlags(&event, flags));
  return Event(event);
}

absl::Status Await(const Event& event) {
  return ToStatus(cudaEventSynchronize(event.get()), "cudaEventSynchronize");
}

absl::StatusOr<PinnedBytes> NewPinnedBytes(size_t bytes) {
  void* memory = nullptr;
  GLYD_CUDA(cudaHostAlloc(&memory, bytes, cudaHostAllocMapped));
  return PinnedBytes(memory);
}

}  // namespace glyd::cuda
