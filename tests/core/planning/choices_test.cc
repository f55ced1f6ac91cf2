// The engine's choices that need no model: which device, which arrangement, and which guesses.
#include "core/base/show_size.h"
#include "core/engine/speculation.h"
#include "core/families/config.h"
#include "core/families/decoder.h"
#include "core/planning/device_choice.h"
#include "core/planning/fitter.h"
#include "core/planning/load_plan.h"
#include "tests/support/testing.h"

namespace glyd {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
constexpr auto kUnavailable = errors::kUnavailable;

absl::StatusOr<DeviceChoice> Choose(const char* device, const CudaSurvey& survey, int busy = -1) {
  return ChooseDevice(ParseDevice(device).value(), survey, [&](int index) {
    return index == busy ? CudaObstacle{CudaProblem::kNoDevice, "busy"} : CudaObstacle{};
  });
}

TEST(DeviceChoiceTest, EachProblemIsAReasonForAutoAndAnErrorForCuda) {
  for (const CudaProblem problem :
       {CudaProblem::kNotBuilt, CudaProblem::kNoDriver, CudaProblem::kOldDriver,
        CudaProblem::kNoDevice, CudaProblem::kUnsupportedDevice}) {
    const CudaSurvey survey{.problem = problem, .advice = "what to do"};
    ASSERT_OK_AND_ASSIGN(const DeviceChoice choice, Choose("auto", survey));
    EXPECT_EQ(choice.name(), "cpu");
    EXPECT_EQ(choice.problem, problem);
    EXPECT_EQ(choice.advice, "what to do");
    EXPECT_THAT(Choose("cuda", survey), Fails(kUnavailable, "what to do"));
  }
}

TEST(DeviceChoiceTest, AnUnsupportedGpuIsPassedOverUnlessItIsNamed) {
  const CudaSurvey survey{.devices = {{.index = 0, .name = "old", .lack = "is only 7.5"},
                                      {.index = 1, .supported = true},
                                      {.index = 2, .supported = true}}};
  EXPECT_EQ(Choose("auto", survey).value().name(), "cuda:1");
  EXPECT_EQ(Choose("cuda", survey).value().name(), "cuda:1");
  EXPECT_EQ(Choose("cuda:2", survey).value().name(), "cuda:2");
  EXPECT_EQ(Choose("auto", survey, 1).value().name(), "cuda:2");
  EXPECT_THAT(Choose("cuda:1", survey, 1), Fails(kUnavailable, "busy"));
  EXPECT_THAT(Choose("cuda:0", survey), Fails(kUnavailable, "7.5"));
  EXPECT_THAT(Choose("cuda:3", survey), Fails(kUnavailable, "no cuda:3"));
  for (const char* wrong : {"gpu", "cuda:", "cuda:1x", "cuda:-1", "cuda:99999999999"}) {
    EXPECT_THAT(ParseDevice(wrong), Fails(errors::kBadArgument, wrong));
  }
}

constexpr int64_t GiB(double count) { return static_cast<int64_t>(count * (1 << 30)); }

TEST(ShowBytesTest, AFigureToTakeAsABudgetIsNeverTooSmall) {
  EXPECT_EQ(ShowBytes(GiB(10.741)), "10.74 GiB");
  EXPECT_EQ(ShowEnoughBytes(GiB(10.741)), "10.75 GiB");
  EXPECT_EQ(ShowEnoughBytes(GiB(8)), "8.00 GiB");
  EXPECT_EQ(ShowEnoughBytes((48 << 20) + 1), "48.1 MiB");
  EXPECT_EQ(ShowEnoughBytes(12345), "12345 bytes");
}

ModelSpec Qwen3(int layers, int hidden, int intermediate, int heads) {
  ModelSpec spec = PlainDecoder({.vocab_size = 151936,
                                 .hidden_size = hidden,
                                 .intermediate_size = intermediate,
                                 .num_hidden_layers = layers,
                                 .num_attention_heads = heads,
                                 .num_key_value_heads = 8,
                                 .head_dim = 128,
                                 .max_position_embeddings = 40960});
  AddQueryKeyNorms(spec);
  return spec;
}

std::string Summary(const LoadPlan& plan) {
  return std::string(plan.shortfall.ok() ? "" : "not ") + LayoutName(plan.executor.layout) +
         (plan.executor.host_embedding ? " host" : "");
}

class GpuPlanTest : public testing::Test {
 protected:
  void SetUp() override {
    const CudaSurvey survey = SurveyCuda();
    if (survey.problem == CudaProblem::kNotBuilt) GTEST_SKIP() << survey.advice;
  }

