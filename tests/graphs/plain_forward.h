// The forward pass as model_spec.h states it, in double precision and with none of the executors'
// code: no step, no kernels and no pages.
#pragma once

#include <cstdint>
#include <vector>

#include "graphs/weight_source.h"

namespace glyd {

// [tokens][vocabulary]
std::vector<float> PlainLogits(const ModelSpec& spec, const WeightSource& source,
                               const std::vector<int32_t>& tokens);

}  // namespace glyd
