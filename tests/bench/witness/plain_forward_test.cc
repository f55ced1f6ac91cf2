// The plain forward pass judges the executors, so transformers judges it.
#include "bench/witness/plain_forward.h"

#include <map>
#include <mutex>

#include "core/checkpoint/checkpoint.h"
#include "tests/support/reference_logits.h"
#include "tests/support/testing.h"

namespace glyd {
namespace {

class PlainForwardTest : public testing::TestWithParam<ReferenceModel> {};
INSTANTIATE_TEST_SUITE_P(, PlainForwardTest, testing::ValuesIn(ReferenceModels()),
                         testing::PrintToStringParamName());

TEST_P(PlainForwardTest, AgreesWithTransformers) {
  const ReferenceModel& reference = GetParam();
  const int context = static_cast<int>(reference.tokens.size());
  ASSERT_OK_AND_ASSIGN(const auto files, Checkpoint::Open(reference.folder, {.context = context}));
  ASSERT_OK_AND_ASSIGN(const auto logits, PlainLogits(files->spec(), *files, reference.tokens));
  EXPECT_LT(reference.RelativeError(logits), 1e-4);
}

// Counts the values that are read of each tensor, and fails for the one that is `damaged`.
struct WatchedSource : WeightSource {
  absl::Status Read(const TensorInfo& tensor, int64_t first, absl::Span<Bf16> out) const override {
    if (tensor.name == damaged) return errors::Damaged(tensor.name);
    const std::lock_guard lock(mutex);
    values_read[tensor.name] += std::ssize(out);
    return files->Read(tensor, first, out);
  }

  std::unique_ptr<Checkpoint> files =
      Checkpoint::Open(ReferenceModelNamed("qwen3_moe").folder).value();
  std::string damaged;
  mutable std::mutex mutex;
  mutable std::map<std::string, int64_t> values_read;
};

TEST(PlainReadingTest, TakesEachLayersWeightsOnce) {
  const WatchedSource source;
  const ModelSpec& spec = source.files->spec();
  ASSERT_OK(PlainLogits(spec, source, {1, 2, 3, 4, 5, 6, 7, 8}));
  for (const TensorInfo& tensor : ListTensors(spec)) {
    if (tensor.layer < 0) continue;
    EXPECT_LE(source.values_read[tensor.name], tensor.size()) << tensor.name;
  }
}

TEST(PlainReadingTest, LeavesOutTheExpertsThatAreNotChosen) {
  const WatchedSource source;
  const ModelSpec& spec = source.files->spec();
  ASSERT_OK(PlainLogits(spec, source, {1}));
  const ExpertsSpec& experts = spec.layers.back().experts.value();
  const auto was_read = [&](const MlpSpec& expert) {
    return source.values_read.contains(expert.up.weight.name);
  };
  EXPECT_EQ(std::ranges::count_if(experts.each, was_read), experts.chosen);
}

TEST(PlainReadingTest, PassesOnAFailure) {
  WatchedSource source;
  const ModelSpec& spec = source.files->spec();
  const LayerSpec& layer = spec.layers[0];
  for (const TensorInfo& tensor : {spec.embedding, layer.mlp_norm, layer.attention.key.weight}) {
    source.damaged = tensor.name;
    EXPECT_THAT(PlainLogits(spec, source, {1, 2}), Fails(errors::kDamaged, tensor.name));
  }
  EXPECT_THAT(PlainLogits(spec, source, {}), Fails(errors::kBadArgument, "no tokens"));
}

}  // namespace
}  // namespace glyd
