#include "kernels/cpu/sampler.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "kernels/cpu/vectors.h"

namespace glyd::cpu {
namespace {

constexpr float kLowest = -std::numeric_limits<float>::infinity();

float Number(float value) { return std::isnan(value) ? kLowest : value; }

class LogSoftmax {
 public:
  explicit LogSoftmax(absl::Span<const float> logits)
      : most_(Maximum(logits)),
        log_total_(static_cast<float>(std::log(SumOfExps(logits, most_)))) {}

  float operator()(float logit) const { return (logit == most_ ? 0 : logit - most_) - log_total_; }

 private:
  float most_;
  float log_total_;
};

// The highest logits, and the lowest id first among equals.
void RankAlternatives(absl::Span<const float> logits, const LogSoftmax& log_softmax, int wanted,
                      RankedToken* ranked) {
  if (wanted == 0) return;
  int count = 0;
  for (int token = 0; token < static_cast<int>(logits.size()); ++token) {
    if (count == wanted && logits[token] <= logits[ranked[count - 1].token]) continue;
    int at = count < wanted ? count++ : count - 1;
    for (; at > 0 && logits[ranked[at - 1].token] < logits[token]; --at)
      ranked[at] = ranked[at - 1];
    ranked[at] = {token, log_softmax(logits[token])};
  }
}

void ApplyPenalties(const SamplerArgs& args, float* scores, uint32_t* marks) {
  // A token's mark is one more than its count in the reply, until it has had its penalty.
  for (const int32_t token : args.sequence) {
    if (token >= 0) marks[token] = 1;
  }
  for (size_t i = args.sampling.reply_start; i < args.sequence.size(); ++i) {
    if (args.sequence[i] >= 0) ++marks[args.sequence[i]];
  }
  for (const int32_t token : args.sequence) {
    if (token < 0 || marks[token] == 0) continue;
    scores[token] =
        Number(Penalise(scores[token], args.sampling, true, static_cast<int>(marks[token] - 1)));
    marks[token] = 0;
  }
}

void ApplyMask(absl::Span<const uint32_t> mask, absl::Span<float> scores) {
  if (mask.empty()) return;
  for (size_t token = 0; token < scores.size(); ++token) {
    if ((mask[token / 32] >> token % 32 & 1) == 0) scores[token] = kLowest;
  }
}

// The least distance at which the tokens so far weigh `wanted(their total)`, of those up to
// `limit`; or `limit`, if they never do. It narrows the range a digit at a time, so nothing is
// sorted.
template <class Weight, class Wanted>
uint32_t FindCutoff(absl::Span<const uint32_t> distances, uint32_t limit, Weight weight,
                    Wanted wanted) {
  constexpr int kDigitBits = 11;
  constexpr int kTopShift = 2 * kDigitBits;
  uint32_t start = 0;
  uint64_t missing = 0;
  for (int shift = kTopShift; shift >= 0; shift -= kDigitBits) {
    std::array<uint64_t, 1 << kDigitBits> weights{};
    for (const uint32_t distance : distances) {
      const uint32_t digit = (distance - start) >> shift;
      if (distance >= start && digit < weights.size() && distance <= limit) {
        weights[digit] += weight(distance);
      }
    }
    if (shift == kTopShift) {
      const uint64_t total = std::accumulate(weights.begin(), weights.end(), uint64_t{0});
      missing = wanted(total);
      if (missing > total) return limit;
    }
    uint32_t digit = 0;
    for (; weights[digit] < missing; ++digit) missing -= weights[digit];
    start += digit << shift;
  }
  return start;
}

// The greatest distance that top-k, top-p and min-p all keep.
uint32_t KeptDistance(absl::Span<const uint32_t> distances, const Sampling& sampling) {
  uint32_t limit = kTooFar - 1;
  if (sampling.top_k > 0) {
    limit = FindCutoff(
        distances, limit, [](uint32_t) { return 1; }, [&](uint64_t) { return sampling.top_k; });
  }
  if (sampling.top_p < 1) {
    limit = FindCutoff(distances, limit, Mass,
                       [&](uint64_t total) { return NucleusMass(total, sampling.top_p); });
  }
  return std::min(limit, MinPDistance(sampling.min_p));
}

int Draw(const SamplerArgs& args, absl::Span<const float> scores, uint32_t* distances) {
  const Sampling& sampling = args.sampling;
  const float best = Maximum(scores);
  int drawn = static_cast<int>(std::find(scores.begin(), scores.end(), best) - scores.begin());
  if (sampling.temperature == 0) return drawn;

  std::transform(scores.begin(), scores.end(), distances,
                 [&](float score) { return Distance(score, best, sampling.temperature); });
  const uint32_t limit = KeptDistance({distances, scores.size()}, sampling);
  float highest = kLowest;
  for (int token = 0; token < static_cast<int>(scores.size()); ++token) {
    if (distances[token] > limit) continue;
    const float noisy = NoisyScore(distances[token], Uniform(sampling.seed, args.position, token));
    if (noisy > highest) {
      highest = noisy;
      drawn = token;
    }
  }
  return drawn;
}

}  // namespace

Sampled Sample(const SamplerArgs& args, SamplerScratch scratch) {
  const absl::Span<float> scores(scratch.scores, args.logits.size());
  CopyWithoutNans(args.logits, scores.data());
  const LogSoftmax log_softmax(scores);
  Sampled sampled{.finite = AllFinite(args.logits)};
  RankAlternatives(scores, log_softmax, args.sampling.alternatives, sampled.alternatives);

  if (args.sampling.penalises()) ApplyPenalties(args, scores.data(), scratch.integers);
  for (const TokenBias& bias : args.bias)
    scores[bias.token] = Number(scores[bias.token] + bias.bias);
  ApplyMask(args.mask, scores);
  const int token = Draw(args, scores, scratch.integers);
  sampled.chosen = {token, log_softmax(Number(args.logits[token]))};
  return sampled;
}

}  // namespace glyd::cpu
