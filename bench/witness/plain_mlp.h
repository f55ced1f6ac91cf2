// The second half of a layer in the plain forward pass: an MLP, experts, or both.
#pragma once

#include "bench/witness/plain_weights.h"

namespace glyd::plain {

// From the residual stream to what `mlp_output_norm` takes. Only the chosen experts are read.
Rows FeedForward(Weights& weights, const LayerSpec& layer, const Rows& x);

}  // namespace glyd::plain
