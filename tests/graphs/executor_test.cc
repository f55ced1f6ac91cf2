// The rest of the executor's contract: pending steps, pages, fallbacks, limits and failures.
#include <algorithm>
#include <new>
#include <thread>

#include "graphs/cache_layout.h"
#include "tests/graphs/driver.h"

namespace glyd {
namespace {

using testing::HasSubstr;

class ExecutorTest : public DeviceTest {
 protected:
  absl::Status TryLoad(const WeightSource& source, ExecutorOptions options) const {
    options.context = 256;
    return device().Load(model_.spec(), source, options).status();
  }

  const RandomModel model_{{.layers = 4}};
  const std::vector<int32_t> tokens_ = model_.Tokens(100);
};
GLYD_ON_EVERY_DEVICE(ExecutorTest);

TEST_P(ExecutorTest, FeedsSampledTokensBackWhileRowsJoinAndLeave) {
  struct Life {
    int slot, prompt, first_step, end_step;
  };
  // Slot 3 is used twice, and slot 0 crosses a page's edge while a step is pending.
  const Life lives[] = {{0, 60, 0, 12}, {3, 5, 0, 4}, {63, 1, 2, 9}, {7, 20, 3, 14}, {3, 9, 6, 11}};
  Driver driver(device(), model_);
  const auto start = [&](const Life& life) {
    driver.Reserve(life.slot, life.prompt);
    Require(
        driver->SetSampling(life.slot, {.temperature = 1, .seed = uint64_t(life.prompt)}, {}, {}));
    Require(driver.Prefill({life.slot, 0, model_.Tokens(life.prompt, life.slot), true}));
  };

  std::vector<std::vector<int32_t>> overlapped(std::size(lives));
  std::vector<std::vector<int>> pending;  // which lives each has rows for
  const auto collect_down_to = [&](size_t left) {
    for (; pending.size() > left; pending.erase(pending.begin())) {
      const std::vector<Sampled> sampled = driver.Collect();
      ASSERT_EQ(sampled.size(), pending[0].size());
      for (size_t i = 0; i < sampled.size(); ++i)
        overlapped[pending[0][i]].push_back(sampled[i].chosen.token);
    }
  };
  for (int step = 0; step < 14; ++step) {
    std::vector<Row> rows;
    std::vector<int> owners;
    for (int i = static_cast<int>(std::size(lives)) - 1; i >= 0; --i) {
      const Life& life = lives[i];
      if (step < life.first_step || step >= life.end_step) continue;
      if (step == life.first_step) {
        collect_down_to(kMaxPending - 1);
        start(life);
        pending.push_back({i});
      }
      rows.push_back({life.slot, life.prompt + step - life.first_step, kLastSampled});
      owners.push_back(i);
    }
    collect_down_to(kMaxPending - 1);
    driver.Queue(rows);
    pending.push_back(owners);
  }
  collect_down_to(0);

  for (size_t i = 0; i < std::size(lives); ++i) {
    const Life& life = lives[i];
    start(life);
    std::vector<int32_t> alone = {driver.Collect().at(0).chosen.token};
    for (int step = 0; step < life.end_step - life.first_step; ++step) {
      driver.Queue({{life.slot, life.prompt + step, alone.back()}});
      alone.push_back(driver.Collect().at(0).chosen.token);
    }
    EXPECT_EQ(overlapped[i], alone) << "sequence " << i;
  }
}

TEST_P(ExecutorTest, TheLastSampledTokenIsThatOfASlotsLastRow) {
  Driver driver(device(), model_);
  const StepResult first = driver.Step({{2, 0, 7}, {2, 1, 8}, {2, 2, 9}});
  const int32_t last = first.sampled.at(2).chosen.token;
  ASSERT_NE(first.sampled[1].chosen.token, last);
  const Logits implied = driver.Step({{2, 3, kLastSampled}}).logits;
  EXPECT_TRUE(SameBits(implied, driver.Step({{2, 3, last}}).logits));
}

TEST_P(ExecutorTest, ASequenceGoesOnFromSharedCopiedOrRestoredPages) {
  Driver driver(device(), model_);
  driver.Prompt(0, 0, tokens_);
  const std::vector<PageId> original = driver.Reserve(0, 100);
  const std::vector<PageId> copied = driver.Reserve(1, 100);
  const std::vector<PageId> restored = driver.Reserve(2, 100);
  Require(driver->SetPages(1, PageKind::kLasting, 0, {original[0]}));
  Require(driver->CopyPage(original[1], copied[1]));
  for (int i = 0; i < 2; ++i) driver.WritePage(restored[i], driver.ReadPage(original[i]));
  const Logits expected = driver.Step({{0, 100, 5}}).logits;
  driver.Step({{0, 70, 6}});  // the copies are their own
  EXPECT_TRUE(SameBits(driver.Step({{1, 100, 5}}).logits, expected));
  EXPECT_TRUE(SameBits(driver.Step({{2, 100, 5}}).logits, expected));
}

TEST_P(ExecutorTest, APageReadsBackAsWritten) {
  for (const RandomModel& model : {model_, RandomModel::Uneven()}) {
    Driver driver(device(), model);
    std::vector<Bf16> written(CacheLayout(model.spec()).page_values());
    for (size_t i = 0; i < written.size(); ++i)
      written[i] = static_cast<Bf16>(i * 40503 + i / 65536);
    const PageId page = Require(driver->AllocatePage(PageKind::kLasting));
    driver.WritePage(page, written);
    EXPECT_TRUE(driver.ReadPage(page) == written);
  }
}

TEST_P(ExecutorTest, APageHasTheStatedOrder) {
  constexpr int kWritten = 10;
  for (const RandomModel& model : {model_, RandomModel::Uneven()}) {
    // The values of the written positions, whose neighbours keep their NaNs.
    const auto written_values = [&](const TestDevice& on) {
      Driver driver(on, model);
      driver.Prompt(0, 0, model.Tokens(kWritten));
      const std::vector<Bf16> page = driver.ReadPage(driver.Reserve(0, 1)[0]);
      std::vector<float> values;
      for (int position = 0; position < kWritten; ++position) {
        CacheLayout(model.spec())
            .ForEachRun(PageKind::kLasting, position, [&](size_t offset, size_t size) {
              for (size_t i = offset / 2; i < (offset + size) / 2; ++i)
                values.push_back(ToFloat(page[i]));
            });
      }
      return values;
    };
    const std::vector<float> expected = written_values(YardstickFor(device()));
    EXPECT_TRUE(WithinRounding(written_values(device()), expected, expected.size() / kWritten));
  }
}

TEST_P(ExecutorTest, APageMayBeFreedAndReusedWhileAStepIsPending) {
  Driver driver(device(), model_);
  driver.Prompt(0, 0, TokenSpan(tokens_).first(30));
  const RankedToken expected = driver.Step({{0, 30, 4}}).sampled.at(0).chosen;
  driver.Queue({{0, 30, 4}});
  driver->FreePage(driver.Reserve(0, 1)[0]);
  driver.Reserve(1, 1);
  EXPECT_EQ(driver.Collect().at(0).chosen.log_probability, expected.log_probability);
}

TEST_P(ExecutorTest, StepsAllocateNothing) {
  Driver driver(device(), model_);
  driver.Reserve(0, 100);
  driver.Run(tokens_, {90});
  const ExecutorFacts before = driver->facts();
  driver.Run(tokens_, {90});
  const ExecutorFacts after = driver->facts();
  EXPECT_EQ(after.allocations, before.allocations);
  EXPECT_EQ(after.used_bytes, before.used_bytes);
  EXPECT_EQ(after.graphs, before.graphs);
  EXPECT_EQ(after.graph_launches - before.graph_launches, device().cuda ? 10 : 0);
  EXPECT_GT(after.device_nanoseconds, before.device_nanoseconds);
  EXPECT_EQ(after.page_bytes, CacheLayout(model_.spec()).page_bytes());
  EXPECT_GE(after.used_bytes, after.weight_bytes + 2 * after.page_bytes);
  EXPECT_GE(after.peak_bytes, after.used_bytes);
  EXPECT_EQ(after.fallbacks, 0);
  EXPECT_NE(after.device_name, "");
}

TEST_P(ExecutorTest, DrawsItsStep) {
  const std::string dot = Require(Driver(device(), model_)->DrawStep());
  EXPECT_THAT(dot, testing::AllOf(HasSubstr("digraph"), HasSubstr("->")));
  if (!device().cuda) {
    EXPECT_THAT(dot, HasSubstr("product layers.3.down\\n200 x 330"));
  }
}

TEST_P(ExecutorTest, ACancelledPromptLeavesNothingPending) {
  Driver driver(device(), model_);
  const StepResult expected = driver.PromptAndSample(0, 0, tokens_);
  const std::vector<int32_t> other = model_.Tokens(100, 1);
  for (const int cancel_at : {1, 3}) {
    int asked = 0;
    EXPECT_THAT(driver.Prefill({.slot = 0, .position = 0, .tokens = other, .sample = true},
                               [&] { return ++asked >= cancel_at; }),
                Fails(errors::kCancelled, ""));
    EXPECT_EQ(asked, cancel_at);
    const StepResult again = driver.PromptAndSample(0, 0, tokens_);
    EXPECT_TRUE(SameBits(again.logits, expected.logits));
    EXPECT_EQ(again.sampled.at(0).chosen.log_probability,
              expected.sampled.at(0).chosen.log_probability);
  }
}

TEST_P(ExecutorTest, KeepsWithinItsBudget) {
  constexpr int kPages = 8;
  ExecutorOptions options{.context = 256, .max_capability = device().max_capability};
  const ExecutorFacts unlimited = Driver(device(), model_, options)->facts();
  EXPECT_THAT(TryLoad(model_, {.memory_budget = unlimited.weight_bytes - 1}),
              Fails(errors::kOutOfMemory, "bytes"));

  options.memory_budget =
      unlimited.weight_bytes + kPages * unlimited.page_bytes +
      (device().cuda ? CudaMemoryNeeds(PlanStep(model_.spec()), options, 80).working_bytes
                     : CpuMemoryNeeds(PlanStep(model_.spec()), options).working_bytes);
  Driver driver(device(), model_, options);
  const Logits expected = driver.Run(tokens_, {98});
  std::vector<PageId> pages = driver.Reserve(0, 100);
  absl::StatusOr<PageId> page;
  while ((page = driver->AllocatePage(PageKind::kLasting)).ok()) {
    pages.push_back(*page);
    ASSERT_LE(driver->facts().peak_bytes, options.memory_budget);
  }
  EXPECT_THAT(page, Fails(errors::kOutOfMemory, "bytes"));
  ASSERT_GE(pages.size(), kPages);
  driver->FreePage(pages.back());
  EXPECT_OK(driver->AllocatePage(PageKind::kLasting));
  EXPECT_TRUE(SameBits(driver.Run(tokens_, {98}), expected));
}

TEST_P(ExecutorTest, ADryRunCountsWhatALoadAllocates) {
  const RandomModel model = RandomModel::Uneven();
  for (const Matmul matmul : Matmuls(device())) {
    const ExecutorOptions options{
        .matmul = matmul, .context = 1000, .max_capability = device().max_capability};
    const MemoryNeeds needs = device().cuda ? CudaMemoryNeeds(PlanStep(model.spec()), options,
                                                              SurveyCuda().devices[0].capability)
                                            : CpuMemoryNeeds(PlanStep(model.spec()), options);
    Driver driver(device(), model, options);
    Require(driver->SetSampling(0, {.presence_penalty = 1}, std::vector<TokenBias>(512), {}));
    Require(driver->SetMask(0, std::vector<uint32_t>(CeilDiv(model.spec().vocabulary, 32))));
    Require(driver->AllocatePage(PageKind::kLasting));
    const ExecutorFacts facts = driver->facts();
    EXPECT_EQ(facts.used_bytes - facts.weight_bytes, needs.working_bytes + needs.page_bytes);
  }
}

TEST_P(ExecutorTest, ReportsProgressAndStopsWhenTold) {
  int64_t bytes = 0;
  for (const TensorInfo& tensor : ListTensors(model_.spec())) bytes += 2 * tensor.size();
  std::vector<int64_t> seen;
  EXPECT_OK(TryLoad(
      model_, {.progress = [&, loader = std::this_thread::get_id()](int64_t done, int64_t total) {
        EXPECT_EQ(std::this_thread::get_id(), loader);
        EXPECT_THAT(total, testing::AllOf(testing::Le(bytes), testing::Gt(bytes * 9 / 10)));
        seen.push_back(total - done);
        return absl::OkStatus();
      }}));
  ASSERT_GE(seen.size(), 2);
  EXPECT_TRUE(std::is_sorted(seen.rbegin(), seen.rend()));
  EXPECT_EQ(seen.back(), 0);

  int calls = 0;
  EXPECT_THAT(TryLoad(model_, {.progress =
                                   [&](int64_t, int64_t) {
                                     return ++calls == 2 ? errors::Cancelled("enough")
                                                         : absl::OkStatus();
                                   }}),
              Fails(errors::kCancelled, "enough"));
  EXPECT_EQ(calls, 2);
}

// Reading the last layer's down matrix goes wrong.
class FailingModel : public RandomModel {
 public:
  explicit FailingModel(absl::Status (*fail)()) : fail_(fail) {}

