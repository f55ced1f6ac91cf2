// The rules of glyd_embed, on the chat model. Its tokens are a begin token and the text's bytes.
#include <algorithm>
#include <cmath>
#include <future>
#include <numeric>

#include "tests/core/api/allocations.h"
#include "tests/core/api/embedding_harness.h"

namespace glyd {
namespace {

constexpr size_t kChatHidden = 72;

Settings Pooled(const std::string& pooling, const Settings& more = {}) {
  return Settings{{"pooling", pooling}} + more;
}

std::string Letters(size_t count, uint32_t seed) {
  std::string text;
  for (const int32_t letter : RandomTokens(count, seed, 26))
    text += static_cast<char>('a' + letter);
  return text;
}

double Length(const std::vector<float>& vector) {
  return std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0));
}

class EmbedTest : public ApiTest {};
GLYD_ON_EVERY_DEVICE(EmbedTest);

TEST_P(EmbedTest, AVectorDoesNotDependOnItsNeighbours) {
  const auto model = Load({{"chunk", 32}});
  Texts texts;
  for (int i = 0; i < Sized(40, 18); ++i) texts.push_back(Letters(i * 37 % Sized(90, 40), i));
  for (const char* pooling : {"mean", "last", "first"}) {
    std::vector<float> alone;
    for (const std::string& text : texts) {
      const std::vector<float> vector = Embed(model, {text}, Pooled(pooling)).values;
      ASSERT_EQ(vector.size(), kChatHidden);
      alone.insert(alone.end(), vector.begin(), vector.end());
    }
    const auto chat = NewSequence(model, RandomTokens(5, 1));
    const auto reply = Start(chat, Options(Drawing(30)));
    auto beside =
        std::async(std::launch::async, [&] { return Embed(model, texts, Pooled(pooling)); });
    EXPECT_EQ(Embed(model, texts, Pooled(pooling)).values, alone) << pooling;
    EXPECT_EQ(beside.get().values, alone) << pooling;
  }
  EXPECT_EQ(FactsOf(model).Int("device_pages"), 0);
}

TEST_P(EmbedTest, TheMeanOfALongTextIsReadInPartsAndComputedOnce) {
  if (Sanitized()) GTEST_SKIP() << "it takes thousands of tokens";
  const auto model = Load();
  const std::string text = Letters(2049, 1);
  const auto of = [&](size_t tokens, const char* pooling) {
    return Embed(model, {text.substr(0, tokens - 1)}, Pooled(pooling)).values;
  };
  const auto one_part = of(2048, "mean"), next = of(2049, "last"), last = of(2050, "last");
  spy_.Record();
  const auto two_parts = of(2050, "mean");
  int computed = 0;
  for (const Spy::Call& call : spy_.TakeCalls()) computed += call.size;
  EXPECT_EQ(computed, 2050);
  for (size_t i = 0; i < kChatHidden; ++i) {
    EXPECT_NEAR(2050.0 * two_parts[i], 2048.0 * one_part[i] + next[i] + last[i], 1e-3);
  }
}

TEST_P(EmbedTest, SixteenTextsAreInTheEngineAtOnce) {
  struct Watcher {
    Spy& spy;
    std::vector<std::pair<int64_t, int64_t>> progress;
    size_t started = 0;  // when the caller, held up after its first text, could add no more
  } watcher{spy_};
  const auto watch = [](void* context, int64_t done, int64_t total) {
    Watcher& own = *static_cast<Watcher*>(context);
    own.progress.emplace_back(done, total);
    if (done == 1) own.spy.WaitUntilHeld();
    if (done == 1)
      own.started = std::ranges::count(own.spy.TakeCalls(), "Prefill", &Spy::Call::name);
    own.spy.Release();
  };
  const auto model = Load({{"chunk", 4}});
  const auto options = Options(Pooled("last"));
  Must(glyd_options_on_progress(options, watch, &watcher));
  spy_.Record();
  spy_.Hold("Prefill", 15);
  Must(TryEmbed(model, Texts(20, "abc"), options));
  EXPECT_EQ(watcher.started, 16);
  ASSERT_EQ(watcher.progress.size(), 20);
  for (int64_t i = 0; i < 20; ++i) EXPECT_THAT(watcher.progress[i], testing::Pair(i + 1, 20));
}

