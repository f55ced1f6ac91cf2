// Chooses one token's experts.
#pragma once

#include "absl/types/span.h"

namespace glyd::cpu {

struct Choice {
  int expert;
  float weight;
};

// The experts with the highest scores, the best first, and of equals the lowest first. A weight is
// the softmax of all the scores or, if `normalises`, of the chosen ones. If any score is not
// finite, the weights are NaN.
void ChooseExperts(absl::Span<const float> scores, bool normalises, absl::Span<Choice> choices);

}  // namespace glyd::cpu
