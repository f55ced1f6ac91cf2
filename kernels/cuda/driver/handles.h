// The CUDA runtime's errors as statuses, and owners for its handles.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <memory>
#include <type_traits>

#include "kernels/base/status.h"

namespace glyd::cuda {

// kDeviceLost only for an error that ends the context. Otherwise kOutOfMemory for memory,
// kUnavailable for a device or driver that cannot serve, and kBug for the rest.
absl::Status ToStatus(cudaError_t error, const char* call);

// The driver's errors have the runtime's numbers.
inline absl::Status ToStatus(CUresult error, const char* call) {
  return ToStatus(static_cast<cudaError_t>(error), call);
}

#define GLYD_CUDA(call) GLYD_RETURN_IF_ERROR(::glyd::cuda::ToStatus(call, #call))

template <auto kDestroy>
struct Destroy {
  void operator()(auto* handle) const { kDestroy(handle); }
};
template <class Handle, auto kDestroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<kDestroy>>;

using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;
using PinnedBytes = Owned<void*, cudaFreeHost>;

// It never waits for the host program's default stream.
absl::StatusOr<Stream> NewStream();

// How a thread waits for an event. One that is timed spins too.
enum class EventKind { kSleeping, kSpinning, kTimed };
absl::StatusOr<Event> NewEvent(EventKind kind = EventKind::kSleeping);
// Returns once the work ahead of the event's last record has ended.
absl::Status Await(const Event& event);

// Host memory that kernels can address too.
absl::StatusOr<PinnedBytes> NewPinnedBytes(size_t bytes);

}  // namespace glyd::cuda
