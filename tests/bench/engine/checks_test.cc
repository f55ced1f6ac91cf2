// Each of the checks of `glyd bench` passes right results, and fails wrong ones.
#include <bit>
#include <cmath>
#include <optional>

#include "bench/engine/timer.h"
#include "bench/support/outcome.h"
#include "bench/synthetic/inputs.h"
#include "bench/synthetic/synthetic_weights.h"
#include "bench/witness/plain_forward.h"
#include "core/api/handles.h"
#include "core/api/model_from_source.h"
#include "core/families/config.h"
#include "tests/core/api/spy.h"
#include "tests/support/testing.h"

namespace glyd::bench {
namespace {

auto IsWrong(const char* words) {
  return testing::ThrowsMessage<WrongResult>(testing::HasSubstr(words));
}

void FlipLastBit(float& value) { value = std::bit_cast<float>(std::bit_cast<uint32_t>(value) ^ 1); }

// A test for each of a dense model, a recurrent one and a mixture of experts.
class ChecksTest : public testing::TestWithParam<const char*> {
 protected:
  // As a new process would, with the folder that earlier ones have left.
  Timer& Start(const cli::Settings& settings = {}, Matmul pretended = Matmul::kGlyd) {
    const cli::Options options = cli::MakeOptions(cli::With({{"device", "cpu"}}, settings));
    options->load.wrap_executor = std::bind_front(&Spy::Wrap, &spy_);
    model_.reset();
    model_ = cli::Make<cli::Model>([&](glyd_model** made) {
      return LoadModelFromSource(spec_, weights_, options.get(), made);
    });
    // The CPU has no cuBLASLt, and only the checks read this from now on.
    const_cast<ModelInfo&>(model_->model->info()).plan.executor.matmul = pretended;
    reference_.emplace(spec_, folder_.path(), [this] {
      ++witnesses_;
      return std::make_unique<SyntheticWeights>(spec_, SyntheticOptions{.seed = witness_seed_});
    });
    return timer_.emplace(model_.get(), spec_.max_context, /*seconds=*/0, *reference_);
  }

  // In the logits that are read after `skipped` others.
  void FlipOneBit(int skipped) {
    spy_.ChangeLogits([skipped](absl::Span<float> logits) mutable {
      if (skipped-- == 0) FlipLastBit(logits[7]);
    });
  }

