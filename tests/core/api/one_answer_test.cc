// Promise 6, as a program meets it.
#include <hwy/targets.h>

#include <set>

#include "absl/strings/str_cat.h"
#include "core/model/arithmetic.h"
#include "tests/core/api/harness.h"
#include "tests/support/reference_logits.h"

namespace glyd {
namespace {

class OneAnswerTest : public ApiTest {
 protected:
  OneAnswerTest() { spy_.SharePasses(); }

  void SavePrompt() {
    const auto sequence = NewSequence(Load(), prompt_);
    Must(glyd_sequence_compute(sequence, nullptr));
    Must(glyd_sequence_save(sequence, path_.c_str(), nullptr));
  }
  int64_t ReusedAfterRestoring(const Settings& settings) {
    const auto model = Load(settings);
    Owned<glyd_sequence> restored;
    Must(glyd_sequence_restore(model, path_.c_str(), nullptr, restored.out()));
    const Heard heard = Generate(restored, Drawing(10));
    EXPECT_EQ(heard, Generate(NewSequence(model, prompt_), Drawing(10)));
    return heard.facts.Int("reused_tokens");
  }

  const Settings default_drafts_ = {{"draft", ""}};
  const Settings same_arithmetic_ = {{"threads", 3}, {"layout", "smallest"}, {"chunk", 7}};
  const Tokens prompt_ = RandomTokens(70, 1);
  const ScratchFolder scratch_;
  const std::string path_ = (scratch_.path() / "saved").string();
};
GLYD_ON_EVERY_DEVICE(OneAnswerTest);

TEST_P(OneAnswerTest, ReusingTheCacheChangesNoSecondReplyOfTheRealModel) {
  REAL_MODEL_OR_SKIP(folder);
  const auto model = Load(default_drafts_ + Settings{{"context", 256}}, folder);
  const char* const kSubjects[] = {"a cat", "Rome", "tea", "the sea", "chess"};
  const char* const kTasks[] = {"Describe", "Praise", "Name a fact about", "Write a poem on"};
  for (int chat = 0; chat < 40; ++chat) {
    const Settings settings = {
        {"max_tokens", 6}, {"temperature", chat < 20 ? 0.0 : 1.0}, {"seed", chat}};
    const std::string opening = absl::StrCat(
        R"({"messages": [{"role": "system", "content": "Be brief."},)",
        R"({"role": "user", "content": ")", kTasks[chat % 4], " ", kSubjects[chat % 5], R"(."})");
    const auto sequence = NewSequence(model);
    Owned<glyd_stream> first;
    Must(glyd_chat(sequence, (opening + "]}").c_str(), Options(settings), first.out()));
    const size_t generated = Listen(first).tokens.size();
    const size_t history = TokensOf(sequence).size();
    const std::string request =
        absl::StrCat(opening, ",", Fetch<std::string>(glyd_stream_message, first),
                     R"(, {"role": "user", "content": "Go on."}]})");
    const Heard reused = Chat(sequence, request, settings);
    EXPECT_GT(reused.facts.Int("reused_tokens"), history - generated) << chat;
    const Heard fresh = Chat(sequence, request, settings + Settings{{"reuse", 0}});
    EXPECT_EQ(fresh.facts.Int("reused_tokens"), 0);
    EXPECT_EQ(reused, fresh) << chat;
  }
}

TEST_P(OneAnswerTest, APrefixThatAnotherGeneratedAndDraftedChangesNoReply) {
  const auto model = Load(default_drafts_);
  const Settings scoped = {{"cache_scope", "all"}};
  const auto repeating = Options(Drawing(Sized(600, 130)) + scoped);
  for (const int32_t token : {'a', 'b'}) Must(glyd_options_set_bias(repeating, token, 100));
  const auto first = NewSequence(model, prompt_);
  Listen(Start(first, repeating));
  EXPECT_EQ(FactsOf(model).Int("accepted_tokens") > 0, device().cuda);

  const auto alone = Load({{"chunk", 100}});
  std::vector<Tokens> prompts;
  std::vector<Owned<glyd_stream>> streams;
  for (int i = 0; i < 5; ++i) {
    prompts.push_back(Join(TokensOf(first), RandomTokens(size_t{40} * i, i)));
    streams.push_back(Start(NewSequence(model, prompts[i]), Options(Drawing(20, i) + scoped)));
  }
  for (int i = 0; i < 5; ++i) {
    const Heard heard = Listen(streams[i]);
    EXPECT_GE(heard.facts.Int("reused_tokens"), Sized(640, 192));
    EXPECT_EQ(heard, Generate(NewSequence(alone, prompts[i]), Drawing(20, i)));
  }
}

TEST_P(OneAnswerTest, ACacheFromOtherKernelsOfAGpuIsComputedAgain) {
  if (!device().cuda) GTEST_SKIP() << "it needs a GPU";
  SavePrompt();
  EXPECT_EQ(ReusedAfterRestoring(same_arithmetic_ + Settings{{"graph", 0}}), 69);
  EXPECT_EQ(ReusedAfterRestoring({{"matmul", "cublaslt"}}), 0);
  const bool has_newer_kernels = SurveyCuda().devices[0].capability > 80;
  EXPECT_EQ(ReusedAfterRestoring({{"max_capability", 80 - device().max_capability}}),
            has_newer_kernels ? 0 : 69);
}

#if HWY_ARCH_X86
TEST_P(OneAnswerTest, ACacheFromOtherInstructionsIsComputedAgain) {
  if (device().cuda) GTEST_SKIP() << "it is about the CPU";
  if ((hwy::SupportedTargets() & HWY_AVX2) == 0) GTEST_SKIP() << "this processor has only one set";
  SavePrompt();
  EXPECT_EQ(ReusedAfterRestoring(same_arithmetic_), 69);
  hwy::SetSupportedTargetsForTest(HWY_EMU128);
  EXPECT_EQ(ReusedAfterRestoring({}), 0);
  hwy::SetSupportedTargetsForTest(0);
}
#endif

TEST(ArithmeticTest, TellsApartWhatChangesAGpusBitsAndNothingElse) {
  const auto describe = [](const ExecutorOptions& options, const char* name = "A card") {
    return DescribeArithmetic({.device = {.gpu = 0, .capability = 90}, .executor = options},
                              {.device_name = name});
  };
  const std::string usual = describe({});
  EXPECT_EQ(describe({.layout = Layout::kSmallest, .host_embedding = true, .graph = false}), usual);
  EXPECT_EQ(describe({.context = 99, .threads = 3, .max_capability = 120}), usual);
  const std::set<std::string> all = {usual,
                                     DescribeArithmetic({}, {}),
                                     describe({}, "Another card"),
                                     describe({.max_capability = 80}),
                                     describe({.matmul = Matmul::kCublasLt}),
                                     describe({.fallback = {"down"}}),
                                     describe({.fallback = {"head"}})};
  EXPECT_EQ(all.size(), 7);
}

}  // namespace
}  // namespace glyd
