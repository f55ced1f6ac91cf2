#include "kernels/cuda/driver/read_ceiling.h"

#include <algorithm>
#include <array>

#include "kernels/cuda/driver/queue.h"
#include "kernels/cuda/driver/read_kernels.h"

namespace glyd::cuda {

void FillWithNoise(ReadArgs);
void ReadAll(ReadArgs);

absl::StatusOr<double> MeasureReading(Device& device, size_t bytes) {
  constexpr size_t kBlockWords = size_t{kReadThreads} * kReadLoads;
  const size_t blocks = CeilDiv(bytes / sizeof(ulonglong2), kBlockWords);
  const LaunchShape shape{dim3(blocks), kReadThreads};
  DeviceArray<ulonglong2> words;
  GLYD_RETURN_IF_ERROR(device.Allocate(words, blocks * kBlockWords));
  ReadArgs args{words.get()};
  GLYD_RETURN_IF_ERROR(Queue(device).Launch(FillWithNoise, shape, args));
  GLYD_ASSIGN_OR_RETURN(const Event began, NewEvent(EventKind::kTimed));
  GLYD_ASSIGN_OR_RETURN(const Event ended, NewEvent(EventKind::kTimed));
  // Not through a Queue, whose kernels give up the L1 cache that these loads wait in.
  CUfunction read = nullptr;
  GLYD_RETURN_IF_ERROR(
      ToStatus(LoadKernel(reinterpret_cast<KernelId>(ReadAll), read), "loading a kernel"));

  constexpr int kPasses = 4;
  std::array<float, 9> milliseconds;
  for (float& time : milliseconds) {
    GLYD_RETURN_IF_ERROR(device.Record(began));
    for (int pass = 0; pass < kPasses; ++pass) {
      GLYD_RETURN_IF_ERROR(LaunchOnStream(read, shape, &args, device.stream(), false));
    }
    GLYD_RETURN_IF_ERROR(device.Record(ended));
    GLYD_RETURN_IF_ERROR(Await(ended));
    GLYD_CUDA(cuEventElapsedTime(&time, began.get(), ended.get()));
  }
  std::sort(milliseconds.begin(), milliseconds.end());
  return kPasses * blocks * kBlockWords * sizeof(ulonglong2) * 1e3 /
         milliseconds[milliseconds.size() / 2];
}

}  // namespace glyd::cuda
