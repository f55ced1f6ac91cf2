// What people type, paste and pipe into `glyd run`, and the conversations that they save.
#include <csignal>
#include <cstring>
#include <nlohmann/json.hpp>

#include "absl/strings/str_split.h"
#include "tests/support/testing.h"
#include "tests/tools/command.h"

namespace glyd {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const fs::path kSavedChats = "tests/data/chats";

// As docs/saved-sequences.md lays the file out.
std::string RequestIn(const fs::path& chat) {
  const std::string file = ReadWholeFile(chat);
  uint32_t tokens = 0;
  uint64_t bytes = 0;
  std::memcpy(&tokens, &file.at(24), sizeof tokens);
  std::memcpy(&bytes, &file.at(56), sizeof bytes);
  return file.substr(64 + sizeof(int32_t) * tokens, bytes);
}

std::vector<Json> JsonLines(const std::string& text) {
  std::vector<Json> lines;
  for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    lines.push_back(Json::parse(line));
  }
  return lines;
}

// The chat model has a token for each byte. Its special tokens are left out.
std::string PromptOf(const Json& reply) {
  std::string text;
  for (const int token : reply["prompt_tokens"]) {
    if (token < 256) text += static_cast<char>(token);
  }
  return text;
}

class Turns : public testing::Test {
 protected:
  Turns() {
    fs::copy(kChatModel, model_);
    Json config = Json::parse(ReadWholeFile(model_ / "config.json"));
    config["max_position_embeddings"] = 16384;
    scratch_.Write(model_ / "config.json", config.dump());
  }

  // With it, a long message costs no time.
  void ShowOnlyTheStartOfMessages() {
    scratch_.Write(model_ / "chat_template.jinja",
                   "{% for m in messages %}{{ m.role }}: {{ m.content[:60] }}{% endfor %}");
  }

  // The user's messages, once each of `lines` has been typed at the prompt.
  std::vector<std::string> MessagesAfter(const std::vector<std::string>& lines) {
    Terminal terminal(run_);
    for (const std::string& line : lines) {
      terminal.ReadUntilPrompt();
      terminal.Type(line);
    }
    terminal.ReadUntilPrompt();
    terminal.Type("/save " + chat_.string() + "\r\4");
    EXPECT_EQ(terminal.ExitStatus(), 0);
    std::vector<std::string> messages;
    const Json request = Json::parse(RequestIn(chat_));
    for (const Json& message : request["messages"]) {
      if (message["role"] == "user") messages.push_back(message["content"]);
    }
    return messages;
  }

  const ScratchFolder scratch_;
  const fs::path model_ = scratch_.path() / "model";
  const fs::path chat_ = scratch_.path() / "my chat.glydchat";
  const std::string run_ = "run " + Quoted(model_) + " --device cpu --max-tokens 0 ";
};

TEST_F(Turns, PipedTextAndAFileComeBeforeThePrompt) {
  const auto prompt = [&](const std::string& words, const char* piped) {
    return PromptOf(GlydJson(run_ + "--raw " + words, piped));
  };
  const std::string file = Quoted(scratch_.Write("notes", "file\n"));
  EXPECT_EQ(prompt("Why?", "\xef\xbb\xbfone\r\ntwo\r\n"), "one\ntwo\n\nWhy?");
  EXPECT_EQ(prompt("Why? < <(sleep 0.1; echo late)", ""), "late\n\nWhy?");
  EXPECT_EQ(prompt("Why? --file " + file, "piped"), "piped\n\nfile\n\nWhy?");
  EXPECT_EQ(prompt("--file " + file, "piped"), "piped\n\nfile");
  for (const char* input : {"Why? --file -", "Why? --file /dev/stdin"}) {
    EXPECT_EQ(prompt(input, "piped"), "piped\n\nWhy?");
  }
  for (const char* no_text : {"Why? < /dev/null", "Why? <&-", "Why?"}) {
    EXPECT_EQ(prompt(no_text, ""), "Why?");
  }
  EXPECT_EQ(prompt("Why? --schema -", "{}"), "Why?");
  ExpectRefusal(Glyd(run_ + "Why?", "caf\xe9"), 1, "standard input: the text is not UTF-8");
}

TEST_F(Turns, AnUnquotedPromptGetsAHint) {
  ExpectRefusal(Glyd(run_ + "what is this list"), 2, "not expected: is this list\nPut quotes");
  EXPECT_THAT(Glyd(run_ + "hi --fly").err, Not(HasSubstr("quotes")));
}

