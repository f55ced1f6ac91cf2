// Which CUDA context Glyd's calls go to, and how they keep out of the host program's way.
#pragma once

#include "kernels/cuda/driver/driver.h"

namespace glyd::cuda {

enum class Context {
  // The device's primary context, which a host that uses CUDA has too.
  kPrimary,
  // A second one, which like the primary is made once and lasts as long as the process. Only there
  // may Glyd capture a stream: the driver can crash a thread that synchronises a context while
  // another thread captures in it.
  kPrivate,
  // The primary context if it exists, and otherwise one that ends with the scope.
  kPassing,
};

// Of the GPU at that index. It needs no context.
absl::StatusOr<int> DeviceAttribute(int index, CUdevice_attribute attribute);

// In exclusive-process mode a device has only one context.
bool AllowsPrivateContext(int index);

// Makes a context current, and gives the thread its own back afterwards. Meanwhile the thread's
// capture mode is relaxed: in the default mode, a call that allocates or waits would fail while any
// thread of the host captures a stream, and would void that capture.
class ScopedDevice {
 public:
  explicit ScopedDevice(int index, Context context = Context::kPrimary);
  ScopedDevice(const ScopedDevice&) = delete;
  ScopedDevice& operator=(const ScopedDevice&) = delete;
  ~ScopedDevice();

  const absl::Status& status() const { return status_; }

 private:
  ScopedDevice() = default;
  absl::Status Enter(int index, Context context);

  bool entered_ = false;  // there is something to undo
  CUcontext previous_ = nullptr;
  CUcontext passing_ = nullptr;
  CUstreamCaptureMode other_mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  absl::Status status_;
};

// No two contexts of a process ever have the same.
absl::StatusOr<uint64_t> CurrentContextId();

// On the current context's GPU. Like any call that does work, it fails once the context has ended.
absl::StatusOr<int64_t> FreeBytes();

}  // namespace glyd::cuda
