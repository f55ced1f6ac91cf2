// Which streams run when slots or memory are short, and what a stopped one leaves behind.
#include <deque>
#include <functional>
#include <thread>

#include "tests/core/api/harness.h"

namespace glyd {
namespace {

class SeatingTest : public ApiTest {
 protected:
  // A stream that counts as being read. When it is given a token, it adds `name` to `order_`.
  Owned<glyd_stream> StartNamed(glyd_model* model, char name, const Tokens& prompt, int count) {
    const auto options = Options(Drawing(count));
    const auto wake = [](void* context) { (*static_cast<std::function<void()>*>(context))(); };
    Must(glyd_options_on_wake(options, wake,
                              &wakes_.emplace_back([this, name] { order_ += name; })));
    return Start(NewSequence(model, prompt), options);
  }

  // Once every stream has been computed to its end.
  const std::string& FinalOrder(glyd_model* model) const {
    for (;; std::this_thread::yield()) {
      const Facts facts = FactsOf(model);
      if (facts.Int("running_streams") + facts.Int("waiting_streams") == 0) return order_;
    }
  }

 private:
  std::string order_;
  std::deque<std::function<void()>> wakes_;
};
GLYD_ON_EVERY_DEVICE(SeatingTest);

TEST_P(SeatingTest, ACancelledPromptKeepsTheChunksThatItComputed) {
  const auto model = Load({{"chunk", 50}});
  const Tokens prompt = RandomTokens(230, 1);
  const auto sequence = NewSequence(model, prompt);
  spy_.Hold("Prefill", 3);
  {
    const auto stream = Start(sequence, Options(Drawing(5)));
    spy_.WaitUntilHeld();
  }
  const Heard heard = Generate(sequence, Drawing(5));
  EXPECT_EQ(heard.facts.Int("reused_tokens"), 150);
  EXPECT_EQ(heard, Generate(NewSequence(model, prompt), Drawing(5)));
}

TEST_P(SeatingTest, AShortChatPassesALongPromptThatWaitsForMemory) {
  const auto model = Load();
  spy_.LimitPages(8);
  spy_.Hold("SetSampling");
  const auto oldest = StartNamed(model, 'o', RandomTokens(200, 1), 40);
  spy_.WaitUntilHeld();
  const auto long_prompt = StartNamed(model, 'L', RandomTokens(400, 2), 2);
  const auto short_chat = StartNamed(model, 's', {1, 2, 3}, 2);
  spy_.Release();
  EXPECT_THAT(FinalOrder(model), Spells("o*so*so{30,}LL"));
}

TEST_P(SeatingTest, ALongPromptThatIsTheOldestTakesTheRoomOfThoseThatPassedIt) {
  const auto model = Load();
  spy_.LimitPages(8);
  spy_.Hold("SetSampling");
  const auto oldest = StartNamed(model, 'o', RandomTokens(200, 1), 5);
  spy_.WaitUntilHeld();
  const auto long_prompt = StartNamed(model, 'L', RandomTokens(500, 2), 2);
  const auto passing = StartNamed(model, 'p', {1, 2, 3}, 50);
  spy_.Release();
  EXPECT_THAT(FinalOrder(model), Spells("o+p[op]*LLp{40,}"));
  EXPECT_EQ(Listen(passing), Generate(NewSequence(model, {1, 2, 3}), Drawing(50)));
}

TEST_P(SeatingTest, StreamsThatNobodyReadsGiveUpTheirSlots) {
  const auto model = Load({{"chunk", 2048}});
  std::vector<Owned<glyd_stream>> unread(64);
  spy_.Hold("Prefill", 63);
  for (auto& stream : unread) stream = Start(NewSequence(model, {1, 2}), Options(Drawing(4000)));
  spy_.WaitUntilHeld();
  spy_.Record();
  const auto eager = StartNamed(model, 'e', {3, 4}, 3);
  spy_.Release();
  EXPECT_EQ(Listen(eager).tokens.size(), 3);
  int steps_before = 0;
  for (const Spy::Call& call : spy_.TakeCalls()) {
    if (call.name == "Prefill") break;
    steps_before += call.name == "Decode";
  }
  EXPECT_EQ(steps_before, 1);
  EXPECT_EQ(Listen(unread.back(), 10), Listen(unread.front(), 10));
}

TEST_P(SeatingTest, AStreamWhoseReaderFallsBehindGivesUpItsMemory) {
  const auto model = Load();
  const Tokens prompt = RandomTokens(100, 1);
  const Heard expected = Generate(NewSequence(model, prompt), Drawing(150));
  spy_.LimitPages(4);
  spy_.Hold("SetSampling");
  const auto slow = StartNamed(model, 'w', prompt, 150);
  spy_.WaitUntilHeld();
  const auto eager = StartNamed(model, 'e', RandomTokens(140, 2), 3);
  spy_.Release();
  EXPECT_THAT(FinalOrder(model), Spells("w{64,66}eeew+"));
  EXPECT_EQ(Listen(slow), expected);
}

}  // namespace
}  // namespace glyd
