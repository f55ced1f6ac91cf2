#include "kernels/cuda/driver/driver.h"

#include <cstring>

#include "kernels/base/os_process.h"

namespace glyd::cuda {
namespace {

DriverFunctions Open() {
  DriverFunctions driver{.missing = "cuGetProcAddress"};
  const absl::StatusOr<SharedLibrary> library = SharedLibrary::Open(CudaDriverFile());
  if (!library.ok()) return driver;
  const auto get_version =
      reinterpret_cast<PFN_cuDriverGetVersion_v2020>(library->Find("cuDriverGetVersion"));
  const auto get_address =
      reinterpret_cast<PFN_cuGetProcAddress_v12000>(library->Find("cuGetProcAddress_v2"));
  // The toolkit's stub of the driver has every function, and each fails.
  if (get_version == nullptr || get_version(&driver.version) != CUDA_SUCCESS) driver.version = 0;
  if (driver.version == 0 || get_address == nullptr) return driver;

  driver.missing = nullptr;
  const auto find = [&]<class Function>(Function& function, const char* name, int version) {
    void* address = nullptr;
    get_address(name, &address, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
    function = reinterpret_cast<Function>(address);
    if (address == nullptr && driver.missing == nullptr) driver.missing = name;
  };
#define GLYD_FIND(name, version) find(driver.name, #name, version);
  GLYD_DRIVER_FUNCTIONS(GLYD_FIND)
#undef GLYD_FIND
  if (driver.missing == nullptr) driver.initialised = driver.cuInit(0);
  return driver;
}

errors::Code CodeOf(CUresult error) {
  switch (error) {
    case CUDA_ERROR_OUT_OF_MEMORY:
      return errors::kOutOfMemory;

    case CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER:
    case CUDA_ERROR_DEVICE_UNAVAILABLE:
    case CUDA_ERROR_NOT_INITIALIZED:
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
      return errors::kUnavailable;

    // After these, says CUDA's manual, all further work fails.
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_CONTAINED:
    case CUDA_ERROR_EXTERNAL_DEVICE:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case CUDA_ERROR_TENSOR_MEMORY_LEAK:
    // And with these the context, or the GPU itself, is gone.
    case CUDA_ERROR_CONTEXT_IS_DESTROYED:
    case CUDA_ERROR_DEINITIALIZED:
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_INVALID_CONTEXT:
    case CUDA_ERROR_NVLINK_UNCORRECTABLE:
    case CUDA_ERROR_UNKNOWN:
      return errors::kDeviceLost;

    default:
      return errors::kBug;
  }
}

}  // namespace

const DriverFunctions& TheDriver() {
  static const DriverFunctions driver = Open();
  return driver;
}

absl::Status RequireDriver() {
  const char* missing = TheDriver().missing;
  if (missing == nullptr) return absl::OkStatus();
  return errors::Unavailable("the NVIDIA driver has no ", missing, "; install driver 580 or later");
}

const char* ErrorText(CUresult error) {
  const char* text = nullptr;
  TheDriver().cuGetErrorString(error, &text);
  return text != nullptr ? text : "unrecognized error code";
}

absl::Status ToStatus(CUresult error, const char* call) {
  if (error == CUDA_SUCCESS) return absl::OkStatus();
  return {CodeOf(error),
          absl::StrCat(absl::string_view(call, std::strcspn(call, "(")), ": ", ErrorText(error))};
}

}  // namespace glyd::cuda
