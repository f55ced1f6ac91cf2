// Chats that outgrow the context.
#include "absl/strings/str_cat.h"
#include "tests/core/api/chat_harness.h"

namespace glyd {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

std::string Message(const std::string& role, const std::string& text,
                    const std::string& more = "") {
  return absl::StrCat(R"({"role": ")", role, R"(", "content": ")", text, "\"", more, "},");
}

std::string Turn(int number) {
  return Message("user", absl::StrCat("q", number, std::string(number * 7 % 13, '?'))) +
         Message("assistant", absl::StrCat("a", number, "."));
}

class DropTurnsTest : public ChatTest {
 protected:
  static std::string Request(const std::string& messages, const std::string& keys = "") {
    return absl::StrCat("{", keys, R"("messages": [)", Message("system", "Be brief."), messages,
                        R"({"role": "user", "content": "Last"}]})");
  }

  // The facts of a reply that is not waited for, and its prompt.
  static std::pair<Facts, std::string> Begin(glyd_model* model, const std::string& request,
                                             const Settings& settings = {}) {
    const auto sequence = NewSequence(model);
    Owned<glyd_stream> stream;
    Must(glyd_chat(sequence, request.c_str(), Options(settings + Settings{{"drop_turns", 1}}),
                   stream.out()));
    const Facts facts = FactsOf(stream);
    stream = {};
    const Tokens tokens = TokensOf(sequence);
    return {facts,
            Fetch<std::string>(glyd_detokenize, model, tokens.data(), tokens.size(), nullptr)};
  }
};
GLYD_ON_EVERY_DEVICE(DropTurnsTest);

TEST_P(DropTurnsTest, MostTurnsOfAGrowingChatReuseTheCache) {
  const auto model = Load({{"context", 1024}});
  const auto sequence = NewSequence(model);
  const Settings settings = Drawing(2) + Settings{{"drop_turns", 1}};
  std::string history;
  int64_t dropped = 0;
  int cuts = 0;
  const int turns = Sized(150, 50);
  for (int turn = 0; turn < turns; history += Turn(turn++)) {
    const Facts facts = Chat(sequence, Request(history), settings).facts;
    ASSERT_EQ(facts.Int("reply_tokens"), 2);
    ASSERT_GE(facts.Int("dropped_turns"), dropped);
    if (facts.Int("dropped_turns") > std::exchange(dropped, facts.Int("dropped_turns"))) {
      ++cuts;
      EXPECT_GT(facts.Int("prompt_tokens"), 400);
    } else {
      EXPECT_LT(facts.Int("prompt_tokens") - facts.Int("reused_tokens"), 60) << turn;
    }

    // A new sequence gets the same prompt: the whole chat from some turn on.
    std::string kept;
    for (auto i = static_cast<int>(dropped); i < turn; ++i) kept += Turn(i);
    ASSERT_EQ(Begin(model, Request(history), settings).second,
              Begin(model, Request(kept), settings).second);
  }
  EXPECT_GT(cuts, 0);
  EXPECT_LE(cuts, turns / 8);
  EXPECT_EQ(Refusal(model, Request(history)).code, GLYD_ERROR_CONTEXT);
}

TEST_P(DropTurnsTest, ASavedChatHasTheCacheOfItsOwnMessagesAndNoOther) {
  const auto model = Load({{"context", 256}});
  const Settings settings = Drawing(1) + Settings{{"drop_turns", 1}};
  const std::string path = (scratch_.path() / "chat").string();
  for (const int turns : {1, 20}) {
    std::string history;
    for (int turn = 0; turn < turns; ++turn) history += Turn(turn);
    const auto sequence = NewSequence(model);
    const std::string whole = Request(history + Message("user", "secret"));
    const Heard first = Chat(sequence, whole, settings);
    EXPECT_EQ(first.facts.Int("dropped_turns") > 0, turns == 20);
    const auto saved_as = [&](const std::string& request) {
      Owned<glyd_sequence> restored;
      Owned<glyd_facts> facts;
      Must(glyd_chat_save(sequence, request.c_str(), path.c_str(), nullptr));
      Must(glyd_chat_restore(model, path.c_str(), nullptr, restored.out(), facts.out()));
      return restored;
    };
    const Heard again = Chat(saved_as(whole), whole, settings);
    EXPECT_EQ(again, first);
    EXPECT_EQ(again.facts.Int("reused_tokens"), first.facts.Int("prompt_tokens") - 1);

    const Tokens kept = TokensOf(saved_as(Request(history)));
    EXPECT_THAT(Fetch<std::string>(glyd_detokenize, model, kept.data(), kept.size(), nullptr),
                testing::AllOf(HasSubstr(absl::StrCat("a", turns - 1)), Not(HasSubstr("secret"))));
  }
}

TEST_P(DropTurnsTest, LeavesRoomForTheReply) {
  const auto model = Load({{"context", 400}});
  const auto dropped = [&](int prompt, const std::string& keys) {
    const auto request = [&](size_t filling) {
      return Request(Message("user", std::string(filling, 'x')) + Message("assistant", ""), keys);
    };
    const size_t bare =
        Fetch<Tokens>(glyd_chat_tokenize, model, request(0).c_str(), nullptr).size();
    return Begin(model, request(prompt - bare)).first.Int("dropped_turns");
  };
  for (const auto& [longest, keys] : {std::pair{300, ""},
                                      {390, R"("max_tokens": 10,)"},
                                      {250, R"("max_tokens": 150,)"},
                                      {200, R"("max_tokens": 100000,)"}}) {
    EXPECT_EQ(dropped(longest, keys), 0) << keys;
    EXPECT_EQ(dropped(longest + 1, keys), 1) << keys;
  }
}

TEST_P(DropTurnsTest, ACallStaysWithItsResults) {
  const auto model = Load({{"context", 400}});
  const std::string call =
      Message("assistant", "call", R"(, "tool_calls": [{"name": "time", "arguments": {}}])");
  for (const std::string& results :
       {Message("tool", "result"), Message("User", "result"),
        Message("tool", "first") + Message("user", "Hurry") + Message("tool", "result")}) {
    const std::string history = Message("user", std::string(400, 'x')) + call + results +
                                Message("assistant", "Noon.") + Message("system", "Reminder") +
                                Turn(1);
    const auto [facts, prompt] = Begin(model, Request(history));
    EXPECT_EQ(facts.Int("dropped_turns"), 1);
    EXPECT_THAT(prompt, StartsWith("system: Be brief.system: Reminderuser: q1"));
    EXPECT_THAT(prompt, Not(HasSubstr("result")));
  }
}

TEST_P(DropTurnsTest, TheLastTurnIsNeverDropped) {
  const auto model = Load({{"context", 400}});
  const auto ending_with = [&](size_t length) {
    return Request(Turn(1) + Message("user", std::string(length, 'x')));
  };
  const auto [facts, prompt] = Begin(model, ending_with(330));
  EXPECT_EQ(facts.Int("dropped_turns"), 1);
  EXPECT_THAT(prompt, HasSubstr(std::string(330, 'x')));
  const Outcome refusal = Refusal(model, ending_with(430), {{"drop_turns", 1}});
  EXPECT_EQ(refusal.code, GLYD_ERROR_CONTEXT);
  EXPECT_EQ(refusal.figures.Int("tokens"), facts.Int("prompt_tokens") + 100);
}

}  // namespace
}  // namespace glyd
