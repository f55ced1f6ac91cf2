// What a model says about a given list of tokens. Each call uses a sequence of its own.
#pragma once

#include <cstdint>

#include "absl/types/span.h"
#include "core/model/model.h"

namespace glyd {

// `logits` is [tokens][vocabulary]. The first `prompt` tokens are a prompt, and the rest are decode
// steps.
absl::Status AllLogits(Model& model, absl::Span<const int32_t> tokens, size_t prompt,
                       const CallOptions& options, absl::Span<float> logits);

// The log-probability of each token but the first.
absl::Status Score(Model& model, absl::Span<const int32_t> tokens, const CallOptions& options,
                   absl::Span<float> log_probabilities);

}  // namespace glyd