  const ModelSpec spec_ = Require(
      ReadModelSpec(std::filesystem::path("tests/data/models") / GetParam() / "config.json"));
  const SyntheticWeights weights_{spec_};
  uint64_t witness_seed_ = 0;
  int witnesses_ = 0;
  ScratchFolder folder_;
  Spy spy_;
  cli::Model model_;
  std::optional<ReferenceLogits> reference_;
  std::optional<Timer> timer_;
};
INSTANTIATE_TEST_SUITE_P(, ChecksTest, testing::Values("qwen3", "qwen3_5_text", "qwen3_moe"),
                         [](const auto& info) { return std::string(info.param); });

TEST_P(ChecksTest, EveryLayoutPassesByOneWitness) {
  for (const Matmul matmul : {Matmul::kCublasLt, Matmul::kGlyd}) {
    for (const char* layout : {"bf16", "12bit", "smallest"}) {
      Timer& timer = Start({{"layout", layout}}, matmul);
      const Checker::Errors errors = timer.Probe();
      EXPECT_GT(errors.from_witness, 0);
      EXPECT_EQ(errors.from_first, 0);
      timer.Steps(3, 20, /*greedy=*/false);
      timer.FirstToken(15, 5);
      timer.Together(3, 70, 2);
    }
  }
  EXPECT_EQ(witnesses_, 1);
  EXPECT_EQ(file_size(folder_.path() / "20.f32"), spec_.vocabulary * sizeof(float));
}

TEST_P(ChecksTest, AFirstContenderThatTheWitnessContradictsLeavesNoReference) {
  witness_seed_ = 1;
  EXPECT_THAT([&] { Start().Probe(); }, IsWrong("plain forward pass"));
  EXPECT_FALSE(exists(folder_.path() / "8.f32"));
}

TEST_P(ChecksTest, OneWrongPositionFailsTheProbe) {
  for (const float factor : {-1.0F, 0.0F, NAN}) {
    spy_.ChangeLogits([factor, reads = 0](absl::Span<float> logits) mutable {
      if (++reads != 3) return;
      for (float& logit : logits) logit *= factor;
    });
    EXPECT_THAT([&] { Start().Probe(); },
                IsWrong(std::isnan(factor) ? "not finite" : "plain forward pass"));
  }
}

TEST(SensitiveModelTest, IsAllowedWhatRoundingDoesToThePlainForwardPass) {
  ModelSpec spec = Require(ReadModelSpec("tests/data/models/qwen3/config.json"));
  // Each MLP's output all but replaces the residual stream.
  spec.norm_epsilon = 1e-12F;
  spec.layers[0].mlp_output_norm = spec.layers[0].mlp_norm;
  spec.layers[0].output_scale = {.name = "scale", .rows = 1, .columns = 1, .is_vector = true};
  for (spec.layers.resize(1); spec.layers.size() < 64;) {
    spec.layers.push_back(LayerSpec(spec.layers.back()));
    spec.layers.back().mlp.down.weight.name += "'";  // which gives it other weights
  }
  const std::vector<int32_t> tokens = SyntheticTokens(spec.vocabulary, 0, 8);
  Logits logits = Require(PlainLogits(spec, SyntheticWeights(spec), tokens));
  ReferenceLogits reference(spec, "", [&] { return std::make_unique<SyntheticWeights>(spec); });
  EXPECT_EQ(reference.CheckByWitness(spec, tokens, logits), 0);
  EXPECT_EQ(reference.most_error(), 0.25);
  for (float& logit : logits) logit /= 2;
  EXPECT_EQ(reference.CheckByWitness(spec, tokens, logits), 0.5);
  for (float& logit : logits) logit *= 2000;
  EXPECT_THAT([&] { reference.CheckByWitness(spec, tokens, logits); }, IsWrong("plain forward"));
}

TEST_P(ChecksTest, OneBitFailsAnotherLayout) {
  for (const Matmul matmul : {Matmul::kGlyd, Matmul::kCublasLt}) {
    Start({{"layout", "bf16"}}, matmul).FirstToken(0, 20);
    FlipOneBit(0);
    EXPECT_THAT(
        [&] {
          Start({{"layout", "12bit"}}, matmul).FirstToken(0, 20);
        },
        IsWrong("logit 7"));
  }
}

TEST_P(ChecksTest, OnlyCublasLtMayGiveAStepOtherBitsThanThePrompt) {
  FlipOneBit(1);
  EXPECT_THAT([&] { Start().Steps(1, 20, /*greedy=*/true); }, IsWrong("logit 7"));
  FlipOneBit(1);
  EXPECT_NO_THROW(Start({}, Matmul::kCublasLt).Steps(1, 20, /*greedy=*/true));
}

TEST_P(ChecksTest, ABatchMustChooseTheTokensOfItsSequenceAlone) {
  Timer& timer = Start();
  spy_.Script({5});
  EXPECT_THAT([&] { timer.Together(1, 0, 20); }, IsWrong("the batch chose token 5"));
  // It outlasts the batch, however far that runs ahead.
  spy_.Script(SyntheticTokens(spec_.vocabulary, 0, int64_t{4} * spec_.max_context));
  EXPECT_THAT([&] { timer.Steps(3, 20, /*greedy=*/true); }, IsWrong("the batch chose token"));
}

TEST_P(ChecksTest, TheLastOfSeveralChoicesCountsToo) {
  Start();
  Checker checker(model_.get(), *reference_);
  const cli::Settings greedy = {{"temperature", 0.0}};
  const auto sequence = cli::Make<cli::Sequence>(glyd_sequence_new, model_.get());
  int32_t token = 1;
  cli::Check(glyd_sequence_append(sequence.get(), &token, 1));
  for (int step = 0; step < 3; ++step) {
    cli::Check(
        glyd_sequence_sample(sequence.get(), nullptr, 0, cli::MakeOptions(greedy).get(), &token));
  }
  EXPECT_NO_THROW(checker.Choices(sequence, 1, 3, greedy));
  token = token == 0 ? 1 : 0;
  cli::Check(glyd_sequence_rewind(sequence.get(), 3));
  cli::Check(glyd_sequence_append(sequence.get(), &token, 1));
  EXPECT_THAT([&] { checker.Choices(sequence, 1, 3, greedy); }, IsWrong("at position 3"));
}

TEST_P(ChecksTest, AnotherArithmeticMustOnlyBeClose) {
  ReferenceLogits reference(spec_, "", nullptr);
  EXPECT_THAT([&] { reference.Check(4, "a", {NAN, 0}); }, IsWrong("not finite"));
  EXPECT_EQ(reference.Check(4, "a", {8, 0}), 0);
  EXPECT_THAT([&] { reference.Check(4, "a", {8, -0.0F}); }, IsWrong("logit 1"));
  EXPECT_THAT([&] { reference.Check(4, "b", {0, 8}); }, IsWrong("the first run"));
  EXPECT_THAT([&] { reference.Check(4, "b", {4, 0}); }, IsWrong("the first run"));
  EXPECT_EQ(reference.Check(4, "b", {8, 1}), 0.125);
  EXPECT_THAT([&] { reference.Check(4, "b", {8, 0}); }, IsWrong("logit 1"));

  EXPECT_NO_THROW(reference.CheckLikeliest(1, {10, 9, 0, -19}));
  EXPECT_THAT([&] { reference.CheckLikeliest(2, {10, 9, 0, -19}); }, IsWrong("unlikely"));
}

TEST_P(ChecksTest, TheFolderOfAnotherModelIsNamed) {
  folder_.Write("witness.f32", "four");
  EXPECT_THAT([&] { Start().Probe(); }, testing::ThrowsMessage<cli::Failure>(
                                            testing::HasSubstr("witness.f32 does not hold")));
}

}  // namespace
}  // namespace glyd::bench
