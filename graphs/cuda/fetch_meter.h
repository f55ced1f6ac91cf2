// Counts the experts that are read and the weights that are fetched, for steps and prompts apart.
#pragma once

#include "graphs/executor.h"
#include "kernels/cuda/driver/device.h"
#include "kernels/cuda/offload/fetch_kernels.h"

namespace glyd::cuda {

enum class PassKind { kStep, kPrompt };

class FetchMeter {
 public:
  // Only for a model that has something to count.
  absl::Status Allocate(Device& device);

  void Begin(PassKind kind) { kind_ = kind; }
  // For the kernels of the pass that has begun; null unless allocated.
  FetchCounts* counts() const;
  // For what no kernel copies.
  void AddBytes(size_t bytes) { copied_bytes_ += bytes; }

  // It waits for the work that is queued.
  absl::Status AddFacts(Device& device, ExecutorFacts& facts) const;

 private:
  DeviceArray<FetchCounts> counts_;  // by PassKind
  PassKind kind_ = PassKind::kStep;
  size_t copied_bytes_ = 0;
};

}  // namespace glyd::cuda
