#include "kernels/cuda/driver/device.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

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

}  // namespace

void ReturnToPool::operator()(void* memory) const {
  cudaFreeAsync(memory, device->stream());
  device->used_bytes_ -= static_cast<int64_t>(bytes);
}

absl::StatusOr<std::unique_ptr<Device>> Device::Open(int index, int max_capability,
                                                     int64_t budget) {
  std::unique_ptr<Device> device(new Device);
  device->budget_ = budget;
  Capabilities& can = device->capabilities_;
  GLYD_CUDA(cudaDeviceGetAttribute(&can.multiprocessors, cudaDevAttrMultiProcessorCount, index));
  GLYD_CUDA(cudaDeviceGetAttribute(&device->shared_bytes_, cudaDevAttrMaxSharedMemoryPerBlockOptin,
                                   index));

  // A new GPU may be running old PTX, so the loaded code decides, not the GPU.
  cudaFuncAttributes code{};
  if (const cudaError_t error = cudaFuncGetAttributes(&code, AnyKernel()); error != cudaSuccess) {
    return errors::Unavailable(ToStatus(error, "the GPU cannot load Glyd's kernels").message());
  }
  const int capability =
      max_capability > 0 ? std::min(code.ptxVersion, max_capability) : code.ptxVersion;
  can.dependent_launch = capability >= 90;
  can.wgmma = capability == 90 && code.ptxVersion == 90;

  if (can.dependent_launch) {
    constexpr int kReservedPerBlock = 1024;
    can.step_shared_bytes =
        std::max(kPortableSharedBytes, (device->shared_bytes_ - kReservedPerBlock) / 2);
  }

  GLYD_ASSIGN_OR_RETURN(device->stream_, NewStream());
  GLYD_ASSIGN_OR_RETURN(device->idle_, NewEvent());
  const cudaMemPoolProps properties{.allocType = cudaMemAllocationTypePinned,
                                    .location = {cudaMemLocationTypeDevice, index}};
  cudaMemPool_t pool = nullptr;
  GLYD_CUDA(cudaMemPoolCreate(&pool, &properties));
  device->pool_.reset(pool);
  uint64_t kept = kKeptBytes;
  GLYD_CUDA(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept));
  return device;
}

Device::~Device() {
  if (stream_) Drain();
}

absl::StatusOr<void*> Device::AllocateBytes(size_t bytes) {
  const auto needed = static_cast<int64_t>(bytes);
  if (needed == 0) return nullptr;
  if (budget_ > 0 && used_bytes_ + needed > budget_) {
    return OutOfMemory(needed, std::max<int64_t>(budget_ - used_bytes_, 0), kInBudget);
  }
  void* memory = nullptr;
  const absl::Status status = ToStatus(
      cudaMallocFromPoolAsync(&memory, bytes, pool_.get(), stream()), "cudaMallocFromPoolAsync");
  if (errors::IsOutOfMemory(status)) {
    size_t free = 0;
    size_t total = 0;
    GLYD_CUDA(cudaMemGetInfo(&free, &total));
    return OutOfMemory(needed, static_cast<int64_t>(free), "free");
  }
  GLYD_RETURN_IF_ERROR(status);

  // Gaps can outgrow the slack, so the driver's own count has the last word.
  uint64_t count = 0;
  GLYD_CUDA(cudaMemPoolGetAttribute(pool_.get(), cudaMemPoolAttrReservedMemCurrent, &count));
  const auto reserved = static_cast<int64_t>(count);
  if (budget_ > 0 && reserved > budget_) {
    GLYD_CUDA(cudaFreeAsync(memory, stream()));
    GLYD_CUDA(cudaStreamSynchronize(stream()));
    GLYD_CUDA(cudaMemPoolTrimTo(pool_.get(), 0));
    return OutOfMemory(needed, std::max<int64_t>(budget_ + needed - reserved, 0), kInBudget);
  }
  ++allocations_;
  used_bytes_ += needed;
  peak_bytes_ = std::max({peak_bytes_, used_bytes_, reserved});
  return memory;
}

absl::Status Device::FillBytes(void* memory, uint8_t byte, size_t bytes) {
  GLYD_CUDA(cudaMemsetAsync(memory, byte, bytes, stream()));
  return absl::OkStatus();
}

absl::Status Device::CopyByteRows(void* to, size_t to_stride, const void* from, size_t from_stride,
                                  size_t width, size_t rows) {
  if (width == 0 || rows == 0) return absl::OkStatus();
  if (to_stride == width && from_stride == width) {
    GLYD_CUDA(cudaMemcpyAsync(to, from, width * rows, cudaMemcpyDefault, stream()));
  } else {
    GLYD_CUDA(cudaMemcpy2DAsync(to, to_stride, from, from_stride, width, rows, cudaMemcpyDefault,
                                stream()));
  }
  return absl::OkStatus();
}

absl::Status Device::Wait() {
  GLYD_RETURN_IF_ERROR(Record(idle_));
  return Await(idle_);
}

void Device::Drain() const { cudaStreamSynchronize(stream()); }

absl::Status Device::Record(const Event& event) {
  GLYD_CUDA(cudaEventRecord(event.get(), stream()));
  return absl::OkStatus();
}

absl::Status Device::Prepare(const void* kernel) {
  if (prepared_.contains(kernel)) return absl::OkStatus();
  cudaFuncAttributes code{};
  GLYD_CUDA(cudaFuncGetAttributes(&code, kernel));
  GLYD_CUDA(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                 shared_bytes_ - static_cast<int>(code.sharedSizeBytes)));
  // Kernels share a multiprocessor only while they agree on how its memory is divided.
  GLYD_CUDA(cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout,
                                 cudaSharedmemCarveoutMaxShared));
  prepared_.insert(kernel);
  return absl::OkStatus();
}

}  // namespace glyd::cuda
