// The sampler, on a model whose logits the test chooses.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <random>

#include "tests/graphs/driver.h"

namespace glyd {
namespace {

constexpr float kInfinity = INFINITY;

// Every embedding is all ones and the layer adds nothing, so the head's first column is the logits.
class FixedLogits : public RandomModel {
 public:
  explicit FixedLogits(Logits logits)
      : RandomModel({.layers = 1,
                     .hidden = 64,
                     .intermediate = 64,
                     .heads = 1,
                     .kv_heads = 1,
                     .vocabulary = static_cast<int>(logits.size())}),
        logits_(std::move(logits)) {
    spec_.embedding_multiplier = spec_.logits_multiplier = 1;
    spec_.norm_epsilon = 1e-12f;
  }

  absl::Status Read(const TensorInfo& tensor, int64_t first, absl::Span<Bf16> out) const override {
    const bool ones = tensor.name == spec_.embedding.name || tensor.name == spec_.final_norm.name;
    std::fill(out.begin(), out.end(), ToBf16(ones ? 1 : 0));
    if (tensor.name != spec_.head.name) return absl::OkStatus();
    for (size_t at = RoundUp<size_t>(first, 64); at < first + out.size(); at += 64) {
      out[at - first] = ToBf16(logits_[at / 64]);
    }
    return absl::OkStatus();
  }

 private:
  Logits logits_;
};

// Each is exactly a bf16, so a large vocabulary has many ties.
Logits RandomLogits(int vocabulary, float spread) {
  std::mt19937 random(vocabulary);
  std::normal_distribution<float> normal(0, spread);
  Logits logits(vocabulary);
  for (float& logit : logits) logit = ToFloat(ToBf16(normal(random)));
  return logits;
}

std::vector<int> Ranking(absl::Span<const float> logits) {
  std::vector<int> tokens(logits.size());
  std::iota(tokens.begin(), tokens.end(), 0);
  std::stable_sort(tokens.begin(), tokens.end(),
                   [&](int a, int b) { return logits[a] > logits[b]; });
  return tokens;
}

// By sorting, in doubles, with none of the sampler's own arithmetic.
std::vector<double> Distribution(const Logits& logits, const Sampling& sampling) {
  const std::vector<int> ranking = Ranking(logits);
  std::vector<double> odds;
  for (const float logit : logits) {
    odds.push_back(std::exp((double{logit} - logits[ranking[0]]) / sampling.temperature));
  }
  const auto drop_below = [&](double least) {
    for (double& value : odds) value = value < least ? 0 : value;
    return std::accumulate(odds.begin(), odds.end(), 0.0);
  };
  const bool top_k = sampling.top_k > 0 && size_t(sampling.top_k) < odds.size();
  double total = drop_below(top_k ? odds[ranking[sampling.top_k - 1]] : 0);
  double mass = 0;
  for (const int token : ranking) {
    mass += odds[token];
    if (mass >= sampling.top_p * total) {
      drop_below(odds[token]);
      break;
    }
  }
  total = drop_below(sampling.min_p);
  for (double& value : odds) value /= total;
  return odds;
}

// Pearson's test, with neighbours in rank pooled until each group expects ten draws. Chance alone
// fails it about once in 100,000 times.
testing::AssertionResult Fits(const std::vector<int>& counts, const std::vector<double>& shares) {
  const double draws = std::accumulate(counts.begin(), counts.end(), 0);
  double statistic = 0;
  double groups = 0;
  double seen = 0;
  double expected = 0;
  double left = draws;
  for (const int token : Ranking(Logits(shares.begin(), shares.end()))) {
    if (shares[token] == 0 && counts[token] > 0) {
      return testing::AssertionFailure() << "token " << token << " should never be drawn";
    }
    seen += counts[token];
    expected += shares[token] * draws;
    left -= shares[token] * draws;
    if (expected < 10 || (left < 10 && left > 1e-6)) continue;
    statistic += (seen - expected) * (seen - expected) / expected;
    ++groups;
    seen = expected = 0;
  }
  const double limit = groups + 4.3 * std::sqrt(2 * groups) + 12;
  return testing::AssertionResult(statistic < limit)
         << "chi-square is " << statistic << " for " << groups << " groups";
}

class SamplingTest : public DeviceTest {
 protected:
  // How often each token is drawn, over 8 seeds and 512 positions.
  static std::vector<int> Count(Driver& driver, size_t vocabulary, Sampling sampling,
                                absl::Span<const TokenBias> bias = {},
                                absl::Span<const uint32_t> mask = {}) {
    constexpr int kSlots = 8;
    constexpr int kRows = kMaxRows / kSlots;
    constexpr int kPositions = 512;
    for (int slot = 0; slot < kSlots; ++slot) {
      driver.Reserve(slot, kPositions);
      sampling.seed = slot;
      Require(driver->SetSampling(slot, sampling, bias, {}));
      Require(driver->SetMask(slot, mask));
    }
    std::vector<int> counts(vocabulary);
    for (int position = 0; position < kPositions; position += kRows) {
      std::vector<Row> rows;
      for (int i = 0; i < kMaxRows; ++i) rows.push_back({i / kRows, position + i % kRows, 0});
      driver.Queue(rows);
      for (const Sampled& sampled : driver.Collect()) ++counts.at(sampled.chosen.token);
    }
    return counts;
  }

