#include "kernels/cuda/offload/pinned_pages.h"

#include <utility>

#include "kernels/base/os_process.h"

namespace glyd::cuda {

absl::StatusOr<PinnedPages> PinnedPages::Allocate(size_t bytes) {
  constexpr size_t kHugePageBytes = 2 << 20;
  if (PinnedPages huge; bytes >= kHugePageBytes && huge.TryHugePages(bytes)) return huge;
  PinnedPages pages;
  GLYD_ASSIGN_OR_RETURN(pages.drivers_, NewPinnedBytes(bytes));
  return pages;
}

bool PinnedPages::TryHugePages(size_t bytes) {
  mapped_ = HostBytes(MapMemory(bytes), {bytes});
  void* const memory = mapped_.get();
  if (memory == nullptr || !PrepareForPinning(memory, bytes)) return false;
  const DriverFunctions& driver = TheDriver();
  if (driver.cuMemHostRegister(memory, bytes, CU_MEMHOSTREGISTER_DEVICEMAP) != CUDA_SUCCESS) {
    return false;
  }
  registered_.reset(memory);
  // Some systems give registered memory another address on the device.
  CUdeviceptr address = 0;
  return driver.cuMemHostGetDevicePointer(&address, memory, 0) == CUDA_SUCCESS &&
         address == reinterpret_cast<uintptr_t>(memory);
}

}  // namespace glyd::cuda
