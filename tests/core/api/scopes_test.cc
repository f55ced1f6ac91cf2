// Pages that calls of one "cache_scope" share.
#include <atomic>
#include <future>
#include <random>

#include "tests/core/api/harness.h"

namespace glyd {
namespace {

Settings In(const std::string& scope) { return {{"cache_scope", scope}}; }

// On the CPU. The parameter is how many pages may be parked, as they are beside a GPU.
class ScopesTest : public testing::TestWithParam<int> {
 protected:
  ScopesTest() {
    Must(glyd_model_load(kChatModel, Options(on_cpu_), alone_.out()));
    Reload();
  }

  void Reload(const Settings& settings = {}) {
    const auto options = Options(on_cpu_ + settings);
    Watch(options, spy_, GetParam() * FactsOf(alone_).Int("page_bytes"));
    Must(glyd_model_load(kChatModel, options, model_.out()));
  }
  Heard Alone(const Tokens& prompt, const Settings& settings) const {
    return Generate(NewSequence(alone_, prompt), settings);
  }
  // Of a reply that is the same as it is alone.
  int64_t Reused(glyd_sequence* sequence, const Settings& settings) const {
    const Heard expected = Alone(TokensOf(sequence), Drawing(3));
    const Heard heard = Generate(sequence, Drawing(3) + settings);
    EXPECT_EQ(heard, expected);
    return heard.facts.Int("reused_tokens");
  }
  int64_t Reused(const Tokens& prompt, const Settings& settings) const {
    return Reused(NewSequence(model_, prompt), settings);
  }
  int64_t Fact(const std::string& key) const { return FactsOf(model_).Int(key); }

