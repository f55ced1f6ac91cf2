#include "kernels/cuda/driver/device.h"

#include <algorithm>

#include "kernels/cuda/driver/context.h"

namespace glyd::cuda {
namespace {

// Freed memory beyond this goes back to the desktop.
constexpr uint64_t kKeptBytes = 64 << 20;

constexpr char kInBudget[] = "left in the memory budget";

absl::Status OutOfMemory(int64_t needed, int64_t available, const char* where) {
  return NoRoom(absl::StrCat("out of GPU memory: ", needed, " more bytes are needed, and ",
                             available, " are ", where),
                needed, available);
}

// Host and device share one address space, so the driver can tell where a pointer leads.
CUdeviceptr Address(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

void ChooseKernels(int code, int max_capability, Capabilities& can) {
  const int capability = max_capability > 0 ? std::min(code, max_capability) : code;
  can.dependent_launch = capability >= 90;
  can.wgmma = capability == 90 && code == 90;
}

}  // namespace

void ReturnToPool::operator()(void* memory) const {
  TheDriver().cuMemFreeAsync(Address(memory), device->stream());
  device->used_bytes_ -= static_cast<int64_t>(bytes);
}

absl::StatusOr<std::unique_ptr<Device>> Device::Open(int index, int max_capability,
                                                     int64_t budget) {
  std::unique_ptr<Device> device(new Device);
  device->budget_ = budget;
  Capabilities& can = device->capabilities_;
  GLYD_ASSIGN_OR_RETURN(can.multiprocessors,
                        DeviceAttribute(index, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
  GLYD_ASSIGN_OR_RETURN(
      device->shared_bytes_,
      DeviceAttribute(index, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));

  // A new GPU may be running old PTX, so the loaded code decides, not the GPU.
  int code = 0;
  if (const CUresult error = FindCodeCapability(code); error != CUDA_SUCCESS) {
    return errors::Unavailable("the GPU cannot load Glyd's kernels: ", ErrorText(error));
  }
  ChooseKernels(code, max_capability, can);

  if (can.dependent_launch) {
    constexpr int kReservedPerBlock = 1024;
    can.step_shared_bytes = (device->shared_bytes_ - kReservedPerBlock) / 2;
  }

  GLYD_ASSIGN_OR_RETURN(device->stream_, NewStream());
  GLYD_ASSIGN_OR_RETURN(device->idle_, NewEvent());
  const CUmemPoolProps properties{.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                  .location = {CU_MEM_LOCATION_TYPE_DEVICE, index}};
  CUmemoryPool pool = nullptr;
  GLYD_CUDA(cuMemPoolCreate(&pool, &properties));
  device->pool_.reset(pool);
  uint64_t kept = kKeptBytes;
  GLYD_CUDA(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept));
  return device;
}

std::unique_ptr<Device> Device::ForDryRun(int capability, int max_capability) {
  std::unique_ptr<Device> device(new Device);
  device->dry_run_ = true;
  ChooseKernels(capability, max_capability, device->capabilities_);
  return device;
}

Device::~Device() { Drain(); }

absl::StatusOr<void*> Device::AllocateBytes(size_t bytes) {
  const auto needed = static_cast<int64_t>(bytes);
  if (dry_run_) used_bytes_ += needed;
  if (dry_run_ || needed == 0) return nullptr;
  if (budget_ > 0 && used_bytes_ + needed > budget_) {
    return OutOfMemory(needed, std::max<int64_t>(budget_ - used_bytes_, 0), kInBudget);
  }
  CUdeviceptr memory = 0;
  const absl::Status status =
      GLYD_CUDA_STATUS(cuMemAllocFromPoolAsync(&memory, bytes, pool_.get(), stream()));
  if (errors::IsOutOfMemory(status)) {
    GLYD_ASSIGN_OR_RETURN(const int64_t free, FreeBytes());
    return OutOfMemory(needed, free, "free");
  }
  GLYD_RETURN_IF_ERROR(status);

  // Gaps can outgrow the slack, so the driver's own count has the last word.
  uint64_t count = 0;
  GLYD_CUDA(cuMemPoolGetAttribute(pool_.get(), CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &count));
  const auto reserved = static_cast<int64_t>(count);
  if (budget_ > 0 && reserved > budget_) {
    GLYD_CUDA(cuMemFreeAsync(memory, stream()));
    GLYD_CUDA(cuStreamSynchronize(stream()));
    GLYD_CUDA(cuMemPoolTrimTo(pool_.get(), 0));
    return OutOfMemory(needed, std::max<int64_t>(budget_ + needed - reserved, 0), kInBudget);
  }
  ++allocations_;
  used_bytes_ += needed;
  peak_bytes_ = std::max({peak_bytes_, used_bytes_, reserved});
  return reinterpret_cast<void*>(memory);
}

absl::Status Device::FillBytes(void* memory, uint8_t byte, size_t bytes) {
  if (dry_run_ || bytes == 0) return absl::OkStatus();
  return GLYD_CUDA_STATUS(cuMemsetD8Async(Address(memory), byte, bytes, stream()));
}

absl::Status Device::CopyByteRows(void* to, size_t to_stride, const void* from, size_t from_stride,
                                  size_t width, size_t rows) {
  if (dry_run_ || width == 0 || rows == 0) return absl::OkStatus();
  if (to_stride == width && from_stride == width) {
    return GLYD_CUDA_STATUS(cuMemcpyAsync(Address(to), Address(from), width * rows, stream()));
  }
  const CUDA_MEMCPY2D copy{.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .srcDevice = Address(from),
                           .srcPitch = from_stride,
                           .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .dstDevice = Address(to),
                           .dstPitch = to_stride,
                           .WidthInBytes = width,
                           .Height = rows};
  return GLYD_CUDA_STATUS(cuMemcpy2DAsync(&copy, stream()));
}

absl::Status Device::Wait() {
  GLYD_RETURN_IF_ERROR(Record(idle_));
  return Await(idle_);
}

void Device::Drain() const {
  if (stream_) TheDriver().cuStreamSynchronize(stream());
}

absl::Status Device::Record(const Event& event) {
  return GLYD_CUDA_STATUS(cuEventRecord(event.get(), stream()));
}

absl::StatusOr<CUfunction> Device::Prepare(KernelId kernel) {
  if (const auto known = prepared_.find(kernel); known != prepared_.end()) return known->second;
  CUfunction function = nullptr;
  GLYD_RETURN_IF_ERROR(ToStatus(LoadKernel(kernel, function), "loading a kernel"));
  int fixed_bytes = 0;
  GLYD_CUDA(cuFuncGetAttribute(&fixed_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function));
  GLYD_CUDA(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                               shared_bytes_ - fixed_bytes));
  // Kernels share a multiprocessor only while they agree on how its memory is divided.
  GLYD_CUDA(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                               CU_SHAREDMEM_CARVEOUT_MAX_SHARED));
  return prepared_[kernel] = function;
}

}  // namespace glyd::cuda
