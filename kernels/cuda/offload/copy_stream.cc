#include "kernels/cuda/offload/copy_stream.h"

namespace glyd::cuda {

CopyStream::~CopyStream() {
  if (stream_) TheDriver().cuStreamSynchronize(stream_.get());
}

absl::Status CopyStream::Open() {
  GLYD_ASSIGN_OR_RETURN(stream_, NewStream());
  GLYD_ASSIGN_OR_RETURN(copied_, NewEvent());
  GLYD_ASSIGN_OR_RETURN(computed_, NewEvent());
  return absl::OkStatus();
}

absl::Status CopyStream::Copy(void* to, const void* from, size_t bytes) {
  return GLYD_CUDA_STATUS(cuMemcpyAsync(reinterpret_cast<uintptr_t>(to),
                                        reinterpret_cast<uintptr_t>(from), bytes, stream_.get()));
}

absl::Status CopyStream::Meet(Device& device) {
  GLYD_RETURN_IF_ERROR(device.Record(computed_));
  GLYD_CUDA(cuEventRecord(copied_.get(), stream_.get()));
  GLYD_CUDA(cuStreamWaitEvent(device.stream(), copied_.get(), 0));
  return GLYD_CUDA_STATUS(cuStreamWaitEvent(stream_.get(), computed_.get(), 0));
}

}  // namespace glyd::cuda
