// Copies weights from pinned host memory with kernels, so that a decode step can decide on the
// device what it needs, and still be one graph.
#pragma once

#include "kernels/cuda/driver/queue.h"
#include "kernels/cuda/offload/fetch_kernels.h"

namespace glyd::cuda {

absl::Status Fetch(Queue& queue, const FetchArgs& args);

// Gives each needed expert a frame, and fetches those that had none. After a failure, the frames
// may name experts that are not in them.
absl::Status FetchExperts(Queue& queue, const AdmitArgs& args);

// The bytes a second that the copy engine brings from pinned memory, as the median of several
// copies.
absl::StatusOr<double> MeasureBus(Device& device, size_t bytes);

}  // namespace glyd::cuda
