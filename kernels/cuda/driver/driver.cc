#include "kernels/cuda/driver/driver.h"

#include <cuda_runtime_api.h>

namespace glyd::cuda {
namespace {

template <class Function>
absl::Status Find(Function& function, const char* name, unsigned version) {
  void* address = nullptr;
  cudaGetDriverEntryPointByVersion(name, &address, version, cudaEnableDefault);
  function = reinterpret_cast<Function>(address);
  if (address != nullptr) return absl::OkStatus();
  return errors::Unavailable(std::string("the NVIDIA driver has no ") + name +
                             "; install driver 580 or later");
}

absl::StatusOr<DriverFunctions> Open() {
  DriverFunctions driver{};
#define GLYD_FIND(name, version) GLYD_RETURN_IF_ERROR(Find(driver.name, #name, version));
  GLYD_DRIVER_FUNCTIONS(GLYD_FIND)
#undef GLYD_FIND
  return driver;
}

}  // namespace

absl::StatusOr<const DriverFunctions*> OpenDriver() {
  // Never destroyed: an engine thread may still be running as the process exits.
  static const auto& driver = *new absl::StatusOr<DriverFunctions>(Open());
  if (!driver.ok()) return driver.status();
  return &*driver;
}

}  // namespace glyd::cuda
