// What the host does for recurrent layers on a GPU.
#include "tests/dispatch/gpu/cards.h"
#include "tests/graphs/driver.h"
#include "tests/support/random_recurrence.h"

namespace glyd {
namespace {

TEST(RecurrentDispatch, AStepThatGoesOnNeedsNothingFromTheHost) {
  InsertCard(kHopper);
  const RandomRecurrence model;
  Driver driver({"fake", true}, model);
  const auto copies_for_step = [&](int position) {
    const int64_t before = Copies();
    driver.Queue(
        {{0, position, kLastSampled}, {5, position, kLastSampled}, {2, position, kLastSampled}});
    driver.Collect();
    return Copies() - before;
  };
  for (const int slot : {0, 5, 2}) {
    driver.Reserve(slot, 100);
    driver.PromptAndSample(slot, 0, model.Tokens(60));
  }
  EXPECT_EQ(copies_for_step(60), 2) << "the rows and the runs";
  for (int position = 61; position < 70; ++position) EXPECT_EQ(copies_for_step(position), 0);
  EXPECT_EQ(copies_for_step(69), 2) << "which now ask for a replay";
  EXPECT_EQ(driver->facts().graph_launches, 11);
}

TEST(RecurrentDispatch, ADryRunCountsTheStatesAndBothKindsOfPage) {
  InsertCard(kHopper);
  const RandomModel model({.layers = 4, .head_size = 18, .window = 70, .recurrent = true});
  const ExecutorOptions options{.trailing_pages = true, .context = 4096, .threads = 1};
  const MemoryNeeds needs = CudaMemoryNeeds(PlanStep(model.spec()), options, kHopper.capability);
  Driver driver({"fake", true}, model, options);
  driver.Reserve(0, 1);
  Require(driver->SetSampling(0, {.presence_penalty = 1}, std::vector<TokenBias>(512), {}));
  Require(driver->SetMask(0, std::vector<uint32_t>(CeilDiv(model.spec().vocabulary, 32))));
  const ExecutorFacts facts = driver->facts();
  EXPECT_EQ(facts.used_bytes - facts.weight_bytes,
            needs.working_bytes + needs.page_bytes + needs.trailing.bytes);
}

}  // namespace
}  // namespace glyd