TEST_F(Turns, ALongLineIsWholeWhenTypedPastedOrRecalled) {
  ShowOnlyTheStartOfMessages();
  std::string line;
  while (line.size() < 7000) line += std::to_string(line.size()) + "é ";
  EXPECT_THAT(MessagesAfter({line + "\r", "\033[200~" + line + "\033[201~\r", "\033[A\r",
                             line + "\033[A\033[B\r"}),
              ElementsAre(line, line, line, line));
  EXPECT_THAT(MessagesAfter({line + "\r", "short\r", "\0220é\r", line + "!\022sho\a\r"}),
              ElementsAre(line, "short", line, line + "!"));
}

TEST_F(Turns, CtrlRFindsPlainTextInEarlierLines) {
  EXPECT_THAT(
      MessagesAfter({"a.c\r", "abc\r", "模 one\r", "模 two\r", "\022a.\r", "\022模\022\r",
                     "\022twx\177\033[D!\r", "\022abc\033[A\r", "kept\022z\r"}),
      ElementsAre("a.c", "abc", "模 one", "模 two", "a.c", "模 one", "模 tw!o", "a.c", "kept"));
}

TEST_F(Turns, ASearchThatIsEmptiedGoesBackToTheDraft) {
  EXPECT_THAT(MessagesAfter({"abc\r", "keep me\022a\177\r", "me too\022\177\r"}),
              ElementsAre("abc", "keep me", "me too"));
}

TEST_F(Turns, APasteDuringASearchIsSearchedFor) {
  EXPECT_THAT(MessagesAfter({"abc\r", "abd\r", "draft\022a\033[200~b\033[201~c\r",
                             "kept\022\033[200~\xe9\r\033[2J\033[201~\r"}),
              ElementsAre("abc", "abd", "abc", "kept"));
}

TEST_F(Turns, EscapeEndsASearchAndLeavesTheNextKeyAlone) {
  Terminal terminal(run_);
  terminal.ReadUntilPrompt();
  terminal.Type("\022");
  terminal.ReadUntil("search:");
  terminal.Type("\033");
  terminal.ReadUntil(">");
  terminal.Type("hello!");
  EXPECT_THAT(terminal.ReadUntil("!"), HasSubstr("hello!"));
}

TEST_F(Turns, APasteIsOneMessageAndNoKeys) {
  EXPECT_THAT(MessagesAfter({"Fix: \033[200~one\rtwo\r\n\tthree\n/exit\033[D\033[201~ please\r"}),
              ElementsAre("Fix: one\ntwo\n\tthree\n/exit\033[D please"));
}

TEST_F(Turns, KeysEditTheLineAndRecallEarlierOnes) {
  EXPECT_THAT(MessagesAfter({"模c\033[Db\033[H\033[3~a\r", "x y\027é\177\tz\r", "\033[A\033[A!\r",
                             "two\\\rlines\r"}),
              ElementsAre("abc", "x \tz", "abc!", "two\nlines"));
}

TEST_F(Turns, CommandsAndBrokenTextDoNotReachTheModel) {
  EXPECT_THAT(MessagesAfter({"/help\r", "/hlep\r", "/load\r", "/load absent\r", "caf\xe9 au lait\r",
                             "/usr/bin\r", "/clear the table\r"}),
              ElementsAre("/usr/bin", "/clear the table"));
  const Outcome help = Glyd(run_, "/help\n");
  EXPECT_THAT(help.err, HasSubstr("/save FILE"));
  EXPECT_EQ(help.out, "");
}

TEST_F(Turns, TheTerminalIsLeftAsItWasFound) {
  for (const bool killed : {false, true}) {
    Terminal terminal(run_);
    EXPECT_THAT(terminal.ReadUntilPrompt(), HasSubstr("\033[?2004h"));
    EXPECT_FALSE(terminal.EchoesLines());
    killed ? terminal.Signal(SIGTERM) : terminal.Type("/bye\r");
    EXPECT_THAT(terminal.ReadAll(), HasSubstr("\033[?2004l"));
    EXPECT_TRUE(terminal.EchoesLines());
    EXPECT_EQ(terminal.ExitStatus(), killed ? 128 + SIGTERM : 0);
  }
}

TEST_F(Turns, AFullContextLosesItsOldestTurnsWithANotice) {
  std::string lines;
  for (int turn = 0; turn < 12; ++turn) lines += "message " + std::to_string(turn) + "\n";
  const Outcome outcome = Glyd(run_ + "--context 128 --system Rules --json", lines);
  const std::vector<Json> replies = JsonLines(outcome.out);
  ASSERT_EQ(replies.size(), 12) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("the context is nearly full, so the oldest"));
  EXPECT_EQ(replies[0]["dropped_turns"], 0);
  EXPECT_GT(replies[11]["dropped_turns"], 0);
  EXPECT_THAT(PromptOf(replies[11]), testing::AllOf(HasSubstr("Rules"), HasSubstr("message 11"),
                                                    Not(HasSubstr("message 0"))));
}