TEST_P(EmbedTest, ManyTextsNeedOnlyTheMemoryOfOne) {
  const Texts texts = {Letters(100, 1), Letters(120, 2), "a", Letters(70, 3), Letters(127, 4)};
  const auto model = Load({{"chunk", 32}});
  const Embedded expected = Embed(model, texts, Pooled("mean"));
  spy_.LimitPages(2);
  EXPECT_EQ(Embed(model, texts, Pooled("mean")), expected);
}

TEST_P(EmbedTest, ATextAtFaultIsNamedBeforeAnyIsComputed) {
  const auto model = Load({{"context", 64}});
  spy_.Record();
  const Outcome long_one =
      Take(TryEmbed(model, {"a", Letters(63, 1), Letters(64, 1)}, Options(Pooled("last"))));
  EXPECT_EQ(long_one.code, GLYD_ERROR_CONTEXT);
  EXPECT_THAT(long_one.message, testing::StartsWith("texts[2]: 65 tokens"));
  EXPECT_EQ(long_one.figures.Int("text"), 2);
  EXPECT_EQ(long_one.figures.Int("tokens"), 65);
  EXPECT_EQ(long_one.figures.Int("context"), 64);
  EXPECT_TRUE(FailsWith(TryEmbed(model, {"a", "ab\xff"}, Options(Pooled("last"))),
                        GLYD_ERROR_ARGUMENT, "texts[1]: the text is not UTF-8 at byte 2"));
  EXPECT_TRUE(FailsWith(TryEmbed(model, {"a", ""}, Options(Pooled("last", {{"add_special", 0}}))),
                        GLYD_ERROR_ARGUMENT, "texts[1]: the text is empty"));
  EXPECT_THAT(spy_.TakeCalls(), testing::IsEmpty());

  EXPECT_EQ(Embed(model, {Letters(63, 1) + "more"}, Pooled("mean", {{"truncate", 1}})),
            Embed(model, {Letters(63, 1)}, Pooled("mean")));
}

TEST_P(EmbedTest, TextsMayEndAtANulOrHoldOne) {
  const auto model = Load();
  const auto options = Options(Pooled("mean"));
  const char* texts[] = {"ab\0c", nullptr};
  EXPECT_EQ(Fetch<std::vector<float>>(glyd_embed, model, texts, nullptr, 1, nullptr, options),
            Embed(model, {"ab"}, Pooled("mean")).values);

  const size_t lengths[] = {4, 0};
  size_t tokens[2] = {}, count = 0;
  spy_.Record();
  Must(glyd_embed(model, texts, lengths, 2, tokens, options, nullptr, 0, &count));
  EXPECT_THAT(tokens, testing::ElementsAre(5, 1));
  EXPECT_EQ(count, 2 * kChatHidden);
  EXPECT_THAT(spy_.TakeCalls(), testing::IsEmpty());
  EXPECT_TRUE(FailsWith(glyd_embed(model, texts, nullptr, 2, tokens, options, nullptr, 0, &count),
                        GLYD_ERROR_ARGUMENT, "texts[1]: the text is null"));
  EXPECT_TRUE(
      FailsWith(glyd_embed(model, texts, nullptr, SIZE_MAX, nullptr, options, nullptr, 0, &count),
                GLYD_ERROR_ARGUMENT, "cannot fit"));
  EXPECT_EQ(Embed(model, {}, Pooled("mean")), Embedded());

  EXPECT_EQ(Embed(model, {"<|end|>"}, Pooled("mean")).token_counts[0], 2);
  EXPECT_EQ(Embed(model, {"<|end|>"}, Pooled("mean", {{"parse_special", 0}})).token_counts[0], 8);
}

