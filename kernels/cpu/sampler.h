// Draws a token from one row of logits, as kernels/base/sampling.h lays down.
#pragma once

#include <cstdint>

#include "absl/types/span.h"
#include "kernels/base/sampling.h"

namespace glyd::cpu {

struct SamplerArgs {
  absl::Span<const float> logits;
  const Sampling& sampling;
  int position;                        // of the token that was read
  absl::Span<const int32_t> sequence;  // from position 0 to that one; negative where not known
  absl::Span<const TokenBias> bias;
  absl::Span<const uint32_t> mask;
};

// Room for one value of each token of the vocabulary.
struct SamplerScratch {
  float* scores;
  uint32_t* integers;
};

Sampled Sample(const SamplerArgs& args, SamplerScratch scratch);

}  // namespace glyd::cpu
