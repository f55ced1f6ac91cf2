// One model's share of a GPU: what the GPU can do, a stream, and a pool of counted memory.
#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>

#include "absl/types/span.h"
#include "kernels/cuda/driver/handles.h"
#include "kernels/cuda/driver/kernel.h"

namespace glyd::cuda {

inline constexpr int kMinCapability = 80;

// What every supported GPU gives a block.
inline constexpr int kPortableSharedBytes = 99 * 1024;
// What each of two blocks gets where they share the smallest multiprocessor.
inline constexpr int kLeastStepSharedBytes = 49 * 1024;

// The pool takes memory from the driver in blocks of 32 MiB. This stands for the block that it has
// begun and for the gaps between arrays, and counts as used from the start.
inline constexpr int64_t kPoolSlackBytes = 48 << 20;

// What kernels are chosen by.
struct Capabilities {
  int multiprocessors = 0;
  bool dependent_launch = false;  // a kernel may start before the one ahead of it ends
  bool wgmma = false;
  // What a decode step's block takes. With dependent launch it is half a multiprocessor's, so that
  // one kernel can move in beside another.
  int step_shared_bytes = kPortableSharedBytes;
};

class Device;

struct ReturnToPool {
  Device* device = nullptr;
  size_t bytes = 0;
  void operator()(void* memory) const;
};

// Freed in stream order, so work that is already queued may still use it.
template <class T>
using DeviceArray = std::unique_ptr<T, ReturnToPool>;

// It outlives its arrays. A thread that uses either must be in a ScopedDevice.
class Device {
 public:
  // `max_capability` and `budget` are limits, or 0.
  static absl::StatusOr<std::unique_ptr<Device>> Open(int index, int max_capability = 0,
                                                      int64_t budget = 0);
  // Stands for a GPU of that compute capability, and needs no driver. It counts what is allocated,
  // and leaves each array null. Copies to it do nothing, and nothing may be launched on it.
  static std::unique_ptr<Device> ForDryRun(int capability, int max_capability);
  ~Device();

  const Capabilities& capabilities() const { return capabilities_; }
  // For tests and benchmarks: later launches are planned as for a card that can do no more.
  void Imitate(const Capabilities& lesser) { capabilities_ = lesser; }
  bool dry_run() const { return dry_run_; }
  CUstream stream() const { return stream_.get(); }
  int64_t used_bytes() const { return used_bytes_; }
  // The most that used_bytes() has been, or that the driver has given the pool if that is more.
  int64_t peak_bytes() const { return peak_bytes_; }
  int64_t allocations() const { return allocations_; }

  // Each replaces `array`, unless it fails.
  template <class T>
  absl::Status Allocate(DeviceArray<T>& array, size_t count) {
    GLYD_ASSIGN_OR_RETURN(void* memory, AllocateBytes(count * sizeof(T)));
    array = DeviceArray<T>(static_cast<T*>(memory), {this, count * sizeof(T)});
    return absl::OkStatus();
  }
  template <class T>
  absl::Status AllocateZeros(DeviceArray<T>& array, size_t count) {
    GLYD_RETURN_IF_ERROR(Allocate(array, count));
    return Zero(array.get(), count);
  }
  template <class T>
  absl::Status AllocateCopy(DeviceArray<T>& array, absl::Span<const T> values) {
    GLYD_RETURN_IF_ERROR(Allocate(array, values.size()));
    return Copy(array.get(), values.data(), values.size());
  }

  // In stream order.
  template <class T>
  absl::Status Zero(T* values, size_t count) {
    return FillBytes(values, 0, count * sizeof(T));
  }
  absl::Status FillBytes(void* memory, uint8_t byte, size_t bytes);

  // In stream order, in any direction. A source in ordinary host memory is read before it returns,
  // but a destination may not be written yet.
  template <class T>
  absl::Status Copy(T* to, const T* from, size_t count) {
    return CopyRows(to, count, from, count, count, 1);
  }
  template <class T>
  absl::Status CopyRows(T* to, size_t to_stride, const T* from, size_t from_stride, size_t width,
                        size_t rows) {
    return CopyByteRows(to, to_stride * sizeof(T), from, from_stride * sizeof(T), width * sizeof(T),
                        rows);
  }

  // To the host, whose memory is filled when it returns, whether or not it is pinned.
  template <class T>
  absl::Status ReadRows(T* to, size_t to_stride, const T* from, size_t from_stride, size_t width,
                        size_t rows) {
    // The copy spins while it waits, so the thread first sleeps through the work ahead of it.
    GLYD_RETURN_IF_ERROR(Wait());
    GLYD_RETURN_IF_ERROR(CopyRows(to, to_stride, from, from_stride, width, rows));
    return GLYD_CUDA_STATUS(cuStreamSynchronize(stream()));
  }

  // Sleeps until the stream is idle.
  absl::Status Wait();
  // Spins until the stream is idle or has failed. For destructors: it needs no memory.
  void Drain() const;
  // Puts `event` behind the work that is queued.
  absl::Status Record(const Event& event);

  // Loads the kernel when it is first asked for, and lets it use all of a block's shared memory.
  absl::StatusOr<CUfunction> Prepare(KernelId kernel);

 private:
  friend struct ReturnToPool;

  Device() = default;
  absl::StatusOr<void*> AllocateBytes(size_t bytes);
  absl::Status CopyByteRows(void* to, size_t to_stride, const void* from, size_t from_stride,
                            size_t width, size_t rows);

  bool dry_run_ = false;
  Capabilities capabilities_;
  int shared_bytes_ = 0;
  Stream stream_;
  Event idle_;
  Owned<CUmemoryPool, &DriverFunctions::cuMemPoolDestroy> pool_;
  std::unordered_map<KernelId, CUfunction> prepared_;
  int64_t budget_ = 0;
  int64_t used_bytes_ = kPoolSlackBytes;
  int64_t peak_bytes_ = kPoolSlackBytes;
  int64_t allocations_ = 0;
};

}  // namespace glyd::cuda
