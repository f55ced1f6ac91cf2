// The launches of a model whose weights are in host memory.
#include "tests/core/api/harness.h"
#include "tests/dispatch/gpu/cards.h"
#include "tests/graphs/driver.h"
#include "tests/support/random_mixture.h"

namespace glyd {
namespace {

bool Is(const Launch& launch, const char* kernel) {
  return launch.kernel.find(kernel) != std::string::npos;
}

// A product that started early would load the matrix that was in the buffer before.
TEST(Offload, AProductWaitsForItsMatrixToArrive) {
  InsertCard(kHopper);
  const RandomModel model;
  Driver driver({"fake", true}, model, {.offloaded_matrices = 3});
  driver.Queue({{0, 0, 7}});
  const std::vector<Launch>& launches = Launches();
  int fetches = 0;
  for (size_t i = 1; i < launches.size(); ++i) {
    if (!Is(launches[i - 1], "FetchBlocks")) continue;
    ++fetches;
    EXPECT_TRUE(Is(launches[i], "Product") && !launches[i].dependent) << launches[i].kernel;
  }
  EXPECT_EQ(fetches, 3);
}

TEST(Offload, OnlyALongPromptWithRoomForTwoLayersFetchesAhead) {
  const RandomMixture model({.layers = 4}, {.count = 8, .chosen = 2, .width = 64});
  const auto layers_fetched_by_kernels = [&](int tokens, int64_t cache_bytes) {
    InsertCard(kHopper);
    Driver driver({"fake", true}, model, {.expert_cache_bytes = cache_bytes});
    driver.Reserve(0, tokens);
    Require(driver.Prefill({0, 0, model.Tokens(tokens), true}));
    return std::ranges::count_if(Launches(),
                                 [](const Launch& each) { return Is(each, "FetchBlocks"); });
  };
  EXPECT_EQ(layers_fetched_by_kernels(500, 1 << 30), 1);
  EXPECT_EQ(layers_fetched_by_kernels(500, 0), 4);
  EXPECT_EQ(layers_fetched_by_kernels(50, 1 << 30), 4);
}

constexpr char kMixture[] = "tests/data/models/qwen3_moe";

Facts Estimate(const char* folder, const Settings& settings) {
  Owned<glyd_facts> facts;
  Must(glyd_model_estimate(folder, Options(settings), facts.out()));
  return FactsOf(facts);
}

// With a budget that is one byte short of the whole model.
Settings TooTightFor(const char* folder) {
  const Settings usual = {{"layout", "bf16"}, {"embedding", "device"}, {"context", 1024}};
  return usual + Settings{{"memory_budget", Estimate(folder, usual).Int("total_bytes") - 1}};
}

TEST(Offload, AMixtureThatDoesNotFitLoadsAsItsEstimateSays) {
  InsertCard(kHopper);
  const Settings tight = TooTightFor(kMixture);
  const Facts plan = Estimate(kMixture, tight);
  ASSERT_TRUE(plan.Int("fits"));
  ASSERT_GT(plan.Int("expert_cache_bytes"), 0);
  Owned<glyd_model> model;
  Must(glyd_model_load(kMixture, Options(tight), model.out()));
  const Facts facts = FactsOf(model);
  EXPECT_EQ(facts.Int("host_weight_bytes"), plan.Int("host_expert_bytes"));
  EXPECT_GE(facts.Int("expert_cache_bytes"), plan.Int("host_expert_bytes") / 2);
  EXPECT_LE(facts.Int("expert_cache_bytes"), plan.Int("expert_cache_bytes"));
}

TEST(Offload, ADenseModelThatDoesNotFitLoadsOnlyWithTheOption) {
  InsertCard(kHopper);
  const Settings tight = TooTightFor(kChatModel), offload = tight + Settings{{"offload", 1}};
  Owned<glyd_model> model;
  EXPECT_TRUE(FailsWith(glyd_model_load(kChatModel, Options(tight), model.out()), GLYD_ERROR_MEMORY,
                        "--offload"));
  Must(glyd_model_load(kChatModel, Options(offload), model.out()));
  EXPECT_GT(FactsOf(model).Int("host_weight_bytes"), 0);
  EXPECT_EQ(FactsOf(model).Int("host_weight_bytes"),
            Estimate(kChatModel, offload).Int("offloaded_bytes"));
}

TEST(Offload, ALoadThatCannotPinSaysWhatToDoAndKeepsNothingPinned) {
  InsertCard(kHopper);
  const Settings tight = TooTightFor(kMixture);
  Card card = kHopper;
  card.pinned_allocations = 3;  // for results, for reading, and for the first of two layers
  InsertCard(card);
  for (int attempt = 0; attempt < 2; ++attempt) {
    Owned<glyd_model> model;
    EXPECT_TRUE(FailsWith(glyd_model_load(kMixture, Options(tight), model.out()), GLYD_ERROR_MEMORY,
                          "close other programs"));
  }
  ++card.pinned_allocations;
  InsertCard(card);
  Owned<glyd_model> model;
  Must(glyd_model_load(kMixture, Options(tight), model.out()));
}

}  // namespace
}  // namespace glyd
