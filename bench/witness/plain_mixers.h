// The parts of the plain forward pass that mix positions: attention and recurrence.
#pragma once

#include "bench/witness/plain_weights.h"

namespace glyd::plain {

struct KeysAndValues {
  Rows keys;
  Rows values;
};

// In each, `x` is the normed input at every position from 0 on.
KeysAndValues MakeKeysAndValues(Weights& weights, const AttentionSpec& own, const Rows& x);
Rows Attention(Weights& weights, const AttentionSpec& own, const Rows& x,
               const KeysAndValues& cache, bool causal);
Rows Recurrence(Weights& weights, const RecurrenceSpec& own, const Rows& x);

}  // namespace glyd::plain
