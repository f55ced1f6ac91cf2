// Turns a mixture of experts into launches: routing, the two products, and the sum.
#pragma once

#include <functional>

#include "graphs/cuda/device_weights.h"
#include "graphs/cuda/workspace.h"
#include "kernels/cuda/experts/routing.h"

namespace glyd::cuda {

// Whether that operation is a mixture whose sum goes straight into the residual stream. The
// AddNormed after it then has nothing left to do.
bool AddsToResidual(absl::Span<const Operation> layer, size_t index);

class ExpertLauncher {
 public:
  // Launches what must come between routing and the products, and gives the table, on the device,
  // of the blocks' addresses by expert. The products read it, and the blocks of Routing::needed,
  // only after those launches have ended.
  using FetchHook = std::function<absl::StatusOr<const uint8_t* const*>(Queue&, const MixExperts&,
                                                                        const Routing&)>;

  ExpertLauncher(const Step& step, const DeviceWeights& weights, const Workspace& workspace)
      : step_(step), weights_(weights), workspace_(workspace) {}

  // Without it, the blocks are where they were loaded.
  void OnRouted(FetchHook hook) { fetch_ = std::move(hook); }
  // A counter on the device, for Routing::reads.
  void CountReadsIn(unsigned long long* reads) { reads_ = reads; }

  // The input is the workspace's `normed`. The sum goes through `epilogue`.
  absl::Status Launch(Queue& queue, const MixExperts& mix, const Row* rows, int tokens,
                      const Epilogue& epilogue) const;

 private:
  const Step& step_;
  const DeviceWeights& weights_;
  const Workspace& workspace_;
  FetchHook fetch_;
  unsigned long long* reads_ = nullptr;
};

}  // namespace glyd::cuda