  static void ExpectFrequencies(const Logits& logits, const std::vector<Sampling>& cases) {
    Driver driver(device(), FixedLogits(logits));
    for (const Sampling& sampling : cases) {
      EXPECT_TRUE(Fits(Count(driver, logits.size(), sampling), Distribution(logits, sampling)))
          << "case " << &sampling - cases.data();
    }
  }

  static Sampled SampleOnce(Driver& driver, const Sampling& sampling,
                            absl::Span<const TokenBias> bias = {},
                            absl::Span<const uint32_t> mask = {}) {
    driver.Reserve(0, 1);
    Require(driver->SetSampling(0, sampling, bias, {}));
    if (!mask.empty()) Require(driver->SetMask(0, mask));
    return driver.Step({{0, 0, 0}}).sampled.at(0);
  }
};
GLYD_ON_EVERY_DEVICE(SamplingTest);

TEST_P(SamplingTest, TemperatureShapesTheFrequencies) {
  const Logits logits = RandomLogits(50, 1.5f);
  Driver driver(device(), FixedLogits(logits));
  for (const float temperature : {0.5f, 1.0f, 2.0f}) {
    const std::vector<int> counts = Count(driver, logits.size(), {.temperature = temperature});
    EXPECT_TRUE(Fits(counts, Distribution(logits, {.temperature = temperature})));
    EXPECT_FALSE(Fits(counts, Distribution(logits, {.temperature = temperature * 1.3f})));
  }
}

TEST_P(SamplingTest, EachFilterShapesTheFrequencies) {
  ExpectFrequencies(RandomLogits(50, 1), {{.temperature = 1, .top_k = 7},
                                          {.temperature = 1, .top_k = 51},
                                          {.temperature = 0.7f, .top_p = 0.8f},
                                          {.temperature = 1.3f, .min_p = 0.2f}});
}

TEST_P(SamplingTest, FiltersApplyInOrder) {
  ExpectFrequencies(RandomLogits(50, 1),
                    {{.temperature = 2, .top_k = 20, .top_p = 0.6f},
                     {.temperature = 1, .top_p = 0.7f, .min_p = 0.1f},
                     {.temperature = 1, .top_k = 30, .top_p = 0.95f, .min_p = 0.3f}});
}

TEST_P(SamplingTest, FiltersKeepTies) {
  ExpectFrequencies({1, 2, 0, 2, 1, -1, 1, 0}, {{.temperature = 1, .top_k = 3},
                                                {.temperature = 1, .top_p = 0},
                                                {.temperature = 1, .top_p = 0.7f},
                                                {.temperature = 1, .min_p = 1}});
}

TEST_P(SamplingTest, ServesALargeVocabulary) {
  ExpectFrequencies(RandomLogits(9001, 2),
                    {{.temperature = 1}, {.temperature = 1.5f, .top_k = 1500, .top_p = 0.9f}});
}

// The tokens that the filters keep, with their distances: the arithmetic of sampling.h, by sorting.
std::vector<std::pair<uint32_t, int>> KeptTokens(const Logits& logits, const Sampling& sampling) {
  const std::vector<int> ranking = Ranking(logits);
  std::vector<std::pair<uint32_t, int>> kept;
  kept.reserve(ranking.size());
  for (const int token : ranking) {
    kept.emplace_back(Distance(logits[token], logits[ranking[0]], sampling.temperature), token);
  }
  const auto cut_at = [&](uint32_t limit) {
    while (kept.back().first > limit) kept.pop_back();
  };
  cut_at(kTooFar - 1);
  if (sampling.top_k > 0) cut_at(kept[std::min<size_t>(sampling.top_k, kept.size()) - 1].first);
  if (sampling.top_p < 1) {
    std::vector<uint64_t> masses = {0};
    for (const auto& [distance, token] : kept) masses.push_back(masses.back() + Mass(distance));
    const auto reached =
        std::ranges::lower_bound(masses, NucleusMass(masses.back(), sampling.top_p));
    cut_at(kept[reached - masses.begin() - 1].first);
  }
  cut_at(MinPDistance(sampling.min_p));
  return kept;
}

int Noisiest(const std::vector<std::pair<uint32_t, int>>& kept, int position) {
  float highest = -kInfinity;
  int drawn = -1;
  for (const auto& [distance, token] : kept) {
    const float noisy = NoisyScore(distance, Uniform(/*seed=*/0, position, token));
    if (noisy > highest) highest = noisy, drawn = token;
  }
  return drawn;
}

// From a few likely tokens to thousands that crowd around a cut, with many settings in one step.
TEST_P(SamplingTest, DrawsTheTokenThatSortingGivesInAnyBatch) {
  const Sampling cases[] = {{.temperature = 1},
                            {.temperature = 0.8f, .top_p = 0.95f},
                            {.temperature = 1.1f, .top_p = 0.3f},
                            {.temperature = 0.7f, .top_k = 20, .top_p = 0.8f},
                            {.temperature = 1, .top_k = 3},
                            {.temperature = 2, .top_k = 12000, .top_p = 0.6f},
                            {.temperature = 1.3f, .top_k = 700, .top_p = 0.9f, .min_p = 0.3f},
                            {.temperature = 0.1f, .top_k = 30000, .top_p = 0.99f}};
  constexpr int kCases = std::size(cases);
  for (const float spread : {0.0f, 0.01f, 0.15f, 1.0f, 6.0f}) {
    const Logits logits = spread == 0 ? Logits(20011) : RandomLogits(20011, spread);
    Driver driver(device(), FixedLogits(logits));
    std::vector<std::vector<std::pair<uint32_t, int>>> kept;
    for (int slot = 0; slot < kCases; ++slot) {
      driver.Reserve(slot, kPagePositions);
      Require(driver->SetSampling(slot, cases[slot], {}, {}));
      kept.push_back(KeptTokens(logits, cases[slot]));
    }
    int positions[kCases] = {};
    for (const int count : {kMaxRows, 1, 3, 2 * kCases, kMaxRows - 5, kMaxRows}) {
      std::vector<Row> rows(count);
      for (int i = 0; i < count; ++i) {
        const int slot = (count + i) % kCases;
        rows[i] = {slot, positions[slot]++, 0};
      }
      std::ranges::stable_sort(rows, {}, &Row::slot);
      driver.Queue(rows);
      const std::vector<Sampled> sampled = driver.Collect();
      for (int i = 0; i < count; ++i) {
        EXPECT_EQ(sampled.at(i).chosen.token, Noisiest(kept[rows[i].slot], rows[i].position))
            << "spread " << spread << ", case " << rows[i].slot << ", " << count << " rows";
      }
    }
  }
}

TEST_P(SamplingTest, BiasAndMaskShapeTheFrequencies) {
  Logits logits = RandomLogits(70, 1);
  Driver driver(device(), FixedLogits(logits));
  const std::vector<TokenBias> bias = {{69, 3}, {1, -kInfinity}, {4, 50}, {33, -1.5f}};
  const std::vector<uint32_t> mask = {0xffffff0f, 0x0f0f0f0f, 0xfffffffe};
  for (const TokenBias& entry : bias) logits[entry.token] += entry.bias;
  for (size_t token = 0; token < logits.size(); ++token) {
    if ((mask[token / 32] >> token % 32 & 1) == 0) logits[token] = -kInfinity;
  }
  const Sampling sampling{.temperature = 0.9f, .top_k = 25};
  EXPECT_TRUE(
      Fits(Count(driver, logits.size(), sampling, bias, mask), Distribution(logits, sampling)));
}

TEST_P(SamplingTest, GreedyTakesTheLowestOfTheBestAllowedTokens) {
  Logits logits(6000, 0);
  logits[5999] = logits[4100] = logits[77] = 3;
  Driver driver(device(), FixedLogits(logits));
  std::vector<uint32_t> mask(CeilDiv(6000, 32), ~0u);
  mask[77 / 32] = 0;
  EXPECT_EQ(SampleOnce(driver, {}, {}, mask).chosen.token, 4100);
  EXPECT_EQ(SampleOnce(driver, {}, {{4100, -0.5f}}, mask).chosen.token, 5999);
  Require(driver->SetMask(0, {}));
  EXPECT_EQ(driver.Step({{0, 0, 0}}).sampled.at(0).chosen.token, 77);
  EXPECT_EQ(SampleOnce(driver, {}, {{9, 4}}, mask).chosen.token, 9);
  EXPECT_EQ(SampleOnce(driver, {}).chosen.token, 77);  // the bias and the mask are gone
}

TEST_P(SamplingTest, SaysWhetherEveryLogitIsFiniteEvenOneThatIsMasked) {
  std::vector<uint32_t> mask(CeilDiv(6001, 32));
  mask[1] = 1;
  for (const float last : {3e38f, kInfinity, -kInfinity, NAN}) {
    Logits logits(6001);
    logits.back() = last;
    Driver driver(device(), FixedLogits(logits));
    EXPECT_EQ(SampleOnce(driver, {}, {{5, -kInfinity}}, mask).finite, std::isfinite(last)) << last;
  }
}

TEST_P(SamplingTest, ANanIsMinusInfinity) {
  Driver driver(device(), FixedLogits({NAN, 1, -kInfinity, 1, NAN, 0}));
  const Sampled greedy = SampleOnce(driver, {.alternatives = kMaxAlternatives});
  EXPECT_FALSE(greedy.finite);
  EXPECT_EQ(greedy.chosen.token, 1);
  EXPECT_NEAR(greedy.chosen.log_probability, -std::log(2 + std::exp(-1)), 1e-4);
  const int ranking[] = {1, 3, 5, 0, 2, 4};
  for (int i = 0; i < 6; ++i) EXPECT_EQ(greedy.alternatives[i].token, ranking[i]);
  EXPECT_EQ(greedy.alternatives[3].log_probability, -kInfinity);
  EXPECT_TRUE(
      Fits(Count(driver, 6, {.temperature = 1}),
           Distribution({-kInfinity, 1, -kInfinity, 1, -kInfinity, 0}, {.temperature = 1})));
}

TEST_P(SamplingTest, AlwaysChoosesATokenOfTheVocabulary) {
  for (const Logits& logits :
       {Logits(5, NAN), Logits(5, -kInfinity), Logits{0, 3e38f, kInfinity, -3e38f, 1}}) {
    Driver driver(device(), FixedLogits(logits));
    for (const float temperature : {0.0f, 1e-30f, 1.0f, 1e30f}) {
      const Sampling sampling{.temperature = temperature, .top_k = 2, .top_p = 0.5f, .min_p = 0.1f};
      const auto in_vocabulary = testing::AllOf(testing::Ge(0), testing::Lt(5));
      const int32_t token = SampleOnce(driver, sampling).chosen.token;
      EXPECT_THAT(token, in_vocabulary);
      EXPECT_TRUE(logits[2] != kInfinity || token == 2) << token;
      EXPECT_THAT(SampleOnce(driver, sampling, {}, {0u}).chosen.token, in_vocabulary);
    }
  }
}

// The greedy choice after `sequence`.
int32_t BestAfterPenalties(Logits scores, const Sampling& sampling, TokenSpan sequence) {
  std::map<int32_t, int> in_reply;
  for (int at = 0; at < static_cast<int>(sequence.size()); ++at) {
    in_reply[sequence[at]] += at >= sampling.reply_start;
  }
  for (const auto& [token, times] : in_reply) {
    float& score = scores[token];
    score = score < 0 ? score * sampling.repetition_penalty : score / sampling.repetition_penalty;
    if (times > 0) score = score - sampling.presence_penalty - sampling.frequency_penalty * times;
  }
  return Ranking(scores)[0];
}

TEST_P(SamplingTest, PenaltiesSeeTheSequenceUpToEachRow) {
  const Logits logits = {0.5f, 3, -0.25f, 2.75f, 1.75f, -1, 2.5f, -0.375f, 1.25f, 2};
  Driver driver(device(), FixedLogits(logits));
  // Powers of two, so that no back end rounds them differently.
  const Sampling cases[] = {{.repetition_penalty = 2},
                            {.presence_penalty = 2, .reply_start = 3},
                            {.frequency_penalty = 0.5f, .reply_start = 5},
                            {.repetition_penalty = 2,
                             .presence_penalty = -0.25f,
                             .frequency_penalty = 1,
                             .reply_start = 1}};
  for (const Sampling& sampling : cases) {
    SCOPED_TRACE(&sampling - cases);
    // The first two tokens are history, and the slot reads the rest itself.
    std::vector<int32_t> sequence = {1, 2, 3, 3, 0};
    driver.Prompt(4, 0, TokenSpan(sequence).first(2));
    Require(driver->SetSampling(4, sampling, {}, TokenSpan(sequence).first(2)));
    StepResult step = driver.PromptAndSample(4, 2, TokenSpan(sequence).subspan(2));
    const Logits seen = step.logits;
    for (int at = 5; at < 70; ++at) {
      ASSERT_EQ(step.sampled.at(0).chosen.token, BestAfterPenalties(seen, sampling, sequence))
          << at;
      sequence.push_back(step.sampled[0].chosen.token);
      step = driver.Step({{4, at, kLastSampled}});
    }

    // Going back forgets what lay ahead, and a row does not see the rows after it.
    sequence = {1, 2, 3, 6, 9, 1, 4, 6, 6, 3, 8};
    std::vector<Row> rows;
    for (int at = 3; at < 11; ++at) rows.push_back({4, at, sequence[at]});
    step = driver.Step(rows);
    for (size_t i = 0; i < rows.size(); ++i) {
      EXPECT_EQ(step.sampled.at(i).chosen.token,
                BestAfterPenalties(seen, sampling, TokenSpan(sequence).first(4 + i)))
          << i;
    }
  }
}

TEST_P(SamplingTest, LogProbabilitiesAreTheModelsOwn) {
  const RandomModel model({.layers = 1, .vocabulary = 7001});
  Driver driver(device(), model);
  const int alternatives[] = {kMaxAlternatives, 0, 3};
  for (int slot = 0; slot < 3; ++slot) {
    driver.Reserve(slot, 1);
    Require(driver->SetSampling(
        slot,
        {.temperature = 0.4f * slot, .repetition_penalty = 3, .alternatives = alternatives[slot]},
        {{11, 30.0f * (slot - 1)}}, {}));
  }
  Require(driver->SetMask(0, std::vector<uint32_t>(CeilDiv(7001, 32), 0x10)));
  const StepResult step = driver.Step({{0, 0, 5}, {1, 0, 6}, {2, 0, 7}});
  EXPECT_EQ(step.sampled.at(0).chosen.token % 32, 4);
  EXPECT_EQ(step.sampled.at(2).chosen.token, 11);
  for (size_t row = 0; row < 3; ++row) {
    const auto logits = absl::MakeSpan(step.logits).subspan(row * 7001, 7001);
    double total = 0;
    for (const double logit : logits) total += std::exp(logit);
    const Sampled& sampled = step.sampled[row];
    EXPECT_NEAR(sampled.chosen.log_probability, logits.at(sampled.chosen.token) - std::log(total),
                1e-4);
    const std::vector<int> ranking = Ranking(logits);
    for (int i = 0; i < alternatives[row]; ++i) {
      EXPECT_EQ(sampled.alternatives[i].token, ranking[i]);
      EXPECT_NEAR(sampled.alternatives[i].log_probability, logits[ranking[i]] - std::log(total),
                  1e-4);
    }
  }
}

TEST_P(SamplingTest, ADrawDependsOnTheSeedAndThePositionAlone) {
  Driver driver(device(), FixedLogits(Logits(1000, 0)));
  const auto draws = [&](int slot, uint64_t seed, bool as_prompts) {
    driver.Reserve(slot, 6);
    Require(driver->SetSampling(slot, {.temperature = 1, .seed = seed}, {}, {}));
    std::vector<int32_t> tokens;
    for (int at = 0; at < 6; at += 2) {
      const StepResult step = as_prompts ? driver.PromptAndSample(slot, at, {1, 2})
                                         : driver.Step({{slot, at, 3}, {slot, at + 1, 4}});
      tokens.push_back(step.sampled.back().chosen.token);
    }
    return tokens;
  };
  const std::vector<int32_t> first = draws(0, 42, false);
  EXPECT_NE(first[0], first[1]);
  EXPECT_EQ(draws(17, 42, true), first);
  EXPECT_NE(draws(0, 42 + (uint64_t{1} << 40), false), first);
}

}  // namespace
}  // namespace glyd
