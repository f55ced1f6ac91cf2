#include "kernels/cuda/runtime.h"

#include <cstring>

#include "absl/strings/str_cat.h"

namespace glyd::cuda {

absl::Status ToStatus(cudaError_t error, const char* call) {
  if (error == cudaSuccess) return absl::OkStatus();
  cudaGetLastError();
  return {error == cudaErrorMemoryAllocation ? absl::StatusCode::kResourceExhausted
                                             : absl::StatusCode::kInternal,
          absl::StrCat(absl::string_view(call, std::strcspn(call, "(")), ": ",
                       cudaGetErrorString(error))};
}

absl::StatusOr<Stream> NewStream() {
  cudaStream_t stream = nullptr;
  GLYD_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return Stream(stream);
}

absl::StatusOr<Event> NewEvent(unsigned flags) {
  cudaEvent_t event = nullptr;
  GLYD_CUDA(cudaEventCreateWithFlags(&event, flags));
  return Event(event);
}

absl::StatusOr<Graph> NewGraph() {
  cudaGraph_t graph = nullptr;
  GLYD_CUDA(cudaGraphCreate(&graph, 0));
  return Graph(graph);
}

absl::StatusOr<PinnedBytes> NewPinnedBytes(size_t bytes) {
  void* memory = nullptr;
  GLYD_CUDA(cudaHostAlloc(&memory, bytes, cudaHostAllocMapped));
  return PinnedBytes(memory);
}

void* DriverFunction(const char* name) {
  void* function = nullptr;
  cudaGetDriverEntryPointByVersion(name, &function, CUDA_VERSION, cudaEnableDefault);
  return function;
}

ScopedDevice::ScopedDevice(int device) {
  static const auto get_current = GLYD_DRIVER_FUNCTION(cuCtxGetCurrent);
  if (get_current != nullptr) get_current(&previous_);
  status_ = ToStatus(cudaSetDevice(device), "cudaSetDevice");
}

// cudaSetDevice would create a context on a device that the thread may never have used.
ScopedDevice::~ScopedDevice() {
  static const auto set_current = GLYD_DRIVER_FUNCTION(cuCtxSetCurrent);
  if (set_current != nullptr) set_current(previous_);
}

}  // namespace glyd::cuda
