#include "core/model/evaluate.h"

#include <algorithm>
#include <cmath>

#include "core/model/sequence.h"
#include "kernels/base/host_buffer.h"
#include "kernels/base/host_room.h"
#include "kernels/cpu/vectors.h"

namespace glyd {
namespace {

// Scoring holds the logits of this many tokens at a time.
constexpr size_t kScoreRows = 256;

float LogProbability(absl::Span<const float> logits, int32_t token) {
  const float best = *std::max_element(logits.begin(), logits.end());
  double sum = 0;
  for (const float logit : logits) sum += std::exp(logit - best);
  return logits[token] - best - static_cast<float>(std::log(sum));
}

}  // namespace

absl::Status AllLogits(Model& model, absl::Span<const int32_t> tokens, size_t prompt,
                       const CallOptions& options, absl::Span<float> logits) {
  const CallOptions call{.cancellation = options.cancellation};
  const size_t row = model.vocabulary();
  Sequence sequence(model.shared_from_this());
  if (prompt > 0) {
    GLYD_RETURN_IF_ERROR(sequence.Append(tokens.first(prompt)));
    GLYD_RETURN_IF_ERROR(sequence.Logits(call, logits.first(prompt * row), {}));
  }
  for (size_t i = prompt; i < tokens.size(); ++i) {
    GLYD_RETURN_IF_ERROR(sequence.Append(tokens.subspan(i, 1)));
    GLYD_RETURN_IF_ERROR(sequence.Logits(call, {}, logits.subspan(i * row, row)));
  }
  return absl::OkStatus();
}

absl::Status Score(Model& model, absl::Span<const int32_t> tokens, const CallOptions& options,
                   absl::Span<float> log_probabilities) {
  const CallOptions call{.cancellation = options.cancellation};
  const size_t row = model.vocabulary();
  const size_t count = log_probabilities.size();
  if (count == 0) return absl::OkStatus();
  const size_t size = std::min(count, kScoreRows) * row;
  GLYD_RETURN_IF_ERROR(HostRoom().Claim(static_cast<int64_t>(size * sizeof(float))));
  GLYD_ASSIGN_OR_RETURN(const auto logits, HostBuffer<float>::Allocate(size, From::kSystem));
  Sequence sequence(model.shared_from_this());
  for (size_t first = 0; first < count; first += kScoreRows) {
    const size_t rows = std::min(count - first, kScoreRows);
    GLYD_RETURN_IF_ERROR(sequence.Append(tokens.subspan(first, rows)));
    GLYD_RETURN_IF_ERROR(sequence.Logits(call, logits.span().first(rows * row), {}));
    for (size_t i = 0; i < rows; ++i) {
      GLYD_RETURN_IF_ERROR(CheckCancellation(call.cancellation));
      const absl::Span<const float> next = logits.span().subspan(i * row, row);
      if (!cpu::AllFinite(next)) return NotFinite(first + i);
      log_probabilities[first + i] = LogProbability(next, tokens[first + i + 1]);
    }
  }
  return absl::OkStatus();
}

}  // namespace glyd
