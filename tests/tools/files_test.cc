// The files that `glyd` reads and writes, and what it lets through to a terminal.
#include <sys/resource.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "tests/support/testing.h"
#include "tests/tools/command.h"

namespace glyd {
namespace {

namespace fs = std::filesystem;

class CommandFiles : public testing::Test {
 protected:
  CommandFiles() { fs::copy(kChatModel, folder_); }

  static std::string Utf16(std::u16string_view text, bool big_endian) {
    std::string bytes;
    for (const char16_t unit : text) {
      bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
      bytes += static_cast<char>(big_endian ? unit : unit >> 8);
    }
    return bytes;
  }

  // Starts each of the model's tensors with a NaN and both infinities.
  void SpoilWeights() const {
    std::string bytes = ReadWholeFile(folder_ / "model.safetensors");
    uint64_t length = 0;
    std::memcpy(&length, bytes.data(), sizeof length);
    for (const auto& tensor : nlohmann::json::parse(bytes.substr(sizeof length, length))) {
      if (!tensor.contains("data_offsets")) continue;
      bytes.replace(sizeof length + length + tensor["data_offsets"][0].get<size_t>(), 6,
                    "\xc1\x7f\x80\x7f\x80\xff");
    }
    scratch_.Write(folder_ / "model.safetensors", bytes);
  }