  LoadPlan Plan(int64_t free, const LoadOptions& options = {}) const {
    return PlanLoad(spec_, options, {.gpu = 0}, {90, free}).value();
  }

  ModelSpec spec_ = Qwen3(36, 4096, 12288, 32);
};

TEST_F(GpuPlanTest, ACardThatMemoryBoundsTriesSmallestFirst) {
  const auto plan = [&](int64_t free) {
    return Summary(PlanLoad(spec_, {}, {.gpu = 0, .bytes_per_clock = 3}, {89, free}).value());
  };
  EXPECT_EQ(plan(GiB(24)), "smallest");
  EXPECT_EQ(plan(GiB(11.2)), "smallest host");
}

TEST_F(GpuPlanTest, DraftsAreLookedUpAndPagesSharedWhereThatChangesNoReply) {
  const LoadPlan usual = Plan(GiB(80));
  EXPECT_TRUE(usual.looks_up_drafts && usual.shares_pages);
  EXPECT_FALSE(Plan(GiB(80), {.draft = "none"}).looks_up_drafts);
  EXPECT_FALSE(PlanLoad(spec_, {}, {}, {}).value().looks_up_drafts);
  for (const char* draft : {"", "none"}) {
    for (const ExecutorOptions& executor :
         {ExecutorOptions{.matmul = Matmul::kCublasLt}, ExecutorOptions{.fallback = {"down"}}}) {
      const LoadPlan plan = Plan(GiB(80), {.executor = executor, .draft = draft});
      EXPECT_FALSE(plan.looks_up_drafts || plan.shares_pages);
    }
  }
}

TEST_F(GpuPlanTest, Qwen3FitsTheBudgetsOfATwelveAndATwentyGigabyteCard) {
  for (const auto& [spec, budget] :
       {std::pair(spec_, GiB(10.7)), {Qwen3(40, 5120, 17408, 40), GiB(19.2)}}) {
    spec_ = spec;
    const LoadOptions options{.executor = {.context = 4096, .memory_budget = budget}};
    const LoadPlan plan = Plan(GiB(80), options);
    EXPECT_EQ(Summary(plan), "smallest host") << plan.shortfall;
    const LoadPlan desktop = PlanLoad(spec, options, {.gpu = 0}, {89, GiB(80)}).value();
    EXPECT_EQ(Summary(desktop), "smallest host") << desktop.shortfall;
    EXPECT_LE(plan.memory.total_bytes(), budget);
    EXPECT_EQ(plan.memory.cache_bytes, int64_t{4096} * spec.layers.size() * 2 * 8 * 128 * 2);
    EXPECT_GT(plan.memory.host_bytes, int64_t{2} * spec.vocabulary * spec.hidden);
  }
}

TEST_F(GpuPlanTest, LessMemoryTakesEachSlowerArrangementInTurn) {
  spec_ = Qwen3(40, 5120, 17408, 40);
  for (const int context : {4096, 0}) {
    std::vector<std::string> seen;
    for (int64_t free = GiB(23); free > GiB(18); free -= GiB(0.25)) {
      const LoadPlan plan = Plan(free, {.executor = {.context = context}});
      EXPECT_EQ(plan.available_bytes, free - kReservedGpuBytes);
      EXPECT_EQ(plan.shortfall.ok(), plan.memory.total_bytes() <= free - kReservedGpuBytes);
      EXPECT_TRUE(plan.executor.context >= 4096 || Summary(plan).ends_with("smallest host"));
      if (seen.empty() || seen.back() != Summary(plan)) seen.push_back(Summary(plan));
    }
    EXPECT_THAT(
        seen, ElementsAre("12bit", "12bit host", "smallest", "smallest host", "not smallest host"));
  }
}

TEST_F(GpuPlanTest, WithNoneRequestedTheContextIsTheLongestThatFits) {
  EXPECT_EQ(Plan(GiB(80)).executor.context, 40960);
  for (const int64_t free : {GiB(16), GiB(10.75)}) {
    const LoadPlan plan = Plan(free);
    LoadOptions options{.layout = plan.executor.layout,
                        .host_embedding = plan.executor.host_embedding,
                        .executor = {.context = plan.executor.context}};
    EXPECT_OK(Plan(free, options).shortfall);
    options.executor.context += kPagePositions;
    EXPECT_THAT(Plan(free, options).shortfall.ToString(),
                HasSubstr("a context of " + std::to_string(plan.executor.context)));
  }
}

TEST_F(GpuPlanTest, WhatIsAskedForIsKeptAndAShortfallSaysWhatWouldFit) {
  EXPECT_EQ(Summary(Plan(GiB(80), {.host_embedding = true})), "12bit host");
  EXPECT_EQ(Summary(Plan(GiB(16), {.layout = Layout::kBf16})), "bf16 host");
  EXPECT_EQ(Summary(Plan(GiB(12), {.host_embedding = false})), "smallest");
  EXPECT_THAT(Plan(GiB(14), {.layout = Layout::kBf16}).shortfall.ToString(),
              testing::AllOf(HasSubstr("the GPU has 14.00 GiB free"),
                             HasSubstr("would fit with layout 12bit and a context of")));
  EXPECT_THAT(Plan(GiB(80), {.executor = {.memory_budget = GiB(8)}}).shortfall.ToString(),
              HasSubstr("the memory budget is 8.00 GiB; nothing fits"));
  EXPECT_THAT(Plan(0).shortfall.ToString(), HasSubstr("the GPU has 0 bytes free"));
  spec_.tied_embeddings = true;
  EXPECT_EQ(Summary(Plan(GiB(80), {.host_embedding = true})), "12bit");
}

TEST_F(GpuPlanTest, TheHostsMemoryLimitsWhatIsKeptThere) {
  const auto plan = [&](int64_t free, int64_t free_on_host) {
    return PlanLoad(spec_, {.executor = {.context = 4096, .threads = 2}}, {.gpu = 0},
                    {90, free, free_on_host})
        .value();
  };
  EXPECT_EQ(Summary(plan(GiB(12.25), GiB(64))), "12bit host");
  EXPECT_EQ(Summary(plan(GiB(12.25), GiB(1))), "smallest");
  EXPECT_THAT(plan(GiB(80), GiB(0.1)).shortfall,
              Fails(errors::kOutOfMemory, "64.0 MiB of host memory"));
  EXPECT_EQ(plan(GiB(24), GiB(512)).executor.parking_bytes, GiB(24) - kReservedGpuBytes);
  EXPECT_EQ(plan(GiB(24), GiB(16)).executor.parking_bytes, (GiB(15) - (64 << 20)) / 4);
}

TEST_F(GpuPlanTest, ExpertsThatDoNotFitAreCachedInWhatIsLeft) {
  TEST_DATA_OR_SKIP(data);
  spec_ = ReadModelSpec(data / "configs/Qwen3-30B-A3B.json").value();
  const LoadPlan whole = Plan(GiB(80));
  EXPECT_EQ(whole.executor.expert_cache_bytes, std::nullopt);
  EXPECT_TRUE(whole.looks_up_drafts);
  for (const int64_t budget : {GiB(22), GiB(11), GiB(4.5)}) {
    for (const int context : {0, 512, 8192}) {
      SCOPED_TRACE(testing::Message() << budget << " bytes, context " << context);
      const LoadPlan plan =
          Plan(GiB(80), {.executor = {.context = context, .memory_budget = budget}});
      ASSERT_EQ(Summary(plan), "smallest host") << plan.shortfall;
      EXPECT_EQ(plan.executor.expert_cache_bytes, plan.placed.expert_cache);
      EXPECT_GE(plan.executor.context, context > 0 ? context : kModestContext);
      EXPECT_LE(plan.memory.total_bytes(), budget);
      EXPECT_GT(plan.memory.total_bytes(), budget * 15 / 16);
      // Other conversations have room, however short the context.
      const int64_t for_kv = budget - plan.memory.total_bytes() + plan.memory.cache_bytes;
      EXPECT_GE(for_kv, plan.placed.expert_cache / 16);
      EXPECT_GT(plan.memory.host_bytes, GiB(36));
      EXPECT_FALSE(plan.looks_up_drafts);
    }
  }
  EXPECT_THAT(Plan(GiB(2)).shortfall, Fails(errors::kOutOfMemory, "the experts on the host"));
  EXPECT_FALSE(PlanLoad(spec_, {}, {}, {.free_bytes = GiB(24)}).value().shortfall.ok());
}

TEST_F(GpuPlanTest, WhereTheHostIsShortTheFirstLayersExpertsAreOnTheDeviceAlone) {
  TEST_DATA_OR_SKIP(data);
  spec_ = ReadModelSpec(data / "configs/Qwen3-30B-A3B.json").value();
  const auto plan = [&](const Hardware& hardware) {
    return PlanLoad(spec_, {}, {.gpu = 0}, hardware).value();
  };
  EXPECT_EQ(plan({90, GiB(23), GiB(60)}).executor.resident_expert_layers, 0);
  for (const Hardware& hardware :
       {Hardware{90, GiB(23), GiB(29)}, Hardware{90, GiB(23), GiB(60), true, GiB(27)}}) {
    const LoadPlan found = plan(hardware);
    ASSERT_OK(found.shortfall);
    EXPECT_LE(found.memory.host_bytes, hardware.AvailableToPin());
    EXPECT_GT(found.memory.host_bytes, hardware.AvailableToPin() - GiB(0.8));  // one layer's
    EXPECT_LE(found.memory.total_bytes(), found.available_bytes);
    EXPECT_GT(found.placed.expert_cache, GiB(7));
  }
  EXPECT_THAT(plan({90, GiB(11), GiB(16)}).shortfall,
              Fails(errors::kOutOfMemory, "more on either"));
  EXPECT_THAT(plan({90, GiB(11), GiB(30), true, GiB(14)}).shortfall,
              Fails(errors::kOutOfMemory, "can be pinned"));
}

TEST_F(GpuPlanTest, TrailingPagesShortenNeitherContextNorChunksBesideAnExpertCache) {
  TEST_DATA_OR_SKIP(data);
  for (const char* config : {"configs/Qwen3.5-35B-A3B.json", "configs/gemma-4-26B-A4B.json"}) {
    spec_ = ReadModelSpec(data / config).value();
    const LoadPlan plan = Plan(GiB(12));
    ASSERT_OK(plan.shortfall);
    EXPECT_GT(plan.placed.expert_cache, GiB(5)) << config;
    EXPECT_GT(plan.executor.context, 16384) << config;
    EXPECT_EQ(plan.chunk, kMaxChunk) << config;
    EXPECT_LE(plan.memory.total_bytes(), plan.available_bytes) << config;
  }
}

TEST_F(GpuPlanTest, OffloadingMovesAsFewMatricesAsWillDo) {
  spec_ = Qwen3(40, 5120, 17408, 40);
  EXPECT_EQ(Plan(GiB(24), {.offload = true}).executor.offloaded_matrices, 0);
  const LoadPlan plan = Plan(GiB(16), {.offload = true});
  EXPECT_EQ(Summary(plan), "smallest host") << plan.shortfall;
  EXPECT_EQ(plan.executor.context, kModestContext);
  EXPECT_GT(plan.memory.host_bytes, plan.placed.offloaded);
  EXPECT_LE(plan.memory.total_bytes(), plan.available_bytes);
  ExecutorOptions fewer = plan.executor;
  --fewer.offloaded_matrices;
  EXPECT_GT(EstimateMemory(PlanStep(spec_), fewer, {90}).total_bytes(), plan.available_bytes);

  EXPECT_THAT(Plan(GiB(16)).shortfall.ToString(),
              testing::AllOf(HasSubstr("(--offload) to keep " + ShowBytes(plan.placed.offloaded)),
                             HasSubstr("tokens/s")));
  // Not where it would not help.
  for (const Hardware& hardware :
       {Hardware{90, GiB(1)}, Hardware{90, GiB(16), GiB(2)}, Hardware{.free_bytes = GiB(16)}}) {
    const auto shortfall = [&](bool offload) {
      return PlanLoad(spec_, {.offload = offload}, {}, hardware).value().shortfall;
    };
    EXPECT_THAT(shortfall(false).ToString(), testing::Not(HasSubstr("offload")));
    EXPECT_FALSE(shortfall(true).ok());
  }
}

TEST_F(GpuPlanTest, ATableOfPerLayerEmbeddingsIsAlwaysOnTheHost) {
  TEST_DATA_OR_SKIP(data);
  spec_ = ReadModelSpec(data / "shapes/gemma-4-E4B.json").value();
  const int64_t table = spec_.layer_inputs->table.size() * int64_t{sizeof(Bf16)};
  EXPECT_GT(Plan(GiB(80)).memory.host_bytes, table);
  EXPECT_OK(Plan(GiB(80), {.executor = {.context = 8192, .memory_budget = GiB(7.2)}}).shortfall);
}

TEST(CpuPlanTest, TheBudgetAndTheFreeMemoryBothLimit) {
  const auto plan = [](int64_t budget, int64_t free) {
    return PlanLoad(Qwen3(36, 4096, 12288, 32),
                    {.host_embedding = true, .executor = {.threads = 2, .memory_budget = budget}},
                    {}, {.free_bytes = free})
        .value();
  };
  EXPECT_EQ(Summary(plan(0, GiB(64))), "12bit");
  EXPECT_EQ(plan(0, GiB(64)).executor.context, 40960);
  EXPECT_EQ(plan(0, GiB(64)).available_bytes, GiB(60));
  EXPECT_EQ(plan(0, GiB(64)).executor.parking_bytes, 0);
  EXPECT_EQ(Summary(plan(GiB(11.5), GiB(64))), "smallest");
  EXPECT_EQ(Summary(plan(GiB(10), GiB(64))), "not smallest");
  EXPECT_EQ(Summary(plan(0, GiB(12.25))), "smallest");
  EXPECT_THAT(plan(GiB(64), GiB(8)).shortfall,
              Fails(errors::kOutOfMemory, "has 8.00 GiB of RAM available"));
}

TEST(CpuPlanTest, WindowsAndRecurrentLayersTakeAFixedShareOfALongContext) {
  TEST_DATA_OR_SKIP(data);
  const auto plan = [&](const char* config, int context) {
    return PlanLoad(ReadModelSpec(data / config).value(),
                    {.executor = {.context = context, .threads = 2}, .chunk = kMaxChunk}, {}, {})
        .value();
  };
  const LoadPlan gemma = plan("shapes/gemma-4-12B.json", 32768);
  EXPECT_EQ(gemma.memory.cache_bytes, int64_t{512 + 50 * 20} << 20);
  EXPECT_LE(gemma.memory.cache_bytes, GiB(1.6));
  EXPECT_EQ(gemma.chunk, 1024);
  EXPECT_FALSE(plan("shapes/gemma-4-12B.json", 3200).executor.trailing_pages);
  EXPECT_EQ(plan("configs/Mistral-7B-v0.1.json", 32768).memory.cache_bytes, int64_t{194 * 8} << 20);

  const LoadPlan qwen = plan("shapes/Qwen3.5-9B.json", 32768);
  EXPECT_EQ(qwen.memory.cache_bytes >> 20, 1024 + 366);
  EXPECT_EQ(qwen.chunk, kMaxChunk);
}

TEST(LookupTest, FollowsTheLongestAndThenTheLatestMatch) {
  const auto guess = [](const std::vector<int32_t>& tokens) {
    return NewLookupDrafter()->Predict(tokens, 3);
  };
  EXPECT_THAT(guess({1, 2, 3, 4, 5, 6, 9, 2, 3, 7, 1, 2, 3}), ElementsAre(4, 5, 6));
  EXPECT_THAT(guess({2, 3, 4, 2, 3, 5, 6, 2, 3}), ElementsAre(5, 6, 2));
  EXPECT_THAT(guess({1, 2, 1, 2}), ElementsAre(1, 2, 1));
  EXPECT_THAT(guess({1, 2, 3, 2}), ElementsAre());
  EXPECT_THAT(guess({1}), ElementsAre());
}

}  // namespace
}  // namespace glyd
