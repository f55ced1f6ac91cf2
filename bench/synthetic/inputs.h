// The benchmarks' seeded inputs. Peers get the same bytes from `glyd-generate`.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/base/bf16.h"

namespace glyd {

// Weights are as SyntheticWeights makes them. The others are Gaussian too, with a deviation near 1.
enum class Input { kWeights, kActivations, kKeys, kValues };

// Row by row. A value depends on the input, its row and its column alone.
std::vector<Bf16> SyntheticMatrix(Input input, int rows, int columns);

// A stretch of one endless text.
std::vector<int32_t> SyntheticTokens(int64_t vocabulary, int64_t first, int64_t count);

}  // namespace glyd
