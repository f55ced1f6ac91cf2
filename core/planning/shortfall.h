// The error for a model that does not fit: what it needs, what there is, and what would help.
#pragma once

#include <vector>

#include "core/planning/fitter.h"

namespace glyd {

// `smallest` is the one of `allowed` that takes the least of the device.
absl::Status Shortfall(const Fitter& fitter, const Arrangement& smallest,
                       const std::vector<Arrangement>& allowed);

}  // namespace glyd
