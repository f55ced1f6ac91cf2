#include "bench/synthetic/synthetic_weights.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "bench/synthetic/checkpoint_writer.h"
#include "core/checkpoint/checkpoint.h"
#include "core/families/config.h"
#include "core/families/decoder.h"
#include "tests/support/random_mixture.h"
#include "tests/support/testing.h"

namespace glyd {
namespace {

const ModelSpec kSpec = PlainDecoder({.vocab_size = 100,
                                      .hidden_size = 1024,
                                      .intermediate_size = 1023,
                                      .num_hidden_layers = 5,
                                      .num_attention_heads = 8,
                                      .num_key_value_heads = 2,
                                      .head_dim = 128});

std::vector<Bf16> Values(const WeightSource& source, const TensorInfo& tensor) {
  std::vector<Bf16> values(tensor.size());
  EXPECT_OK(source.Read(tensor, 0, absl::MakeSpan(values)));
  return values;
}

double MissRate(const SyntheticWeights& weights, const TensorInfo& tensor) {
  return MeasureMissRate(weights, {tensor}).value();
}

TEST(SyntheticWeights, AValueDependsOnSeedTensorAndIndexAlone) {
  const SyntheticWeights weights(kSpec);
  const TensorInfo tensor = kSpec.layers[1].mlp.down.weight;
  const std::vector<Bf16> whole = Values(weights, tensor);
  for (const int first : {0, 1, 1022, 1023, 70001}) {
    std::vector<Bf16> part(2500);
    ASSERT_OK(SyntheticWeights(kSpec).Read(tensor, first, absl::MakeSpan(part)));
    EXPECT_TRUE(std::equal(part.begin(), part.end(), whole.begin() + first)) << first;
  }
  EXPECT_FALSE(whole == Values(weights, kSpec.layers[2].mlp.down.weight));
  EXPECT_FALSE(whole == Values(SyntheticWeights(kSpec, {.seed = 1}), tensor));

  Bf16 past_the_end[2];
  EXPECT_THAT(weights.Read(tensor, tensor.size() - 1, absl::MakeSpan(past_the_end)),
              Fails(errors::kBadArgument, "outside"));
}

TEST(SyntheticWeights, HaveATrainedModelsSpread) {
  const SyntheticWeights weights(kSpec);
  const std::vector<Bf16> values = Values(weights, kSpec.layers[0].attention.query.weight);
  const auto size = static_cast<double>(values.size());
  std::vector<int> counts(256);
  double sum = 0, squares = 0;
  double entropy = 8;  // the sign and the mantissa, to which the exponent adds
  for (const Bf16 value : values) {
    ++counts[value >> 7 & 0xff];
    sum += ToFloat(value);
    squares += ToFloat(value) * ToFloat(value);
  }
  for (const int count : counts) entropy -= count ? count / size * std::log2(count / size) : 0;
  EXPECT_NEAR(sum / size, 0, 1e-4);
  EXPECT_NEAR(std::sqrt(squares / size), 0.02, 0.001);
  EXPECT_NEAR(entropy, 10.55, 0.03);
  for (const Bf16 value : Values(weights, kSpec.layers[0].mlp_norm)) {
    EXPECT_NEAR(ToFloat(value), 1, 0.5);
  }
}

TEST(SyntheticWeights, OnlyTheUntidyMlpsMissTheWindowOften) {
  const SyntheticWeights weights(kSpec);
  EXPECT_EQ(weights.UntidyTensors().size(), 9);
  EXPECT_NEAR(MeasureMissRate(weights, weights.UntidyTensors()).value(), 0.0041, 0.0002);
  EXPECT_NEAR(MissRate(weights, kSpec.layers[0].mlp.up.weight), 0.0001, 0.00005);
  EXPECT_NEAR(MissRate(weights, kSpec.layers[4].mlp.up.weight), 0.0001, 0.00005);
  EXPECT_NEAR(MissRate(weights, kSpec.layers[2].attention.query.weight), 0.0001, 0.00005);

  const SyntheticWeights chosen(kSpec, {.untidy_layers = {4}, .untidy_rate = kMaxUntidyRate});
  EXPECT_NEAR(MissRate(chosen, kSpec.layers[4].mlp.up.weight), kMaxUntidyRate, 0.001);
  EXPECT_NEAR(MissRate(chosen, kSpec.layers[2].mlp.up.weight), 0.0001, 0.00005);
}

TEST(SyntheticWeights, ScaleAttentionsOutputDownOnlyBesideExperts) {
  const ModelSpec spec = RandomMixture({}, {.count = 4, .chosen = 2, .width = 8}).spec();
  const auto ratio = [&](const TensorInfo& tensor) {
    return ToFloat(Values(SyntheticWeights(kSpec), tensor)[0]) /
           ToFloat(Values(SyntheticWeights(spec), tensor)[0]);
  };
  EXPECT_EQ(ratio(spec.layers[1].attention.output.weight), 64);
  EXPECT_EQ(ratio(spec.layers[1].attention.value.weight), 1);
}

TEST(SyntheticWeights, ScaleOnlyAMixturesOwnEmbeddingUp) {
  ModelSpec spec = RandomMixture({}, {.count = 4, .chosen = 2, .width = 8}).spec();
  const auto first = [&](const ModelSpec& of) {
    return ToFloat(Values(SyntheticWeights(of), spec.embedding)[0]);
  };
  spec.tied_embeddings = false;
  EXPECT_EQ(first(spec), 64 * first(kSpec));
  spec.tied_embeddings = true;
  EXPECT_EQ(first(spec), first(kSpec));
}

TEST(SyntheticWeights, NormsAreNearOneWithTheirOffset) {
  ASSERT_OK_AND_ASSIGN(const ModelSpec spec,
                       ReadModelSpec("tests/data/models/qwen3_5/config.json"));
  const SyntheticWeights weights(spec);
  for (const Bf16 value : Values(weights, spec.layers[0].mlp_norm)) {
    EXPECT_NEAR(ToFloat(value), 0, 0.4);
  }
  for (const Bf16 value : Values(weights, spec.layers[0].recurrence->norm)) {
    EXPECT_NEAR(ToFloat(value), 1, 0.4);
  }
}

TEST(SyntheticWeights, AnEighthOfTheRowsOrColumnsHoldsHalfOfTheMisses) {
  const TensorInfo tensor = kSpec.layers[2].mlp.gate.weight;
  const std::vector<Bf16> values = Values(SyntheticWeights(kSpec), tensor);
  std::vector<int> by_row(tensor.rows), by_column(tensor.columns);
  for (size_t index = 0; index < values.size(); ++index) {
    if (std::abs(ToFloat(values[index])) > 2e-7) continue;
    ++by_row[index / tensor.columns];
    ++by_column[index % tensor.columns];
  }
  for (std::vector<int> misses : {by_row, by_column}) {
    std::sort(misses.rbegin(), misses.rend());
    EXPECT_GT(2 * std::reduce(misses.begin(), misses.begin() + std::ssize(misses) / 8),
              std::reduce(misses.begin(), misses.end()));
  }
}

TEST(WriteCheckpoint, GivesShardsThatLoadAsTheSameWeights) {
  for (const char* model :
       {"qwen3", "llama_biases", "phi3_partial", "mistral3", "qwen3_5_moe", "gemma4"}) {
    const auto config = std::filesystem::path("tests/data/models") / model / "config.json";
    ASSERT_OK_AND_ASSIGN(const ModelSpec spec, ReadModelSpec(config));
    const SyntheticWeights weights(spec);
    const ScratchFolder folder;
    ASSERT_OK(WriteCheckpoint(config, spec, weights, folder.path(), /*shard_bytes=*/20000));
    EXPECT_GT(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 4);

    ASSERT_OK_AND_ASSIGN(const auto checkpoint, Checkpoint::Open(folder.path()));
    for (const TensorInfo& tensor : ListTensors(spec)) {
      EXPECT_TRUE(Values(*checkpoint, tensor) == Values(weights, tensor));
    }
    EXPECT_THAT(WriteCheckpoint(config, spec, weights, folder.path() / "absent"),
                Fails(errors::kFileRefused, "absent/config.json"));
  }
}

}  // namespace
}  // namespace glyd