  const Settings on_cpu_ = {{"device", "cpu"}, {"threads", 1}, {"chunk", 50}};
  const Tokens prompt_ = RandomTokens(200, 1);
  Spy spy_;
  Owned<glyd_model> alone_;
  Owned<glyd_model> model_;
};
INSTANTIATE_TEST_SUITE_P(, ScopesTest, testing::Values(0, 3));

TEST_P(ScopesTest, OnlyCallsOfOneScopeShare) {
  const auto unscoped = NewSequence(model_, prompt_);
  EXPECT_EQ(Reused(unscoped, {}), 0);
  EXPECT_EQ(Reused(prompt_, {}), 0);
  EXPECT_EQ(Reused(prompt_, In("a") + Settings{{"reuse", 0}}), 0);
  EXPECT_EQ(Fact("kept_pages"), 0);
  EXPECT_EQ(Reused(prompt_, In("a")), 0);
  EXPECT_EQ(Reused(prompt_, In("a")), 192);
  EXPECT_EQ(Reused(prompt_, In("a") + Settings{{"reuse", 0}}), 0);
  EXPECT_EQ(Reused(prompt_, In("b")), 0);
  EXPECT_EQ(Reused(prompt_, {}), 0);
}

TEST_P(ScopesTest, APageIsFoundOnlyAfterTheSameTokens) {
  Reused(prompt_, In("a"));
  for (const int changed : {0, 63, 64, 191, 192}) {
    Tokens other = prompt_;
    other[changed] = 101;
    EXPECT_EQ(Reused(other, In("a")), changed / 64 * 64);
  }
  EXPECT_EQ(Reused({prompt_.begin() + 64, prompt_.end()}, In("a")), 0);
  EXPECT_EQ(Reused({prompt_.begin(), prompt_.begin() + 128}, In("a")), 64);
  EXPECT_EQ(Reused(prompt_, In("a")), 192);
}

TEST_P(ScopesTest, TheNextRequestOfAConversationReusesTheLastReply) {
  for (const char* draft : {"", "lookup", kChatModel}) {
    model_ = {};
    Reload({{"draft", draft}});
    const Heard reply = Generate(NewSequence(model_, {1, 2, 3}), Drawing(126) + In("a"));
    EXPECT_EQ(Reused(Join({1, 2, 3}, Join(reply.tokens, {4, 5})), In("a")), 128) << draft;
  }
}

TEST_P(ScopesTest, PromptsThatStartTogetherComputeTheirPrefixOnce) {
  const Tokens system = RandomTokens(320, 1);
  std::vector<Owned<glyd_stream>> streams;
  spy_.Hold("SetSampling");
  spy_.Record();
  for (int i = 0; i < 8; ++i) {
    streams.push_back(
        Start(NewSequence(model_, Join(system, {i, i, i})), Options(Drawing(3) + In("a"))));
    if (i == 0) spy_.WaitUntilHeld();
  }
  spy_.Release();
  for (int i = 0; i < 8; ++i) {
    const Heard heard = Listen(streams[i]);
    EXPECT_EQ(heard, Alone(Join(system, {i, i, i}), Drawing(3)));
    EXPECT_EQ(heard.facts.Int("reused_tokens"), i == 0 ? 0 : 320);
  }
  int prefilled = 0;
  int allocated = 0;
  for (const Spy::Call& call : spy_.TakeCalls()) {
    if (call.name == "Prefill") prefilled += call.size;
    allocated += call.name == "AllocatePage";
  }
  EXPECT_EQ(prefilled, 320 + 8 * 3);
  EXPECT_EQ(allocated, 5 + 8);
}

TEST_P(ScopesTest, AnotherTakesOverAPrefixThatIsCancelled) {
  spy_.Hold("Prefill", 3);
  auto first = Start(NewSequence(model_, prompt_), Options(Drawing(3) + In("a")));
  const auto second = Start(NewSequence(model_, prompt_), Options(Drawing(3) + In("a")));
  spy_.WaitUntilHeld();
  first = {};
  const Heard heard = Listen(second);
  EXPECT_EQ(heard, Alone(prompt_, Drawing(3)));
  EXPECT_EQ(heard.facts.Int("reused_tokens"), 128);
}

TEST_P(ScopesTest, RewritingASequenceLeavesItsPagesAsOthersFindThem) {
  const auto sequence = NewSequence(model_, prompt_);
  Must(glyd_sequence_compute(sequence, Options(In("a"))));
  Must(glyd_sequence_rewind(sequence, 100));
  EXPECT_EQ(Reused(sequence, {}), 99);
  EXPECT_EQ(Reused(prompt_, In("a")), 192);
}

TEST_P(ScopesTest, NothingIsOfferedThatRestsOnPagesFromElsewhere) {
  const ScratchFolder scratch;
  const std::string path = (scratch.path() / "saved").string();
  const auto outsider = NewSequence(model_, {prompt_.begin(), prompt_.begin() + 70});
  Must(glyd_sequence_compute(outsider, Options(In("other"))));
  Must(glyd_sequence_save(outsider, path.c_str(), nullptr));
  Owned<glyd_sequence> restored;
  Must(glyd_sequence_restore(model_, path.c_str(), nullptr, restored.out()));
  for (glyd_sequence* sequence : {+outsider, +restored}) {
    Must(glyd_sequence_set(sequence, prompt_.data(), prompt_.size()));
    EXPECT_EQ(Reused(sequence, In("a")), 70);
  }
  EXPECT_EQ(Reused(prompt_, In("other")), 64);
  EXPECT_EQ(Reused(prompt_, In("a")), 0);

  // With the scope's pages in place of its own, a sequence adds to them.
  const Tokens longer = Join(prompt_, RandomTokens(100, 2));
  Must(glyd_sequence_set(restored, longer.data(), longer.size()));
  EXPECT_EQ(Reused(restored, In("a")), 192);
  EXPECT_EQ(Reused(longer, In("a")), 256);
}

TEST_P(ScopesTest, KeptPagesHaveABoundAndAreTheFirstToGo) {
  model_ = {};
  Reload({{"kept_tokens", 256}});
  const auto idle = NewSequence(model_, RandomTokens(100, 3));
  Must(glyd_sequence_compute(idle, nullptr));
  const Tokens newer = RandomTokens(150, 2);
  Reused(prompt_, In("a"));
  Reused(newer, In("b"));
  EXPECT_EQ(Fact("kept_pages"), 4);
  EXPECT_EQ(Fact("device_pages"), 6);

  spy_.LimitPages(6);
  Reused({1}, {});
  EXPECT_EQ(Reused(newer, In("b")), 128);
  EXPECT_EQ(Reused(prompt_, In("a")), 64);
  EXPECT_EQ(Fact("page_evictions"), 0);
}

TEST_P(ScopesTest, SeveralThreadsForkOneSequenceAtOnce) {
  const auto base = NewSequence(model_, prompt_);
  Must(glyd_sequence_compute(base, nullptr));
  // No fork can end while the engine is held, so those that begin meanwhile overlap.
  spy_.Hold("SetSampling");
  const auto other = Start(NewSequence(model_, {1}), Options(Drawing(1)));
  spy_.WaitUntilHeld();
  std::atomic<int> started = 0;  // std::latch loses wake-ups on Windows
  std::vector<std::future<int64_t>> threads(4);
  for (auto& thread : threads) {
    thread = std::async(std::launch::async, [&] {
      ++started;
      for (int i = 0; i < 20; ++i) Fork(base);
      return Reused(Fork(base), {});
    });
  }
  while (started < 4) std::this_thread::yield();
  spy_.Release();
  for (auto& thread : threads) EXPECT_EQ(thread.get(), 199);

  const auto stream = Start(base, Options(Drawing(1)));
  Owned<glyd_sequence> fork;
  EXPECT_TRUE(FailsWith(glyd_sequence_fork(base, fork.out()), GLYD_ERROR_BUSY));
}

// Each thread's calls follow from its seed, and how the threads meet is left to chance.
TEST_P(ScopesTest, AnyMixOfCallsGivesEachReplyAsItIsAlone) {
  spy_.SharePasses();
  model_ = {};
  Reload({{"kept_tokens", 256}, {"draft", GetParam() > 0 ? "lookup" : ""}});
  spy_.LimitPages(8);
  const auto talk = [&](int seed) {
    std::mt19937 random(seed);
    Owned<glyd_sequence> sequence = NewSequence(model_);
    Tokens prompt;
    int64_t shared = 0;
    for (int round = 0; round < Sized(40, 6); ++round) {
      if (prompt.size() < 20 || prompt.size() > 190 || random() % 2 == 0)
        prompt = RandomTokens(190, random() % 2);
      prompt.resize(prompt.size() - random() % (prompt.size() / 2));
      prompt = Join(prompt, RandomTokens(random() % 40, random() % 2));
      const bool is_new = random() % 2 == 0;
      sequence = is_new ? NewSequence(model_) : random() % 2 ? Fork(sequence) : std::move(sequence);
      Must(glyd_sequence_set(sequence, prompt.data(), prompt.size()));

      const Settings settings = Drawing(static_cast<int>(1 + random() % 70), random() % 2) +
                                Settings{{"repetition_penalty", 1.2}};
      const char* const scopes[] = {"a", "a", "a", "b", ""};
      const auto options = Options(settings + In(scopes[random() % std::size(scopes)]));
      Owned<glyd_cancel> cancel;
      Must(glyd_cancel_new(cancel.out()));
      Must(glyd_options_set_cancel(options, cancel));
      const auto stream = Start(sequence, options);
      const Heard heard = Listen(stream, random() % 3 == 0 ? random() % 3 : SIZE_MAX);
      if (random() % 2 == 0) glyd_cancel_trigger(cancel);
      EXPECT_EQ(heard.error.message, "");
      const auto count = static_cast<int64_t>(heard.tokens.size());
      EXPECT_EQ(heard, Alone(prompt, settings + Settings{{"max_tokens", count}})) << seed;
      if (is_new) shared += heard.facts.Int("reused_tokens");
      prompt = Join(prompt, heard.tokens);
    }
    return shared;
  };
  std::vector<std::future<int64_t>> threads(4);
  for (int i = 0; i < 4; ++i) threads[i] = std::async(std::launch::async, talk, i);
  int64_t shared = 0;
  for (auto& thread : threads) shared += thread.get();
  EXPECT_TRUE(shared > 0 || Sanitized());
  EXPECT_LE(Fact("kept_pages"), 4);
  EXPECT_EQ(Fact("device_pages") + Fact("host_pages"), Fact("kept_pages"));
  EXPECT_EQ(Reused(RandomTokens(500, 9), {}), 0);
  EXPECT_EQ(Fact("device_pages"), 0);
  EXPECT_EQ(spy_.pages(), 0);
}

}  // namespace
}  // namespace glyd
