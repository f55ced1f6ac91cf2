#include "kernels/cuda/offload/fetch.h"

#include <algorithm>
#include <array>

#include "absl/cleanup/cleanup.h"
#include "kernels/cuda/offload/pinned_pages.h"

namespace glyd::cuda {

void AdmitExperts(AdmitArgs);
void FetchBlocks(FetchArgs);

absl::Status Fetch(Queue& queue, const FetchArgs& args) {
  return queue.Launch(FetchBlocks, {dim3(queue.capabilities().multiprocessors), kFetchThreads},
                      args);
}

absl::Status FetchExperts(Queue& queue, const AdmitArgs& args) {
  GLYD_RETURN_IF_ERROR(queue.Launch(AdmitExperts, {dim3(1), kLanes}, args));
  return Fetch(queue, {args.transfers, args.counts});
}

absl::StatusOr<double> MeasureBus(Device& device, size_t bytes) {
  GLYD_ASSIGN_OR_RETURN(const PinnedPages from, PinnedPages::Allocate(bytes));
  const absl::Cleanup drain = [&] { device.Drain(); };
  DeviceArray<uint8_t> to;
  GLYD_RETURN_IF_ERROR(device.Allocate(to, bytes));
  GLYD_ASSIGN_OR_RETURN(const Event began, NewEvent(EventKind::kTimed));
  GLYD_ASSIGN_OR_RETURN(const Event ended, NewEvent(EventKind::kTimed));
  std::array<float, 5> milliseconds;
  for (float& time : milliseconds) {
    GLYD_RETURN_IF_ERROR(device.Record(began));
    GLYD_RETURN_IF_ERROR(device.Copy(to.get(), static_cast<const uint8_t*>(from.data()), bytes));
    GLYD_RETURN_IF_ERROR(device.Record(ended));
    GLYD_RETURN_IF_ERROR(Await(ended));
    GLYD_CUDA(cuEventElapsedTime(&time, began.get(), ended.get()));
  }
  std::ranges::sort(milliseconds);
  return static_cast<double>(bytes) * 1e3 / milliseconds[milliseconds.size() / 2];
}

}  // namespace glyd::cuda
