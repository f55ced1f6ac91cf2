// Owners for the driver's handles. Each is made in the current context.
#pragma once

#include <memory>
#include <type_traits>

#include "kernels/cuda/driver/driver.h"

namespace glyd::cuda {

template <auto kDestroy>
struct Destroy {
  void operator()(auto* handle) const { (TheDriver().*kDestroy)(handle); }
};
template <class Handle, auto kDestroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<kDestroy>>;

using Stream = Owned<CUstream, &DriverFunctions::cuStreamDestroy>;
using Event = Owned<CUevent, &DriverFunctions::cuEventDestroy>;
using PinnedBytes = Owned<void*, &DriverFunctions::cuMemFreeHost>;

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
