// Sampled frequencies, against transformers' rules worked out in double precision.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/core/api/harness.h"

namespace glyd {
namespace {

struct Sampler {
  const char* name;
  double temperature = 1;
  int top_k = 0;
  double top_p = 1;
  double min_p = 0;
  double repetition = 1;
  double presence = 0;
  double frequency = 0;
  std::map<int32_t, double> bias;
};

Owned<glyd_options> OptionsFor(const Sampler& sampler) {
  auto options = Options({{"temperature", sampler.temperature},
                          {"top_k", sampler.top_k},
                          {"top_p", sampler.top_p},
                          {"min_p", sampler.min_p},
                          {"repetition_penalty", sampler.repetition},
                          {"presence_penalty", sampler.presence},
                          {"frequency_penalty", sampler.frequency}});
  for (const auto& [token, bias] : sampler.bias) Must(glyd_options_set_bias(options, token, bias));
  return options;
}

std::vector<double> Distribution(const Sampler& sampler, const std::vector<float>& logits,
                                 const Tokens& prompt, const Tokens& reply) {
  std::vector<double> weights(logits.size());
  for (int32_t token = 0; token < kVocabulary; ++token) {
    const auto times = static_cast<double>(std::count(reply.begin(), reply.end(), token));
    double score = logits[token];
    if (times > 0 || std::count(prompt.begin(), prompt.end(), token) > 0) {
      score = score > 0 ? score / sampler.repetition : score * sampler.repetition;
    }
    if (times > 0) score -= sampler.presence + sampler.frequency * times;
    if (sampler.bias.contains(token)) score += sampler.bias.at(token);
    weights[token] = std::exp(score / sampler.temperature);
  }

  std::vector<double> sorted = weights;
  std::sort(sorted.rbegin(), sorted.rend());
  if (sampler.top_k > 0) sorted.resize(sampler.top_k);
  double left = sampler.top_p * std::accumulate(sorted.begin(), sorted.end(), 0.0);
  size_t kept = 0;
  while (kept < sorted.size() && left > 0) left -= sorted[kept++];
  const double least = std::max(sorted[kept - 1], sampler.min_p * sorted[0]);

  for (double& weight : weights) weight = weight >= least ? weight : 0;
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& weight : weights) weight /= total;
  return weights;
}

// Pearson's statistic, in standard deviations above its mean. Rare tokens share a bin.
double Surprise(const std::vector<int>& counts, const std::vector<double>& distribution) {
  const int draws = std::accumulate(counts.begin(), counts.end(), 0);
  double statistic = 0, bins = 0, expected = 0, seen = 0;
  for (size_t token = 0; token < counts.size(); ++token) {
    if (distribution[token] == 0 && counts[token] > 0) return HUGE_VAL;
    expected += draws * distribution[token];
    seen += counts[token];
    if (expected < 20) continue;
    statistic += (seen - expected) * (seen - expected) / expected;
    ++bins;
    expected = seen = 0;
  }
  return (statistic - bins) / std::sqrt(2 * bins);
}

class SamplingTest : public ApiTest {};
GLYD_ON_DEVICES(SamplingTest, kTestCpu, kTestCuda);

TEST_P(SamplingTest, FrequenciesMatchTheReferenceDistribution) {
  const int draws = Sized(1500, 100);
  const auto model = Load();
  const Tokens prompt = RandomTokens(100, 1, kVocabulary);
  const auto sequence = NewSequence(model, prompt);
  const Tokens reply = Generate(sequence, Drawing(60)).tokens;
  const std::vector<float> logits = NextLogits(sequence);
  const std::vector<double> plain = Distribution({}, logits, prompt, reply);
  const auto likeliest =
      static_cast<int32_t>(std::max_element(plain.begin(), plain.end()) - plain.begin());

  const Sampler samplers[] = {
      {.name = "plain"},
      {.name = "cold", .temperature = 0.5},
      {.name = "hot", .temperature = 3},
      {.name = "top-k", .top_k = 12},
      {.name = "top-p", .top_p = 0.6},
      {.name = "min-p", .min_p = 0.2},
      {.name = "repetition", .repetition = 4},
      {.name = "presence", .presence = 2},
      {.name = "frequency", .frequency = -0.7},
      {.name = "bias", .bias = {{likeliest, -HUGE_VAL}, {7, 4}}},
      {"all", 1.4, 60, 0.8, 0.05, 1.3, 0.3, 0.2, {{7, 2}}},
  };
  int64_t seed = 0;
  for (const Sampler& sampler : samplers) {
    SCOPED_TRACE(sampler.name);
    const auto options = OptionsFor(sampler);
    std::vector<int> counts(kVocabulary);
    for (int draw = 0; draw < draws; ++draw) {
      int32_t token = 0;
      Must(glyd_options_set_int(options, "seed", ++seed));
      Must(glyd_sequence_sample(sequence, nullptr, 0, options, &token));
      Must(glyd_sequence_rewind(sequence, prompt.size() + reply.size()));
      ++counts[token];
    }
    EXPECT_LT(Surprise(counts, Distribution(sampler, logits, prompt, reply)), 4);
    // The usual draws are enough to tell if the sampler's setting were ignored.
    if (&sampler != samplers && !Sanitized()) {
      EXPECT_GT(Surprise(counts, plain), 8);
    }
  }
}

TEST_P(SamplingTest, AMaskAllowsOnlyItsTokens) {
  const auto model = Load();
  const auto sequence = NewSequence(model, {1, 2, 3});
  const auto options = Options(Drawing(1) + Settings{{"temperature", 100.0}});
  std::vector<uint32_t> mask(9);
  int32_t token = 0;
  const auto sample = [&](size_t words) {
    return glyd_sequence_sample(sequence, mask.data(), words, options, &token);
  };
  mask[8] = ~uint32_t{0} << 3;  // past the vocabulary
  EXPECT_TRUE(FailsWith(sample(9), GLYD_ERROR_ARGUMENT, "allows no token"));
  mask[0] = 1 << 5;
  mask[8] |= 1 << 2;
  EXPECT_TRUE(FailsWith(sample(8), GLYD_ERROR_ARGUMENT, "9 words"));

  std::map<int32_t, int> counts;
  for (int i = 0; i < 40; ++i) {
    Must(sample(9));
    ++counts[token];
  }
  EXPECT_THAT(counts, testing::ElementsAre(testing::Key(5), testing::Key(258)));
  Must(sample(0));
  EXPECT_FALSE(counts.contains(token));
}

}  // namespace
}  // namespace glyd
