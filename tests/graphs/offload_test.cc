// Where a weight is kept must not change a logit.
#include <cmath>

#include "tests/graphs/driver.h"
#include "tests/support/random_mixture.h"

namespace glyd {
namespace {

constexpr int kLayers = 5;
constexpr ExpertSizes kExperts{.count = 40, .chosen = 4, .width = 72};
constexpr int kLongPrompt = 500;  // whose experts are fetched ahead

// One expert has values of every size, so it is too large for a frame.
class UnevenMixture : public RandomMixture {
 public:
  UnevenMixture() : RandomMixture({.layers = kLayers}, kExperts) {}

  absl::Status Read(const TensorInfo& tensor, int64_t first, absl::Span<Bf16> out) const override {
    GLYD_RETURN_IF_ERROR(RandomModel::Read(tensor, first, out));
    if (tensor.name != spec_.layers[1].experts->each[3].down.weight.name) return absl::OkStatus();
    for (Bf16& value : out) {
      value = ToBf16(std::ldexp(ToFloat(value), -static_cast<int>(first++ % 5) * 16));
    }
    return absl::OkStatus();
  }
};

class OffloadTest : public DeviceTest {
 protected:
  // Prompts and steps of one sequence, in turns, and then batches.
  static Logits Converse(Driver& driver, const RandomModel& model) {
    constexpr int kSecond = 9 + kLongPrompt + 6;
    Logits logits = driver.Run(model.Tokens(kSecond + kLongPrompt + 3),
                               {3, 9, 9 + kLongPrompt, kSecond, kSecond + kLongPrompt});
    Append(logits, driver.PromptAndSample(1, 0, model.Tokens(kLongPrompt, 1)).logits);
    int position = 0;
    for (const int size : {2, 8, 1, 33, kMaxRows - 2, 3}) {
      std::vector<Row> rows;
      for (const int32_t token : model.Tokens(size, position))
        rows.push_back({2, position++, token});
      Append(logits, driver.Step(rows).logits);
    }
    std::vector<Row> others;
    for (int slot = 3; slot < 20; ++slot) others.push_back({slot, 0, slot});
    Append(logits, driver.Step(others).logits);
    return logits;
  }

  // The least cache, a little more than fetching ahead takes, most of the experts, and all of them.
  std::vector<int64_t> CacheSizes(Layout layout) const {
    const int64_t all = Driver(device(), mixture_, {.layout = layout, .expert_cache_bytes = 0})
                            ->facts()
                            .host_weight_bytes;
    return {0, all * 9 / 20, all * 4 / 5, 2 * all};
  }

