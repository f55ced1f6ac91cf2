// Verification passes what is right, and finds one wrong bit wherever it is planted.
#include "core/verify/verify.h"

#include <atomic>
#include <bit>
#include <cmath>

#include "core/api/handles.h"
#include "core/api/model_from_source.h"
#include "core/base/format.h"
#include "core/checkpoint/checkpoint.h"
#include "core/verify/model_part.h"
#include "tests/core/api/allocations.h"
#include "tests/core/api/harness.h"
#include "tests/support/random_mixture.h"

namespace glyd {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

constexpr RandomShape kShape{.layers = 3,
                             .hidden = 72,
                             .intermediate = 100,
                             .heads = 2,
                             .kv_heads = 1,
                             .head_size = 32,
                             .vocabulary = 2100,
                             .window = 20};

// Packs one value of the `nth` matrix that `layout` gets with its lowest bit wrong.
class FaultyPacking : public RoundTrip {
 public:
  FaultyPacking(std::unique_ptr<RoundTrip> real, Layout layout, int rows, int nth, size_t index)
      : real_(std::move(real)), layout_(layout), rows_(rows), spared_(nth), index_(index) {}

  absl::Span<Bf16> source() override { return real_->source(); }
  absl::Span<Bf16> unpacked() override { return real_->unpacked(); }
  absl::StatusOr<int64_t> Run(MatrixShape shape, Layout layout) override {
    return WithFault(shape, layout, [&] { return real_->Run(shape, layout); });
  }
  absl::StatusOr<int64_t> RunExperts(MatrixShape gate_up, MatrixShape down, int count,
                                     Layout layout) override {
    return WithFault(gate_up, layout,
                     [&] { return real_->RunExperts(gate_up, down, count, layout); });
  }

 private:
  absl::StatusOr<int64_t> WithFault(MatrixShape shape, Layout layout, auto run) {
    const Bf16 fault = layout == layout_ && shape.rows == rows_ && spared_-- == 0;
    source()[index_] ^= fault;
    absl::StatusOr<int64_t> bytes = run();
    source()[index_] ^= fault;
    return bytes;
  }

  std::unique_ptr<RoundTrip> real_;
  Layout layout_;
  int rows_;  // only matrices of so many count
  int spared_;
  size_t index_;
};

// Gives one bit of a tensor wrong, in the `nth` reading of it alone.
class FaultyModel : public RandomModel {
 public:
  FaultyModel(std::string name, int64_t index, int nth)
      : RandomModel(kShape), name_(std::move(name)), index_(index), spared_(nth) {}

  absl::Status Read(const TensorInfo& tensor, int64_t first, absl::Span<Bf16> out) const override {
    GLYD_RETURN_IF_ERROR(RandomModel::Read(tensor, first, out));
    const bool holds = tensor.name == name_ && first <= index_ && index_ < first + std::ssize(out);
    if (holds && spared_-- == 0) out[index_ - first] ^= 0x40;
    return absl::OkStatus();
  }

 private:
  std::string name_;
  int64_t index_;
  mutable std::atomic<int> spared_;
};

TEST(CutModelTest, EveryPartFitsWhereLayersDiffer) {
  const RandomModel model = RandomModel::Uneven();
  const int64_t room = CountParameters(verify::LeastPart(model.spec(), model, 3).spec());
  const auto fits = [&](const ModelSpec& part) { return CountParameters(part) <= room; };
  int layers = 0;
  for (const verify::ModelPart& part : verify::CutModel(model.spec(), model, fits)) {
    EXPECT_TRUE(fits(part.spec())) << part.layers().first;
    layers += part.layers().count;
  }
  EXPECT_EQ(layers, 6);
}

class VerifyTest : public ApiTest {
 protected:
  absl::StatusOr<Verdict> TryVerify(const RandomModel& model, int64_t budget = 0,
                                    const VerifyOptions& options = {}) {
    const auto load = OptionsToLoad({{"memory_budget", budget}, {"threads", 2}});
    return Verify(model.spec(), model, static_cast<glyd_options*>(load)->load, options);
  }

