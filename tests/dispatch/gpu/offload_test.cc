// The launches of a model whose weights are in host memory.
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

}  // namespace
}  // namespace glyd
