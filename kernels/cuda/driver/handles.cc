#include "kernels/cuda/driver/handles.h"

namespace glyd::cuda {

absl::StatusOr<Stream> NewStream() {
  CUstream stream = nullptr;
  GLYD_CUDA(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  return Stream(stream);
}

absl::StatusOr<Event> NewEvent(EventKind kind) {
  const unsigned flags =
      (kind == EventKind::kSleeping ? CU_EVENT_BLOCKING_SYNC : CU_EVENT_DEFAULT) |
      (kind == EventKind::kTimed ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING);
  CUevent event = nullptr;
  GLYD_CUDA(cuEventCreate(&event, flags));
  return Event(event);
}

absl::Status Await(const Event& event) { return GLYD_CUDA_STATUS(cuEventSynchronize(event.get())); }

absl::StatusOr<PinnedBytes> NewPinnedBytes(size_t bytes) {
  void* memory = nullptr;
  if (bytes > 0) GLYD_CUDA(cuMemHostAlloc(&memory, bytes, CU_MEMHOSTALLOC_DEVICEMAP));
  return PinnedBytes(memory);
}

}  // namespace glyd::cuda
