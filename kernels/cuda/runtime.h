// The CUDA runtime's errors as statuses, and owners for its handles.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <memory>
#include <type_traits>

#include "kernels/support/status.h"

namespace glyd::cuda {

// kResourceExhausted for memory. Anything else leaves the device in doubt, so it is kInternal.
absl::Status ToStatus(cudaError_t error, const char* call);

#define GLYD_CUDA(call) GLYD_RETURN_IF_ERROR(::glyd::cuda::ToStatus(call, #call))

template <auto kDestroy>
struct Destroy {
  void operator()(auto* handle) const { kDestroy(handle); }
};
template <class Handle, auto kDestroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<kDestroy>>;

using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;
using Graph = Owned<cudaGraph_t, cudaGraphDestroy>;
using GraphExec = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;
using PinnedBytes = Owned<void*, cudaFreeHost>;

// It never waits for the host program's default stream.
absl::StatusOr<Stream> NewStream();
// Waiting for it sleeps, unless `flags` say otherwise.
absl::StatusOr<Event> NewEvent(unsigned flags = cudaEventBlockingSync | cudaEventDisableTiming);
absl::StatusOr<Graph> NewGraph();
// Host memory that kernels can address too.
absl::StatusOr<PinnedBytes> NewPinnedBytes(size_t bytes);

// A function of the driver, which Glyd does not link; null without one.
void* DriverFunction(const char* name);
#define GLYD_DRIVER_FUNCTION(name) reinterpret_cast<decltype(&name)>(DriverFunction(#name))

// Makes a device current, and gives the thread its own context back afterwards.
class ScopedDevice {
 public:
  explicit ScopedDevice(int device);
  ScopedDevice(const ScopedDevice&) = delete;
  ScopedDevice& operator=(const ScopedDevice&) = delete;
  ~ScopedDevice();

  const absl::Status& status() const { return status_; }

 private:
  CUcontext previous_ = nullptr;
  absl::Status status_;
};

}  // namespace glyd::cuda
