// The forward pass as model_spec.h states it, in double precision and with none of the executors'
// code: no step, no kernels and no pages. The tests and the benchmark judge the executors by it.
#pragma once

#include <cstdint>
#include <vector>

#include "graphs/weight_source.h"
#include "kernels/base/status.h"

namespace glyd {

// [tokens][vocabulary]. The tokens go through each matrix together, so it is read only once.
absl::StatusOr<std::vector<float>> PlainLogits(const ModelSpec& spec, const WeightSource& source,
                                               const std::vector<int32_t>& tokens);

}  // namespace glyd