  absl::Status Read(const TensorInfo& tensor, int64_t first, absl::Span<Bf16> out) const override {
    return tensor.name == "model.layers.3.mlp.down_proj.weight"
               ? fail_()
               : RandomModel::Read(tensor, first, out);
  }

 private:
  absl::Status (*fail_)();
};

TEST_P(ExecutorTest, PassesOnAFailureToRead) {
  const FailingModel damaged([] { return errors::Damaged("a.safetensors is cut short"); });
  EXPECT_THAT(TryLoad(damaged, {}), Fails(errors::kDamaged, "a.safetensors"));
}

TEST_P(ExecutorTest, SurvivesRunningOutOfHostMemoryWhileReading) {
  const FailingModel starved([]() -> absl::Status { throw std::bad_alloc(); });
  EXPECT_THAT(TryLoad(starved, {.threads = 3}), Fails(errors::kOutOfMemory, "memory"));
}

TEST(CpuExecutorTest, RefusesCublasLt) {
  const RandomModel model;
  for (const ExecutorOptions& options : {ExecutorOptions{.matmul = Matmul::kCublasLt, .context = 1},
                                         ExecutorOptions{.context = 1, .fallback = {"down"}}}) {
    EXPECT_THAT(LoadCpuExecutor(model.spec(), model, options),
                Fails(errors::kBadArgument, "needs a CUDA device"));
  }
}

class FallbackTest : public ExecutorTest {};
GLYD_ON_EVERY_GPU_PATH(FallbackTest);

TEST_P(FallbackTest, IsCountedAndRightAndStaysInTheGraph) {
  const Logits expected = Driver(YardstickFor(device()), model_).Run(tokens_, {});
  const std::pair<std::vector<std::string>, int> cases[] = {
      {{"down"}, 4}, {{"layers.1.qkv", "head"}, 2}, {{"gate_up", "layers.3.output"}, 5}};
  for (const auto& [names, count] : cases) {
    SCOPED_TRACE(names[0]);
    Driver packed(device(), model_, {.fallback = names});
    Driver plain(device(), model_, {.layout = Layout::kBf16, .graph = false, .fallback = names});
    const Logits logits = packed.Run(tokens_, {95});
    EXPECT_TRUE(WithinRounding(logits, expected, model_.spec().vocabulary));
    EXPECT_TRUE(SameBits(plain.Run(tokens_, {95}), logits));
    EXPECT_EQ(packed->facts().fallbacks, count);
    EXPECT_EQ(packed->facts().graph_launches, 5) << packed->facts().no_graph_reason;
  }
}

TEST_P(FallbackTest, ServesABatch) {
  std::vector<Row> rows;
  for (int i = 0; i < 19; ++i) rows.push_back({i / 3, i % 3, tokens_[i]});
  Driver exact(device(), model_, {.matmul = Matmul::kCublasLt});
  EXPECT_TRUE(WithinRounding(exact.Step(rows).logits,
                             Driver(YardstickFor(device()), model_).Step(rows).logits,
                             model_.spec().vocabulary));
  EXPECT_EQ(exact->facts().fallbacks, 4 * 4 + 1);
}

TEST_P(FallbackTest, RefusesAnUnknownMatrix) {
  EXPECT_THAT(TryLoad(model_, {.fallback = {"down", "layers.4.down"}}),
              Fails(errors::kBadArgument, "layers.4.down"));
}

}  // namespace
}  // namespace glyd
