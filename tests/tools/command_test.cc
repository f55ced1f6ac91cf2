#include "tests/tools/command.h"

#include <cmath>
#include <cstring>
#include <map>
#include <nlohmann/json.hpp>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "tests/support/devices.h"
#include "tests/support/reference_logits.h"
#include "tests/support/testing.h"

namespace glyd {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using Ids = std::vector<int32_t>;
using testing::HasSubstr;
using testing::Not;

const std::string kModel = kChatModel;
const std::string kRun = "run " + kModel + " --device cpu ";
const std::string kShortRun = kRun + "--max-tokens 12 ";
const std::string kTokenize = "tokenize " + kModel + " --file - ";
const std::string kBom = "\xef\xbb\xbf";

// The tokens of a text, with none added.
Json TokensOf(const std::string& rendered) { return GlydJson(kTokenize, rendered)["tokens"]; }

std::vector<float> ReadLogits(const std::string& arguments, size_t rows, int columns) {
  const ScratchFolder folder;
  const Outcome outcome = Glyd("logits " + arguments + " --output " + Quoted(folder.path() / "f"));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  const std::string file = ReadWholeFile(folder.path() / "f");
  std::string header = std::string("\x93NUMPY\1\0v\0", 10) +
                       "{'descr': '<f4', 'fortran_order': False, 'shape': (" +
                       std::to_string(rows) + ", " + std::to_string(columns) + "), }";
  header.resize(127, ' ');
  EXPECT_EQ(file.substr(0, 128), header + "\n");
  std::vector<float> values(file.substr(128).size() / sizeof(float));
  std::memcpy(values.data(), file.data() + 128, values.size() * sizeof(float));
  return values;
}

class CommandOnDevice : public DeviceTest {
 protected:
  static std::string Flags() { return device().cuda ? " --device cuda " : " --device cpu "; }
};
GLYD_ON_DEVICES(CommandOnDevice, kTestCpu, kTestCuda);

TEST_P(CommandOnDevice, TheRealModelKnowsTheCapitalOfFrance) {
  REAL_MODEL_OR_SKIP(model);
  const ReferenceModel reference = RealReferenceModel(model);
  const Json reply = GlydJson("run " + Quoted(model) + Flags() +
                              "'What is the capital of France?' --temperature 0");
  EXPECT_THAT(reply["text"].get<std::string>(), HasSubstr("Paris"));
  EXPECT_EQ(reply["prompt_tokens"].get<Ids>(), reference.prompt);
  EXPECT_EQ(reply["tokens"].get<Ids>(), reference.reply);
  EXPECT_EQ(reply["finish"], "end");
}

TEST_P(CommandOnDevice, LogitsAreTransformersInEveryLayout) {
  const ReferenceModel& model = ReferenceModelNamed("qwen3");
  const std::string call =
      Quoted(model.folder) + Flags() + "--tokens " + absl::StrJoin(model.tokens, ",");
  for (const char* prefill : {"", " --prefill 0", " --prefill 3"}) {
    const auto read = [&](const char* flags) {
      return ReadLogits(call + prefill + flags, model.tokens.size(), model.vocabulary);
    };
    const std::vector<float> logits = read("");
    EXPECT_LE(model.RelativeError(logits), model.bf16_error);
    EXPECT_TRUE(logits == read(" --layout bf16 --no-graph"));
  }
}

TEST_P(CommandOnDevice, OnlyExactModeNeedsCublasLt) {
  const ScratchFolder libraries;
  libraries.Write("libcublasLt.so.13", "");
  const std::string path = std::getenv("LD_LIBRARY_PATH") ? std::getenv("LD_LIBRARY_PATH") : "";
  setenv("LD_LIBRARY_PATH", (libraries.path().string() + ":" + path).c_str(), 1);
  // The prompt is long enough for the widest kernels.
  const std::string call = "run " + kModel + Flags() + "--raw --max-tokens 1 --max-capability 80 " +
                           std::string(300, 'a');
  const Outcome own = Glyd(call);
  const Outcome exact = Glyd(call + " --matmul cublaslt");
  setenv("LD_LIBRARY_PATH", path.c_str(), 1);
  EXPECT_EQ(own.status, 0) << own.err;
  EXPECT_NE(exact.status, 0);
  EXPECT_THAT(exact.err, HasSubstr(device().cuda ? "cuBLASLt is needed" : "needs a CUDA device"));
}

TEST_P(CommandOnDevice, BenchMeasuresEveryCaseBesideItsBaselines) {
  const ScratchFolder scratch;
  const Json report = GlydJson(
      "bench --synthetic tests/data/models/qwen3/config.json" + Flags() +
      "--cases all --seconds 0 --contexts 200,5000 --sequences 3 --prompts 20 --history 70 "
      "--layout 12bit --scratch " +
      Quoted(scratch.path()));
  std::string cells;
  for (const Json& record : report["records"]) {
    const std::string name = record["case"], status = record["status"];
    cells += record["configuration"].get<std::string>() + " " + name + " " + status + "\n";
    for (const char* figure :
         {"ms", "device_ms", "gb_per_second", "weight_bytes", "host_peak_bytes"}) {
      EXPECT_GT(record.value(figure, 1.0), 0) << record;
    }
    EXPECT_NEAR(record.value("miss_rate", 0.004), 0.004, 0.003);
  }
  EXPECT_THAT(cells, HasSubstr("12bit load ok\n12bit untidy ok\n"));
  EXPECT_THAT(
      cells,
      HasSubstr("12bit weights ok\n12bit step ok\n12bit step ok\n12bit step ok\n"
                "12bit step unsupported\n12bit step ok\n12bit prompt ok\n"
                "12bit turn ok\n12bit shared ok\n12bit burst ok\n12bit cancel unsupported\n"));
  const std::vector<std::string> on_a_gpu = {"12bit ceiling", "bf16+cublaslt prompt",
                                             "12bit no-graph step", "12bit sm_80 step"};
  for (const std::string& cell : device().cuda ? on_a_gpu : std::vector<std::string>{"bf16 step"}) {
    EXPECT_THAT(cells, HasSubstr(cell + " ok\n"));
  }
  EXPECT_TRUE(fs::is_empty(scratch.path()));
}

TEST_P(CommandOnDevice, BenchDraftsOnlyWhereItIsAskedTo) {
  const Json report =
      GlydJson("bench --synthetic tests/data/models/qwen3/config.json" + Flags() +
               "--layout 12bit --cases drafts --drafting 2 --reply 100 --seconds 0");
  std::map<std::string, int> drafted;
  for (const Json& record : report["records"]) {
    EXPECT_EQ(record["status"], "ok") << record;
    if (!record.value("matches", false)) continue;
    drafted[record["configuration"]] = record["guessed_tokens"];
  }
  EXPECT_THAT(drafted, testing::ElementsAre(testing::Pair("12bit", 0),
                                            testing::Pair("12bit lookup", testing::Gt(0))));
}

TEST(Bench, ReportsOnACheckpointInWords) {
  const Outcome outcome = Glyd("bench " + kModel + " --device cpu --cases step,load --seconds 0");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  for (const char* words : {"step, context 128", "tokens/s", "x 12bit", "host peak"}) {
    EXPECT_THAT(outcome.out, HasSubstr(words));
  }
}

TEST(Bench, CancelsAPrompt) {
  REAL_MODEL_OR_SKIP(model);
  const Json cancel =
      GlydJson("bench " + Quoted(model) +
               " --device cpu --cases cancel --cancelled-prompt 8000 --seconds 0")["records"]
          .back();
  EXPECT_EQ(cancel["status"], "ok");
  EXPECT_GT(cancel["next_request_ms"], cancel["ms"]);
}

TEST(Run, StreamsTheTextThatJsonReports) {
  const Json reply = GlydJson(kShortRun + "hello");
  const Outcome plain = Glyd(kShortRun + "hello");
  EXPECT_EQ(plain.out, reply["text"].get<std::string>() + "\n");
  EXPECT_THAT(plain.err, HasSubstr("reply: 12 tokens"));
  EXPECT_EQ(reply["tokens"].size(), 12);
  EXPECT_EQ(reply["finish"], "max_tokens");
}

TEST(Run, BuildsThePromptThatItsFlagsAskFor) {
  const auto prompt = [](const char* words) {
    return GlydJson(kShortRun + words)["prompt_tokens"];
  };
  const auto chat = [](const std::string& messages) {
    return GlydJson(kTokenize + "--chat", R"({"messages":[)" + messages + "]}")["tokens"];
  };
  EXPECT_EQ(prompt(R"(--system 'a "b"' -- --é)"),
            chat(R"({"role":"system","content":"a \"b\""},{"role":"user","content":"--é"})"));
  EXPECT_EQ(prompt("''"), chat(R"({"role":"user","content":""})"));
  EXPECT_EQ(prompt("--raw doctor"), TokensOf("<|begin|>doctor"));
}

TEST(Run, SamplesAsItsFlagsSay) {
  const auto tokens = [](const char* flags) {
    return GlydJson(kShortRun + "hi " + flags)["tokens"];
  };
  EXPECT_EQ(tokens("--temperature 2 --seed 1"), tokens("--temperature 2 --seed 1"));
  EXPECT_NE(tokens("--temperature 2 --seed 1"), tokens("--temperature 2 --seed 2"));
  EXPECT_EQ(tokens("--temperature 2 --top-k 1"), tokens("--temperature 0"));
  EXPECT_EQ(tokens("--temperature 2 --top-p 0"), tokens("--temperature 0"));
  EXPECT_EQ(tokens("--max-tokens 0"), Json::array());
}

TEST(Run, StopsAtAnyOfItsStopStrings) {
  const std::string call = kRun + "hi --temperature 2 --seed 1 --max-tokens 40";
  const std::string text = GlydJson(call)["text"];
  const size_t letter = text.find_first_of("abcdefghijklmnopqrstuvwxyz");
  ASSERT_NE(letter, text.npos);
  const Json reply = GlydJson(call + " --stop '[x,y]' --stop " + text[letter] + " --stop never");
  EXPECT_EQ(reply["text"], text.substr(0, letter));
  EXPECT_EQ(reply["finish"], "stop");
}

TEST(Run, ReadsAPromptFileWhateverEditorSavedIt) {
  const Json expected = GlydJson(kShortRun + "$'one\\ntwo'")["prompt_tokens"];
  const ScratchFolder folder;
  for (const std::string& saved : {"one\ntwo" + std::string(), kBom + "one\ntwo\n",
                                   std::string("one\r\ntwo\r\n\r\n"), std::string("one\rtwo\r")}) {
    const std::string file = Quoted(folder.Write("模型 é.txt", saved));
    EXPECT_EQ(GlydJson(kShortRun + "--file " + file)["prompt_tokens"], expected);
  }
}

TEST(Run, SaysOnceThatItFellBackToTheCpu) {
  const std::string advice = GlydJson("doctor")["advice"];
  if (advice.empty()) GTEST_SKIP() << "there is a GPU";
  EXPECT_THAT(Glyd("run " + kModel + " hi --max-tokens 1").err,
              testing::StartsWith("glyd: running on the CPU: " + advice + "\n[prompt"));
  EXPECT_THAT(Glyd(kShortRun + "hi").err, Not(HasSubstr("CPU")));
  ExpectRefusal(Glyd(kRun + "hi --device cuda"), 1, advice);
}

TEST(Conversation, RemembersItsTurnsUntilCleared) {
  const Outcome outcome =
      Glyd(kShortRun + "--json", kBom + "one\r\n\ntwo\\\nlines\n/clear\none\n/exit\nnever\n");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const Json turns = Json::parse("[" + absl::StrReplaceAll(outcome.out, {{"}\n{", "},{"}}) + "]");
  ASSERT_EQ(turns.size(), 3);
  const Json request = {{"messages",
                         {{{"role", "user"}, {"content", "one"}},
                          {{"role", "assistant"}, {"content", turns[0]["text"]}},
                          {{"role", "user"}, {"content", "two\nlines"}}}}};
  EXPECT_EQ(turns[1]["prompt_tokens"], GlydJson(kTokenize + "--chat", request.dump())["tokens"]);
  EXPECT_GE(turns[1]["reused_tokens"], turns[0]["prompt_tokens"].size());
  EXPECT_EQ(turns[2]["prompt_tokens"], turns[0]["prompt_tokens"]);
}

TEST(Conversation, OutlivesCtrlCAndAFullContextAtThePrompt) {
  Terminal terminal(kShortRun + "--context 64");
  EXPECT_THAT(terminal.ReadUntilPrompt(), HasSubstr("Loading [####"));
  terminal.Type("half a line\3");
  EXPECT_THAT(terminal.ReadUntilPrompt(), HasSubstr("Ctrl-D"));
  terminal.Type(std::string(100, 'a') + "\n");
  EXPECT_THAT(terminal.ReadUntilPrompt(), HasSubstr("Try another message"));
  terminal.Type("hi\n");
  EXPECT_THAT(terminal.ReadUntilPrompt(), HasSubstr("reply: 12 tokens"));
  terminal.Type("\4");
  EXPECT_EQ(terminal.ExitStatus(), 0);
}

TEST(Conversation, CtrlCStopsTheReplyAndNotTheProgram) {
  REAL_MODEL_OR_SKIP(model);
  Terminal terminal("run " + Quoted(model) +
                    " --device cpu --raw --temperature 0 --max-tokens 2000");
  terminal.ReadUntilPrompt();
  terminal.Type("1, 2, 3, 4,\n");
  terminal.ReadUntil("6,");
  terminal.Type("\3");
  EXPECT_THAT(terminal.ReadUntilPrompt(), HasSubstr("; stopped]"));
  terminal.Type("/exit\n");
  EXPECT_EQ(terminal.ExitStatus(), 0);
}

TEST(Tokenize, KeepsEveryByteButAByteOrderMark) {
  const std::string text = std::string("<|begin|>a\r\n é\0\n", 17);
  const Json result = GlydJson(kTokenize, text);
  EXPECT_EQ(result["text"], text);
  EXPECT_EQ(result["tokens"].size(), 9);
  EXPECT_EQ(GlydJson(kTokenize, kBom + text), result);
  EXPECT_EQ(Glyd(kTokenize, text).out, absl::StrJoin(result["tokens"].get<Ids>(), ",") + "\n");
  EXPECT_EQ(GlydJson(kTokenize, ""), Json::parse(R"({"tokens":[],"text":""})"));
}

TEST(Tokenize, RendersAChatWhateverEditorSavedIt) {
  const std::string request = "{\"messages\":\n[{\"role\":\"user\",\"content\":\"a<|end|>\"}]}";
  const Json result = GlydJson(kTokenize + "--chat", request);
  EXPECT_EQ(result["text"], "<|begin|>user: a<|end|><|end|>assistant: ");
  EXPECT_EQ(
      GlydJson(kTokenize + "--chat", kBom + absl::StrReplaceAll(request + "\n", {{"\n", "\r\n"}})),
      result);
  const Json trusted = GlydJson(kTokenize + "--chat --trust-messages", request)["tokens"];
  EXPECT_EQ(trusted, TokensOf(result["text"]));
  EXPECT_EQ(result["tokens"].size(), trusted.size() + 6);
}

TEST(Perplexity, FollowsFromTheLogits) {
  constexpr int kVocabulary = 259;
  const Ids tokens = TokensOf("<|begin|>some text");
  const std::vector<float> logits = ReadLogits(
      kModel + " --device cpu --tokens " + absl::StrJoin(tokens, ","), tokens.size(), kVocabulary);
  double surprise = 0;
  for (size_t position = 0; position + 1 < tokens.size(); ++position) {
    const float* row = &logits[position * kVocabulary];
    double total = 0;
    for (int token = 0; token < kVocabulary; ++token) total += std::exp(row[token]);
    surprise += std::log(total) - row[tokens[position + 1]];
  }
  const std::string call = "perplexity " + kModel + " --device cpu --file -";
  const double whole = GlydJson(call, "some text\r\n")["perplexity"];
  EXPECT_NEAR(std::log(whole), surprise / 9, 1e-4);
  const Json windowed = GlydJson(call + " --window 4", "some text");
  EXPECT_EQ(windowed["scored_tokens"], 9);
  EXPECT_NE(windowed["perplexity"], whole);
}

TEST(Doctor, ListsTheCpuLast) {
  EXPECT_EQ(GlydJson("doctor")["devices"].back()["device"], "cpu");
  EXPECT_THAT(Glyd("doctor").out, HasSubstr("Models run on the"));
}

TEST(Command, AWrongCallExitsWith2AndNamesTheFault) {
  const std::string logits = "logits " + kModel + " --device cpu --output /dev/null --tokens ";
  const std::pair<std::string, const char*> calls[] = {
      {"", "Subcommands"},
      {"fly", "fly"},
      {"run", "MODEL"},
      {kRun + "hi --layout 4bit", "--layout"},
      {kRun + "hi --temperature nan", "--temperature"},
      {kRun + "hi --max-tokens -1", "--max-tokens"},
      {kRun + "hi --seed 99999999999999999999", "--seed"},
      {kRun + "hi --stop ''", "--stop"},
      {kRun + "hi --raw --system s", "--system"},
      {logits + "1,,2", "not an id"},
      {logits + "259", "259"},
      {logits + "1,2 --prefill 3", "--prefill"},
      {"bench " + kModel + " --cases nap", "nap"},
      {"bench " + kModel + " --sequences 65", "65"},
      {"bench " + kModel + " --synthetic --untidy-rate nan", "--untidy-rate"},
  };
  for (const auto& [call, words] : calls) ExpectRefusal(Glyd(call), 2, words);
}

TEST(Command, ABadInputFileIsNamedWithItsFault) {
  ExpectRefusal(Glyd(kRun + "--file absent.txt"), 1, "absent.txt: No such file");
  ExpectRefusal(Glyd(kRun + "--file tests"), 1, "tests: Is a directory");
  ExpectRefusal(Glyd(kRun + "--file -", "caf\xe9"), 1, "standard input: the text is not UTF-8");
  ExpectRefusal(Glyd(kRun + "--file - --context 8", "far too long"), 1, "context");
  ExpectRefusal(Glyd(kTokenize + "--chat", "{\n,"), 1, "standard input: ");
  ExpectRefusal(Glyd(kTokenize + "--chat", std::string("{}\0", 3)), 1, "NUL");
  ExpectRefusal(Glyd("perplexity " + kModel + " --device cpu --file -"), 1, "two tokens");
  ExpectRefusal(Glyd("run nobody/nothing hi"), 1, "hf download nobody/nothing");
}

TEST(Command, ABadModelFileIsNamedWithItsFault) {
  const auto original = [](const char* name) { return ReadWholeFile(fs::path(kModel) / name); };
  const struct {
    const char* name;
    std::optional<std::string> contents;
    const char* cause;
  } faults[] = {
      {"config.json", std::nullopt, "No such file"},
      {"config.json", "{", "line 1"},
      {"config.json", R"({"model_type":"mamba"})", "mamba"},
      {"model.safetensors", original("model.safetensors").substr(0, 9000), "truncated"},
      {"model.safetensors", "version https://git-lfs.github.com/spec/v1\n", "LFS"},
      {"tokenizer.json", std::nullopt, "No such file"},
  };
  for (const auto& fault : faults) {
    const ScratchFolder folder;
    fs::copy(kModel, folder.path());
    fs::remove(folder.path() / fault.name);
    if (fault.contents) folder.Write(fault.name, *fault.contents);
    const Outcome outcome = Glyd("run " + Quoted(folder.path()) + " hi --device cpu");
    ExpectRefusal(outcome, 1, fault.name);
    EXPECT_THAT(outcome.err, HasSubstr(fault.cause));
  }
}

TEST(Command, OutputThatCannotBeWrittenIsAFailure) {
  for (const std::string& call : {kShortRun + "hi", std::string("doctor"), std::string("--help")}) {
    ExpectRefusal(Glyd(call + " > /dev/full"), 1, "cannot write the output: No space");
  }
  ExpectRefusal(Glyd("logits " + kModel + " --device cpu --tokens 1 --output absent/f.npy"), 1,
                "absent/f.npy: No such file");

  // More than a pipe holds, so the writer is still there when the reader leaves.
  const Outcome unread = Glyd(kTokenize + "| true", std::string(200000, 'a'));
  EXPECT_EQ(unread.status, 1);
  EXPECT_EQ(unread.err, "");
}

}  // namespace
}  // namespace glyd
