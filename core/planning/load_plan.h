// What loading a model will do and take, worked out before any weight is read.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/planning/device_choice.h"
#include "core/planning/load_options.h"
#include "core/planning/memory_estimate.h"
#include "graphs/executor.h"
#include "graphs/placement.h"

namespace glyd {

// The failure, with its figures, for more tokens than a context holds.
absl::Status PastContext(size_t tokens, int context);

// The options, with nothing left to a default.
struct LoadPlan {
  DeviceChoice device;
  ExecutorOptions executor;
  std::optional<ExecutorOptions> draft;  // a draft model's; the two share the limits between them
  int chunk = 0;
  bool looks_up_drafts = false;
  // Within a scope, unless their bits depend on how they were computed.
  bool shares_pages = false;
  int64_t idle_bytes = INT64_MAX;  // of the device, for the caches of idle sequences
  MemoryEstimate memory;           // with a draft model's
  TypicalBytes placed;             // on a GPU: where the model's own weights are
  std::optional<int64_t> available_bytes;
  // OK if the model fits. Otherwise what is needed, what there is and what would fit, and the
  // plan is the smallest that the options allow.
  absl::Status shortfall;
};

absl::StatusOr<Hardware> Measure(const DeviceChoice& device, ExecutorOptions options);

// A model that does not fit is no failure here.
absl::StatusOr<LoadPlan> PlanLoad(const ModelSpec& spec, const LoadOptions& options);
// The same for a device that need not be there.
absl::StatusOr<LoadPlan> PlanLoad(const ModelSpec& spec, const LoadOptions& options,
                                  const DeviceChoice& device, const Hardware& hardware);

// As PlanLoad, but a request for a GPU that the machine lacks is planned by the budget alone.
absl::StatusOr<LoadPlan> PlanAhead(const ModelSpec& spec, const LoadOptions& options);

}  // namespace glyd