  std::string Failure(const RandomModel& model, int64_t budget = 0,
                      const VerifyOptions& options = {}) {
    const Verdict verdict = TryVerify(model, budget, options).value();
    EXPECT_FALSE(verdict.ok);
    EXPECT_THAT(verdict.report, EndsWith("FAILED\n"));
    return verdict.report;
  }

  // The least that it accepts.
  int64_t LeastBudget() {
    return std::stoll(std::string(*TryVerify(model_, 1).status().GetPayload("needed_bytes")));
  }

  const RandomModel model_{kShape};
};
GLYD_ON_EVERY_DEVICE(VerifyTest);

TEST_P(VerifyTest, AFolderPassesAndTheLogSaysWhatWasDone) {
  Owned<glyd_facts> facts;
  Must(glyd_model_verify(kChatModel, OptionsToLoad(), facts.out()));
  const std::string report = FactsOf(facts).Text("report");
  EXPECT_EQ(FactsOf(facts).Int("ok"), 1) << report;
  // A tied table, and 2 layers of q/k/v, output, gate/up and down.
  const std::string weights = std::to_string(72 * (259 + 2 * (120 + 72 + 200 + 100)));
  const std::string logits = std::to_string(kVocabulary * (device().cuda ? 640 : 104));
  EXPECT_THAT(report,
              AllOf(HasSubstr(glyd_version()), HasSubstr(kChatModel), HasSubstr("the whole model"),
                    HasSubstr("same: " + weights + " unpacked from 12bit"),
                    HasSubstr("same: " + weights + " unpacked from smallest"),
                    HasSubstr("same: " + logits + " with matmul glyd"),
                    HasSubstr(device().cuda ? "with matmul cublaslt" : "cublaslt  skipped"),
                    HasSubstr("order     same"), Not(HasSubstr("warning")), EndsWith("ok\n")));
}

TEST_P(VerifyTest, EveryPatternSurvivesAndHasSixteenBitsOfEntropy) {
  // Each matrix has each pattern equally often.
  struct Patterns : RandomModel {
    Patterns() : RandomModel({1, 256, 256, 4, 4, 64, 256}) {}
    absl::Status Read(const TensorInfo&, int64_t first, absl::Span<Bf16> out) const override {
      for (Bf16& value : out) value = static_cast<Bf16>(first++);
      return absl::OkStatus();
    }
  };
  const Verdict verdict = TryVerify(Patterns()).value();
  EXPECT_THAT(verdict.report,
              AllOf(HasSubstr("unpacked from smallest"), HasSubstr("(entropy 16.000)")));
}

TEST_P(VerifyTest, AWrongBitInAWeightIsNamed) {
  const auto plant = [&](Layout layout, int rows, int nth, int row, int column) {
    return Failure(model_, 0, {.wrap_round_trip = [&](auto real) {
                     return std::make_unique<FaultyPacking>(std::move(real), layout, rows, nth,
                                                            row * 72 + column);
                   }});
  };
  EXPECT_THAT(plant(Layout::kTwelveBit, 200, 1, 199, 71),
              AllOf(HasSubstr("model.layers.1.mlp.up_proj.weight, row 99, column 71"),
                    HasSubstr("12bit unpacks to"), Not(HasSubstr("logits"))));
  EXPECT_THAT(plant(Layout::kSmallest, 128, 2, 96, 0),
              AllOf(HasSubstr("model.layers.2.self_attn.v_proj.weight, row 0, column 0"),
                    HasSubstr("smallest unpacks to")));
  // The vocabulary goes in ten pieces of 208 rows, and one of 20.
  EXPECT_THAT(plant(Layout::kSmallest, 20, 1, 19, 5),
              HasSubstr("lm_head.weight, row 2099, column 5"));
}

TEST_P(VerifyTest, ExpertsPassAndAWrongBitInOneIsNamed) {
  const RandomMixture model(kShape, {.count = 7, .chosen = 2, .width = 21});
  const Verdict verdict = TryVerify(model).value();
  EXPECT_TRUE(verdict.ok) << verdict.report;

  // Three experts go together, so a layer's fifth is in the middle of its second batch.
  constexpr size_t kMatrix = 21 * 72;
  const auto faulty = [](auto real) {
    return std::make_unique<FaultyPacking>(std::move(real), Layout::kSmallest, 42, 4,
                                           5 * kMatrix + 21 + 2);
  };
  EXPECT_THAT(Failure(model, 0, {.wrap_round_trip = faulty}),
              HasSubstr("model.layers.1.mlp.experts.4.down_proj.weight, row 1, column 2"));
}

TEST_P(VerifyTest, ALayoutThatUnpacksNothingDoesNotPassOnWhatTheLastOneLeft) {
  struct Idle : FaultyPacking {
    using FaultyPacking::FaultyPacking;
    absl::StatusOr<int64_t> Run(MatrixShape shape, Layout layout) override {
      if (layout == Layout::kSmallest) return 0;
      return FaultyPacking::Run(shape, layout);
    }
  };
  const auto idle = [](auto real) {
    return std::make_unique<Idle>(std::move(real), Layout::kSmallest, 0, 0, 0);
  };
  EXPECT_THAT(Failure(model_, 0, {.wrap_round_trip = idle}), HasSubstr("smallest unpacks to"));
}

TEST_P(VerifyTest, AWrongBitInTheLogitsIsNamed) {
  // The last step of the second run.
  int steps = 0;
  spy_.ChangeLogits([&](absl::Span<float> logits) {
    if (++steps == 128)
      logits[2099] = std::bit_cast<float>(std::bit_cast<uint32_t>(logits[2099]) ^ 1);
  });
  EXPECT_THAT(Failure(model_),
              AllOf(HasSubstr(device().cuda ? "position 639" : "position 103"),
                    HasSubstr("(a step), token 2099"),
                    HasSubstr(device().cuda ? "from bf16 with the graph" : "from 12bit")));
  EXPECT_EQ(steps, 128);
}

TEST_P(VerifyTest, ADraftThatDiffersFromTheSameTokensInAPromptIsNamed) {
  // After each variant's steps come a single step, and then a step of 16 rows.
  const int variants = device().cuda ? 7 : 3;
  int rows = 0;
  spy_.ChangeLogits([&](absl::Span<float> logits) {
    if (++rows == variants * 64 + 1 + 16) logits[5] = std::nextafter(logits[5], INFINITY);
  });
  EXPECT_THAT(Failure(model_), AllOf(HasSubstr("position 16 (in the prompt), token 5"),
                                     HasSubstr("with the tokens cut differently")));
}

TEST_P(VerifyTest, InLittleRoomItGoesALayerAtATimeAndMissesNothing) {
  const int64_t budget = LeastBudget();
  EXPECT_THAT(TryVerify(model_, budget - 1), Fails(errors::kOutOfMemory, "a layer at a time"));
  const Verdict verdict = TryVerify(model_, budget).value();
  EXPECT_TRUE(verdict.ok) << verdict.report;
  EXPECT_THAT(verdict.report, HasSubstr("6 parts of up to 1 layer"));

  // The check of the weights reads each first, and bf16 second.
  EXPECT_THAT(Failure(FaultyModel("model.layers.2.mlp.down_proj.weight", 777, 2), budget),
              HasSubstr("layers 2 to 2"));
  EXPECT_THAT(Failure(FaultyModel("lm_head.weight", 2099 * 72, 2), budget),
              HasSubstr("position 0 (in the prompt), token 2099"));
}

TEST_P(VerifyTest, ProgressRisesToItsTotalAndCanCancelAnywhere) {
  struct Watch {
    Owned<glyd_cancel> cancel;
    size_t last = 0;
    std::vector<std::pair<int64_t, int64_t>> reports;
  } watch;
  const auto report = [](void* context, int64_t done, int64_t total) {
    Watch& watch = *static_cast<Watch*>(context);
    watch.reports.emplace_back(done, total);
    if (watch.reports.size() == watch.last) glyd_cancel_trigger(watch.cancel);
  };
  const auto options = OptionsToLoad();
  Must(glyd_options_on_progress(options, report, &watch));
  Owned<glyd_facts> facts;
  Must(glyd_model_verify(kChatModel, options, facts.out()));
  const auto all = std::exchange(watch.reports, {});
  EXPECT_TRUE(std::is_sorted(all.begin(), all.end()));
  EXPECT_EQ(all.back().first, all.front().second);

  for (const size_t last : {size_t{1}, all.size() / 2, all.size()}) {
    watch.last = last;
    Must(glyd_cancel_new(watch.cancel.out()));
    Must(glyd_options_set_cancel(options, watch.cancel));
    EXPECT_TRUE(
        FailsWith(glyd_model_verify(kChatModel, options, facts.out()), GLYD_ERROR_CANCELLED));
    EXPECT_EQ(std::exchange(watch.reports, {}).size(), last);
  }
}

TEST(VerifyFailureTest, FormattingALineThrowsWhenItCannotAllocate) {
  EXPECT_THROW((FailAllocation(0, false), Format("%-20s0x%04x", "weights", 255)), std::bad_alloc);
  EXPECT_TRUE(StopFailingAllocations());
  EXPECT_EQ(Format("%-20s0x%04x", "weights", 255), "weights             0x00ff");
}

TEST(VerifyFailureTest, EachAllocationMayFailWithAFinalSlashAndTooLittleRoom) {
  const std::string name = std::string(kChatModel) + "/";
  const auto options = Options({{"device", "cpu"}, {"threads", 1}, {"memory_budget", 1}});
  for (const auto call : {glyd_model_estimate, glyd_model_verify}) {
    for (int n = 0, failed = true; failed; n += Sized(1, 7)) {
      Owned<glyd_facts> facts;
      FailAllocation(n, false);
      glyd_error* const error = call(name.c_str(), options, facts.out());
      failed = StopFailingAllocations();
      const int32_t code = glyd_error_code(error);
      glyd_error_free(error);
      ASSERT_TRUE(code == GLYD_ERROR_MEMORY || (code == GLYD_OK && call == glyd_model_estimate))
          << n << ": " << code;
    }
  }
}

TEST(VerifyFailureTest, RunningOutOfHostMemoryIsAnErrorAndLeaksNothing) {
  ASSERT_OK_AND_ASSIGN(const auto checkpoint, Checkpoint::Open(kChatModel));
  const auto options = Options({{"device", "cpu"}, {"threads", 1}});
  const auto verify = [&] {
    Owned<glyd_facts> facts;
    glyd_error* error =
        VerifyModelFromSource("model", checkpoint->spec(), *checkpoint, options, facts.out());
    int64_t ok = 0;
    if (error == nullptr) error = glyd_facts_int(facts, "ok", &ok);
    const bool expected = ok == 1 || glyd_error_code(error) == GLYD_ERROR_MEMORY;
    glyd_error_free(error);
    return expected;
  };
  ASSERT_TRUE(verify());
  const int64_t allocations = LiveAllocations();
  for (int n = 0, failed = true; failed; n += Sized(97, 997)) {
    FailAllocation(n, false);
    const bool expected = verify();
    failed = StopFailingAllocations();
    ASSERT_TRUE(expected) << n;
    ASSERT_EQ(LiveAllocations(), allocations) << n;
  }
}

}  // namespace
}  // namespace glyd
