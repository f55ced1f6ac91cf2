// How fast a model would decode on this machine, found without its weights.
#pragma once

#include "core/planning/load_plan.h"

namespace glyd {

// Tokens a second for one sequence with a short context. It times the model's first layers with
// made-up weights, as `plan` would hold them, and scales that by the share of the weights in them.
absl::StatusOr<double> MeasureDecodeSpeed(const ModelSpec& spec, const LoadPlan& plan,
                                          const LoadOptions& options);

}  // namespace glyd