TEST_F(Turns, ASavedChatIsPrivateAndGoesOnAsItWouldHave) {
  const std::string call = run_ + "--max-tokens 5 --seed 1 --json";
  const std::string save = "/save \"" + chat_.string() + "\"\n";
  const Json second = JsonLines(Glyd(call, save + "one\n" + save + "two\n").out).at(1);
  EXPECT_EQ(fs::status(chat_).permissions(), fs::perms(0600));
  const std::string load = "/load " + chat_.string() + "\ntwo\n";
  const Json resumed = GlydJson(call, load);
  EXPECT_GT(resumed["reused_tokens"], 0);
  for (const char* key : {"prompt_tokens", "reused_tokens", "tokens"}) {
    EXPECT_EQ(resumed[key], second[key]) << key;
  }

  Json config = Json::parse(ReadWholeFile(model_ / "config.json"));
  config["rms_norm_eps"] = 0.01;
  scratch_.Write(model_ / "config.json", config.dump());
  const Json under_another_model = GlydJson(call, load);
  EXPECT_EQ(under_another_model["prompt_tokens"], second["prompt_tokens"]);
  EXPECT_EQ(under_another_model["reused_tokens"], 0);
}

TEST_F(Turns, AClearedConversationIsNotInTheNextSave) {
  const std::string call = run_ + "--max-tokens 2";
  const std::string save = "/save " + chat_.string() + "\n";
  ASSERT_EQ(Glyd(call, save).status, 0);
  const std::string empty = ReadWholeFile(chat_);
  ASSERT_EQ(Glyd(call, "secret\n/clear\n" + save).status, 0);
  EXPECT_EQ(ReadWholeFile(chat_), empty);
}

TEST_F(Turns, AnotherProgramsChatLosesNothing) {
  const auto load = [](const std::string& name) {
    return "/load " + (kSavedChats / (name + ".glydchat")).string() + "\n";
  };
  const std::string save = "/save " + chat_.string() + "\n";
  ExpectRefusal(Glyd(run_, load("rust")), 1, "shows the model no tools");

  scratch_.Write(model_ / "chat_template.jinja",
                 "{{ enable_thinking }}" + ReadWholeFile("tests/bindings/tools_template.jinja"));
  for (const std::string name : {"rust", "go", "csharp", "parts", "strict", "c"}) {
    const Outcome outcome = Glyd(run_, load(name) + save);
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(Json::parse(RequestIn(chat_)),
              Json::parse(RequestIn(kSavedChats / (name + ".glydchat"))));
  }
  EXPECT_THAT(RequestIn(chat_), HasSubstr(R"("at": 12345678901234567890})"));

  EXPECT_THAT(PromptOf(GlydJson(run_, load("c") + "Why?\n")),
              testing::AllOf(testing::StartsWith("Falsetool: weather"), HasSubstr("tool: sleet")));
  const fs::path tools =
      scratch_.Write("tools", R"([{"type":"function","function":{"name":"dice"}}])");
  EXPECT_THAT(
      PromptOf(GlydJson(run_ + "--system Shout --tools " + Quoted(tools), load("c") + "Why?\n")),
      HasSubstr("Falsetool: dicesystem: Shoutuser: Rain?"));
}

TEST_F(Turns, AFileThatIsNoSavedChatIsNeitherLoadedNorReplaced) {
  std::string later = ReadWholeFile(kSavedChats / "c.glydchat");
  later[8] = 99;
  const std::pair<std::string, const char*> faults[] = {{"My notes", "not a saved chat"},
                                                        {"Some longer notes", "not a saved chat"},
                                                        {later, "version 99"}};
  for (const auto& [text, words] : faults) {
    scratch_.Write(chat_, text);
    ExpectRefusal(Glyd(run_, "/load " + chat_.string()), 1, words);
    ExpectRefusal(Glyd(run_, "/save " + chat_.string()), 1, "so it is not replaced");
    EXPECT_EQ(ReadWholeFile(chat_), text);
  }
  scratch_.Write(chat_, "");
  const fs::path with_tools = kSavedChats / "c.glydchat";
  EXPECT_THAT(MessagesAfter({"kept\r", "/load " + with_tools.string() + "\r"}),
              ElementsAre("kept"));
}

}  // namespace
}  // namespace glyd