TEST_P(EmbedTest, VectorsAreCutAndThenNormalised) {
  const auto model = Load();
  std::vector<float> whole = Embed(model, {"abc"}, Pooled("last")).values;
  whole.resize(5);
  EXPECT_EQ(Embed(model, {"abc"}, Pooled("last", {{"dimensions", 5}})).values, whole);
  const double length = Length(whole);
  ASSERT_GT(length, 1.1);
  for (float& value : whole) value = static_cast<float>(value / length);
  EXPECT_THAT(Embed(model, {"abc"}, Pooled("last", {{"dimensions", 5}, {"normalize", 1}})).values,
              testing::Pointwise(testing::FloatEq(), whole));
}

TEST_P(EmbedTest, WhatTheModelLacksIsNamed) {
  const auto model = Load();
  const Facts facts = FactsOf(model);
  EXPECT_EQ(facts.Int("generates"), 1);
  EXPECT_EQ(facts.Text("pooling"), "");
  EXPECT_EQ(facts.Int("dimensions"), kChatHidden);
  const auto refused = [&](const Settings& settings, const std::string& words) {
    return FailsWith(TryEmbed(model, {"a"}, Options(settings)), GLYD_ERROR_ARGUMENT, words);
  };
  EXPECT_TRUE(refused({}, "\"pooling\" must be given"));
  EXPECT_TRUE(refused(Pooled("last", {{"prompt_name", "query"}}), "has no prompts"));
  EXPECT_TRUE(refused(Pooled("last", {{"dimensions", 73}}), "have only 72"));
  const auto options = Options(Pooled("last"));
  EXPECT_TRUE(FailsWith(TryEmbed(LoadTokenizer(), {"a"}, options), GLYD_ERROR_UNLOADED));
  EXPECT_TRUE(FailsWith(TryEmbed(Load({}, "tests/data/models/llama"), {"a"}, options),
                        GLYD_ERROR_NOT_FOUND, "tokenizer"));
}

TEST_P(EmbedTest, ItStopsInTheMiddleOfAText) {
  for (const int32_t code : {GLYD_ERROR_CANCELLED, GLYD_ERROR_UNLOADED}) {
    const auto model = Load({{"chunk", 8}});
    const auto options = Options(Pooled("mean"));
    Owned<glyd_cancel> cancel;
    Must(glyd_cancel_new(cancel.out()));
    Must(glyd_options_set_cancel(options, cancel));
    spy_.Hold("Prefill", 3);
    auto outcome = std::async(std::launch::async, [&] {
      return Take(TryEmbed(model, Texts(30, Letters(40, 1)), options));
    });
    spy_.WaitUntilHeld();
    code == GLYD_ERROR_CANCELLED ? glyd_cancel_trigger(cancel) : glyd_model_unload(model);
    EXPECT_EQ(outcome.get().code, code);
    spy_.Release();
    if (code == GLYD_ERROR_CANCELLED) {
      EXPECT_EQ(FactsOf(model).Int("device_pages"), 0);
    }
  }
}

TEST_P(EmbedTest, EachHostAllocationMayFail) {
  const auto model = Load();
  const auto options = Options(Pooled("mean"));
  const std::vector<float> expected = Embed(model, {"ab", "c"}, Pooled("mean")).values;
  const char* const texts[] = {"ab", "c"};
  int failures = 0;
  for (const bool lasting : {false, true}) {
    for (int n = 0, failed = true; failed; n += Sized(1, 5)) {
      std::vector<float> values(expected.size());
      size_t count = 0;
      FailAllocation(n, lasting);
      glyd_error* error = glyd_embed(model, texts, nullptr, 2, nullptr, options, values.data(),
                                     values.size(), &count);
      failed = StopFailingAllocations();
      const int32_t code = Take(error).code;
      ASSERT_TRUE(code == GLYD_OK ? values == expected : failed && code == GLYD_ERROR_MEMORY) << n;
      failures += code != GLYD_OK;
      ASSERT_EQ(FactsOf(model).Int("device_pages"), 0);
    }
  }
  EXPECT_GT(failures, 0);
}

}  // namespace
}  // namespace glyd
