// What loading a model will do and take, worked out before any weight is read.
#pragma once

#include <cstdint>
#include <optional>

#include "core/engine/device_choice.h"
#include "core/engine/options.h"
#include "graphs/executor.h"

namespace glyd {

// The failure, with its figures, for more tokens than a context holds.
absl::Status PastContext(size_t tokens, int context);

// The options, with nothing left to a default.
struct LoadPlan {
  DeviceChoice device;
  ExecutorOptions executor;
  int chunk = 0;
};

absl::StatusOr<LoadPlan> PlanLoad(const ModelSpec& spec, const LoadOptions& options);

struct MemoryEstimate {
  int64_t weight_bytes = 0;
  int64_t working_bytes = 0;
  int64_t cache_bytes = 0;  // for one sequence that fills the context
  std::optional<int64_t> available_bytes;
};

absl::StatusOr<MemoryEstimate> EstimateMemory(const ModelSpec& spec, const LoadPlan& plan);

int64_t CountParameters(const ModelSpec& spec);

}  // namespace glyd
