// What a scope keeps of finished requests, when they leave more trailing pages than it may keep.
#include "tests/core/api/trailing_models.h"

namespace glyd {
namespace {

class KeptMarksTest : public testing::TestWithParam<TrailingModel> {
 protected:
  void SetUp() override {
    if (Sanitized() && GetParam().window > 0) {
      GTEST_SKIP() << "too slow here to run for more than one model";
    }
    RequireDevice(GetParam().device);
    if (IsSkipped() || HasFailure()) return;
    model_ = GetParam().Load(Options(GetParam().ToLoad() + Settings{{"context", 4096}}));
  }

  Tokens Fresh(int count) { return RandomTokens(count, ++seed_); }
  int64_t Fact(const std::string& key) const { return FactsOf(model_).Int(key); }

  // A request as a server makes it, which adds the reply to `chat`. Returns the tokens reused.
  int64_t Ask(Tokens& chat, int reply) {
    const auto sequence = NewSequence(model_, chat);
    const Heard heard = Generate(sequence, Drawing(reply) + Settings{{"cache_scope", "a"}});
    chat = TokensOf(sequence);
    return heard.facts.Int("reused_tokens");
  }
  // Each leaves marks that lie apart, and that nobody comes back for.
  void AskOthers(int count, int length = 140, int reply = 130) {
    for (int i = 0; i < count; ++i) {
      Tokens other = Fresh(length);
      Ask(other, reply);
    }
  }

  // Each turn's prompt rewrites the end of the last. Returns how many chats lost more than a page
  // of that prompt, in the worst turn.
  int TakeTurns(int count, int turns) {
    std::vector<Tokens> chats(count);
    int worst = 0;
    for (int turn = 0; turn < turns; ++turn) {
      int misses = 0;
      for (Tokens& chat : chats) {
        Tokens asked = Join(chat, Fresh(turn == 0 ? 300 : 80));
        const Tokens settled(asked.begin(), asked.end() - 3);
        misses += Ask(asked, 70) < std::ssize(chat) - 96;
        chat = settled;
      }
      worst = std::max(worst, misses);
      EXPECT_LE(Fact("trailing_pages"), bound_);
    }
    return worst;
  }

  const int bound_ = 4 * GetParam().most_pages;  // for the default `kept_tokens`
  const int marks_ = bound_ / (GetParam().window > 65 ? 2 : 1);
  Owned<glyd_model> model_;
  uint32_t seed_ = 0;
};
// One whose marks have two pages, and one with a recurrent layer.
INSTANTIATE_TEST_SUITE_P(, KeptMarksTest,
                         testing::ValuesIn(OnDevices({kTrailingModels[0], kTrailingModels[2]},
                                                     {kTrailingModels[2]})),
                         testing::PrintToStringParamName());

TEST_P(KeptMarksTest, ALongChatOutlastsShortRequests) {
  Tokens chat = Fresh(1000);
  Ask(chat, 10);
  AskOthers(25);
  EXPECT_EQ(Fact("trailing_pages"), bound_);
  EXPECT_EQ(Ask(chat, 1), 960);
}

TEST_P(KeptMarksTest, ChatsThatTakeTurnsAllGoOnFromTheirLastPrompt) {
  EXPECT_EQ(TakeTurns(12, 5), 0);
}

TEST_P(KeptMarksTest, MostOfThemDoWhenTheyAreTooMany) {
  const int misses = TakeTurns(marks_ + 2, 3);
  EXPECT_GE(misses, 2);
  EXPECT_LE(misses, marks_ / 2);
}

TEST_P(KeptMarksTest, TheLatestRequestKeepsItsMarksAmongLongerOnes) {
  AskOthers(marks_ + 2, 400, 1);
  Tokens chat = Fresh(100);
  Ask(chat, 100);
  EXPECT_EQ(Ask(chat, 1), 192);
}

TEST_P(KeptMarksTest, LongChatsMakeRoomOnceTheirLastingPagesHaveGone) {
  AskOthers(marks_, 700, 1);
  AskOthers(256 / 4, 270, 1);
  EXPECT_EQ(TakeTurns(8, 2), 0);
}

TEST_P(KeptMarksTest, ASystemPromptOutlastsTheChatsThatHaveGoneOnFromIt) {
  const Tokens system = Fresh(650);
  Tokens chat;
  for (int i = 0; i < 3; ++i) Ask(chat = Join(system, Fresh(400)), 1);
  Ask(chat = Join(chat, Fresh(200)), 1);
  AskOthers(25);
  EXPECT_EQ(Ask(chat = Join(system, Fresh(400)), 1), 640);
}

TEST_P(KeptMarksTest, ALongChatCanStillGoBackToAnEarlierTurn) {
  Tokens chat = Fresh(2600);
  const Tokens opening = chat;
  for (int round = 0; round < 3; ++round) Ask(chat = Join(chat, Fresh(round * 200)), 1);
  AskOthers(25);
  EXPECT_EQ(Ask(chat = Join(opening, Fresh(10)), 1), 2560);
}

}  // namespace
}  // namespace glyd