  const UnevenMixture mixture_;
};
GLYD_ON_EVERY_GPU_PATH(OffloadTest);

TEST_P(OffloadTest, TheExpertCachesSizeChangesNoLogit) {
  Driver whole(device(), mixture_);
  const Logits expected = Converse(whole, mixture_);
  const ExecutorFacts resident = whole->facts();
  EXPECT_GT(resident.expert_reads, 0);
  EXPECT_EQ(resident.expert_misses + resident.fetched_bytes + resident.expert_cache_bytes, 0);

  for (const Layout layout : kLayouts) {
    ExecutorFacts smaller{.expert_misses = INT64_MAX};
    for (const int64_t bytes : CacheSizes(layout)) {
      SCOPED_TRACE(testing::Message() << LayoutName(layout) << ", " << bytes << " bytes");
      Driver cached(
          device(), mixture_,
          {.layout = layout, .graph = layout != Layout::kBf16, .expert_cache_bytes = bytes});
      EXPECT_TRUE(SameBits(Converse(cached, mixture_), expected));
      const ExecutorFacts facts = cached->facts();
      EXPECT_EQ(facts.expert_reads, resident.expert_reads);
      EXPECT_LT(facts.expert_misses, smaller.expert_misses);
      EXPECT_GT(facts.expert_cache_bytes, smaller.expert_cache_bytes);
      EXPECT_TRUE(bytes == 0 || facts.expert_cache_bytes <= bytes);
      smaller = facts;
    }
  }
}

TEST_P(OffloadTest, AStepFetchesWhatItMissesAndNothingElse) {
  const int64_t bytes = CacheSizes(Layout::kBf16)[1];
  Driver driver(device(), mixture_, {.layout = Layout::kBf16, .expert_cache_bytes = bytes});
  for (int reads = 1; reads <= 3; ++reads) {
    driver.Step({{0, 0, 7}});
    const ExecutorFacts facts = driver->facts();
    EXPECT_EQ(facts.expert_reads, reads * kLayers * kExperts.chosen);
    EXPECT_EQ(facts.expert_misses, kLayers * kExperts.chosen);
    EXPECT_EQ(facts.fetched_bytes, facts.host_weight_bytes / kExperts.count * kExperts.chosen);
    EXPECT_EQ(facts.graph_launches, reads);
    EXPECT_EQ(facts.kernel_launches, 0);
  }
}

TEST_P(OffloadTest, ALongPromptLeavesMostOfTheCacheAsItWas) {
  const int64_t bytes = CacheSizes(Layout::kBf16)[2];
  Driver driver(device(), mixture_, {.layout = Layout::kBf16, .expert_cache_bytes = bytes});
  const auto fetched_for_prompt = [&] {
    const int64_t before = driver->facts().fetched_bytes;
    driver.Prompt(0, 0, mixture_.Tokens(kLongPrompt));
    return driver->facts().fetched_bytes - before;
  };
  const int64_t cold = fetched_for_prompt();
  EXPECT_LT(fetched_for_prompt(), cold / 2);
}

TEST_P(OffloadTest, APromptThatIsCancelledWhileItFetchesAheadDoesNoHarm) {
  const std::vector<int32_t> tokens = mixture_.Tokens(kLongPrompt);
  const TokenSpan few = TokenSpan(tokens).first(12);
  const Logits expected = Driver(device(), mixture_).Run(few, {4});
  Driver driver(device(), mixture_, {.expert_cache_bytes = CacheSizes(Layout::kTwelveBit)[1]});
  driver.Reserve(1, kLongPrompt);
  for (int layers = 0; layers < kLayers; ++layers) {
    EXPECT_THAT(driver.Prefill({1, 0, tokens}, [left = layers]() mutable { return left-- == 0; }),
                Fails(errors::kCancelled, ""));
    EXPECT_TRUE(SameBits(driver.Run(few, {0, 8}), expected)) << layers;
  }
}

TEST_P(OffloadTest, OffloadedMatricesChangeNoLogit) {
  const RandomModel model = RandomModel::Uneven();
  Driver whole(device(), model, {.layout = Layout::kBf16});
  const Logits expected = Converse(whole, model);
  const auto all = static_cast<int>(4 * model.spec().layers.size());
  for (const Layout layout : kLayouts) {
    int64_t on_device = INT64_MAX;
    for (const int count : {3, all}) {
      SCOPED_TRACE(testing::Message() << LayoutName(layout) << ", " << count << " matrices");
      Driver offloaded(device(), model, {.layout = layout, .offloaded_matrices = count});
      offloaded.Step({{0, 0, 7}});
      const ExecutorFacts facts = offloaded->facts();
      EXPECT_EQ(facts.fetched_bytes, facts.host_weight_bytes);
      EXPECT_LT(facts.weight_bytes, on_device);
      on_device = facts.weight_bytes;
      EXPECT_TRUE(SameBits(Converse(offloaded, model), expected));
    }
  }
}

TEST_P(OffloadTest, TheFirstLayersExpertsMayStayOnTheDevice) {
  Driver whole(device(), mixture_);
  Driver mixed(
      device(), mixture_,
      {.expert_cache_bytes = CacheSizes(Layout::kTwelveBit)[1], .resident_expert_layers = 2});
  EXPECT_TRUE(SameBits(Converse(mixed, mixture_), Converse(whole, mixture_)));
  EXPECT_GT(mixed->facts().expert_misses, 0);
  EXPECT_LT(mixed->facts().host_weight_bytes, whole->facts().weight_bytes * 3 / kLayers);
}

TEST_P(OffloadTest, AMixtureMayOffloadItsOtherMatricesToo) {
  Driver whole(device(), mixture_);
  Driver offloaded(
      device(), mixture_,
      {.expert_cache_bytes = CacheSizes(Layout::kTwelveBit)[1], .offloaded_matrices = 9});
  EXPECT_TRUE(SameBits(Converse(offloaded, mixture_), Converse(whole, mixture_)));
}

}  // namespace
}  // namespace glyd