  const ScratchFolder scratch_;
  const fs::path folder_ = scratch_.path() / "model";
  const std::string model_ = Quoted(folder_);
  const std::string run_ = "run " + model_ + " --device cpu --max-tokens 2 ";
  const std::string score_ = "perplexity " + model_ + " --device cpu --file -";
  const std::string tokenize_ = "tokenize " + model_ + " --file -";
  const std::string logits_ = "logits " + model_ + " --device cpu --tokens 1,2,3 --output ";
};

TEST_F(CommandFiles, Utf16WithItsMarkIsTheSameText) {
  const nlohmann::json expected = GlydJson(run_ + "$'é 模\\n🦙'")["prompt_tokens"];
  for (const bool big_endian : {false, true}) {
    const std::string saved = Utf16(u"\ufeffé 模\r\n🦙\r\n", big_endian);
    EXPECT_EQ(GlydJson(run_ + "--file -", saved)["prompt_tokens"], expected);
    EXPECT_EQ(GlydJson(tokenize_, saved)["text"], "é 模\r\n🦙\r\n");
    ExpectRefusal(Glyd(tokenize_, saved + "x"), 1, "not valid UTF-16 at byte 20");
    for (const char16_t half : {u'\xd83e', u'\xdd99'}) {
      for (const std::u16string& rest : {std::u16string(), std::u16string(u"a")}) {
        ExpectRefusal(Glyd(tokenize_, saved + Utf16(half + rest, big_endian)), 1, "at byte 20");
      }
    }
    ExpectRefusal(Glyd(run_, saved), 1, "UTF-16");
  }
}

TEST_F(CommandFiles, Utf16WithoutItsMarkIsRefusedByNameAndSoIsANul) {
  for (const std::string& call : {run_ + "--file -", run_, score_, tokenize_}) {
    for (const char16_t* text : {u"Hello\r\n", u"привет", u"こんにちは"}) {
      for (const bool big_endian : {false, true}) {
        ExpectRefusal(Glyd(call, Utf16(text, big_endian)), 1, "UTF-16");
      }
    }
    if (call != tokenize_) ExpectRefusal(Glyd(call, {"one\0two\n", 8}), 1, "holds a NUL");
  }
}

TEST_F(CommandFiles, LogitsThatCannotBeWrittenLeaveTheEarlierOnes) {
  const fs::path earlier = scratch_.Write("out/f.npy", "earlier");
  rlimit usual;
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit low = {1000, usual.rlim_max};
  setrlimit(RLIMIT_FSIZE, &low);
  const Outcome outcome = Glyd(logits_ + Quoted(earlier));
  setrlimit(RLIMIT_FSIZE, &usual);
  ExpectRefusal(outcome, 1, "f.npy: File too large");
  EXPECT_EQ(ReadWholeFile(earlier), "earlier");
  EXPECT_EQ(std::distance(fs::directory_iterator(earlier.parent_path()), {}), 1);
}

TEST_F(CommandFiles, LogitsGoThroughALinkOrAPipeAndKeepPermissions) {
  const fs::path target = scratch_.Write("f.npy", "earlier");
  fs::permissions(target, fs::perms(0640));
  fs::create_symlink(target, scratch_.path() / "link");
  EXPECT_EQ(Glyd(logits_ + Quoted(scratch_.path() / "link")).status, 0);
  EXPECT_EQ(fs::status(target).permissions(), fs::perms(0640));
  EXPECT_EQ(fs::file_size(target), 128 + 3 * 259 * sizeof(float));
  for (const char* stream : {"/dev/stdout", "/dev/stdout | cat"}) {
    EXPECT_TRUE(Glyd(logits_ + stream).out == ReadWholeFile(target));
  }
  EXPECT_EQ(Terminal(logits_ + "/dev/stdout").ExitStatus(), 2);
}

TEST_F(CommandFiles, WeightsThatAreNotFiniteArePackedUnpackedAndInspected) {
  SpoilWeights();
  const std::string packed = Quoted(scratch_.path() / "packed");
  EXPECT_GT(GlydJson("pack " + model_ + " " + packed)["entropy"], 10);
  GlydJson("unpack " + packed + " " + Quoted(scratch_.path() / "restored"));
  EXPECT_TRUE(ReadWholeFile(scratch_.path() / "restored/model.safetensors") ==
              ReadWholeFile(folder_ / "model.safetensors"));
  EXPECT_EQ(GlydJson("inspect " + packed + " --device cpu")["parameters"],
            GlydJson(std::string("inspect --device cpu ") + kChatModel)["parameters"]);
}

TEST_F(CommandFiles, WeightsThatAreNotFiniteVerifyAndGiveNoReply) {
  SpoilWeights();
  ExpectRefusal(Glyd(run_ + "hi"), 1, "not finite");
  ExpectRefusal(Glyd("perplexity " + model_ + " --device cpu --file " +
                     Quoted(scratch_.Write("text", "hello"))),
                1, "not finite");
  EXPECT_EQ(GlydJson("verify " + model_ + " --device cpu")["ok"], true);
}

TEST_F(CommandFiles, AnErrorOfTheModelEndsEvenAConversationAtATerminal) {
  scratch_.Write(folder_ / "tokenizer.json", "{");
  Terminal terminal(run_);
  terminal.ReadUntilPrompt();
  terminal.Type("hi\n");
  EXPECT_THAT(terminal.ReadAll(), testing::HasSubstr("tokenizer.json: not valid JSON"));
  EXPECT_EQ(terminal.ExitStatus(), 1);
}

TEST_F(CommandFiles, AReplysControlCharactersStayTextOnATerminalAlone) {
  const std::string call = "run " + model_ + " hi --device cpu --temperature 5 --max-tokens 200 ";
  // Sooner or later, a random reply has an escape in it.
  std::string reply;
  for (int seed = 1; reply.find('\033') == reply.npos; ++seed) {
    ASSERT_LT(seed, 50);
    const std::string sampled = call + "--top-k 0 --seed " + std::to_string(seed);
    reply = Glyd(sampled).out;
    const std::string shown = Terminal(sampled + " 2>/dev/null").ReadAll();
    EXPECT_EQ(shown.find_first_of("\033\a\b\x7f"), shown.npos);
    EXPECT_EQ(shown.find("\\u001b") == shown.npos, reply.find('\033') == reply.npos);
  }
}

TEST_F(CommandFiles, EscapeSequencesInNamesAndTemplatesStayText) {
  const std::string name = "\033]0;title\a\r\xc2\x9b";
  const std::string spelt = R"(\u001b]0;title\u0007\u000d\u009b)";
  const std::string odd = Quoted(scratch_.path() / name);
  for (const std::string& call :
       {"inspect " + odd, "doctor " + odd, "pack " + model_ + " " + odd}) {
    EXPECT_THAT(Terminal(call).ReadAll(), testing::HasSubstr(spelt)) << call;
  }
  ExpectRefusal(Glyd("doctor " + Quoted("\x9b")), 2, "\\x9b");
  scratch_.Write(folder_ / "chat_template.jinja", "{{ raise_exception('\033[2J') }}");
  ExpectRefusal(Glyd(run_ + "hi"), 2, "\\u001b[2J");

  const std::string text = "\x7f\xc2\x9b\033";
  const std::string file = Quoted(scratch_.Write("text", text));
  const std::string json = Terminal("tokenize --json " + model_ + " --file " + file).ReadAll();
  EXPECT_THAT(json, testing::HasSubstr(R"("\u007f\u009b\u001b")"));
  EXPECT_EQ(nlohmann::json::parse(json)["text"], text);
}

}  // namespace
}  // namespace glyd
