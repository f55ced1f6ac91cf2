// The recurrent layers' states that each slot holds on the device, and the list that tells the
// kernels how each sequence of a pass goes on from them.
#pragma once

#include <array>

#include "graphs/cuda/workspace.h"
#include "graphs/state_ledger.h"

namespace glyd::cuda {

// For a model without recurrent layers, it allocates and sends nothing.
class RecurrentStates {
 public:
  RecurrentStates(Device& device, const Workspace& workspace)
      : device_(device), workspace_(workspace) {}

  // It has to hear of every change to a page.
  StateLedger& ledger() { return ledger_; }
  // As Executor::SetPages, for trailing pages.
  absl::Status SetPages(int slot, int first, absl::Span<const PageId> pages);

  // One of these comes before the layers are queued, and End() after them, unless that fails.
  // Nothing is sent for a step that only goes on from the last.
  absl::Status BeginStep(absl::Span<const Row> rows) { return Begin(rows, true); }
  absl::Status BeginPrompt(absl::Span<const Row> rows) { return Begin(rows, false); }
  void End(absl::Span<const Row> rows);

 private:
  using Runs = std::array<RecurrentRun, kMaxRows>;

  bool any() const { return workspace_.cache.state_values() > 0; }
  absl::Status Begin(absl::Span<const Row> rows, bool in_step);

  Device& device_;
  const Workspace& workspace_;
  StateLedger ledger_;
  std::array<DeviceArray<Bf16>, kMaxRows> states_;
  Runs runs_on_device_;
};

}  // namespace glyd::cuda
