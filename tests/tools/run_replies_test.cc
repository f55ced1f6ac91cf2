// `glyd run` with a schema, tools and thinking, and the benchmark's cases for schemas and memory.
#include <nlohmann/json.hpp>

#include "absl/strings/str_split.h"
#include "tests/support/testing.h"
#include "tests/tools/command.h"

namespace glyd {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

class RunReplies : public testing::Test {
 protected:
  // The tiny model, with a template that opens a thinking block and shows a tool's result.
  RunReplies() {
    std::filesystem::copy(kChatModel, folder_.path() / "model");
    folder_.Write("model/chat_template.jinja",
                  "{{ '<|tool_call|>' + tools[0].name + ';' if tools }}{% for m in messages %}"
                  "{{ m.role }}={{ m.content }}{{ m.tool_calls[0].id if m.tool_calls }}"
                  "{{ m.tool_call_id }};{% endfor %}<think>");
  }

  std::string File(const std::string& name, const std::string& text) {
    return Quoted(folder_.Write(name, text)) + " ";
  }

  const ScratchFolder folder_;
  const std::string run_ = "run " + Quoted(folder_.path() / "model") +
                           " --device cpu --temperature 1 --seed 1 --max-thinking-tokens 9 ";
};

TEST_F(RunReplies, ThinkingGoesToStderrAndTheAnswerToStdout) {
  const std::string call =
      run_ + "hi --schema " + File("s.json", "\xef\xbb\xbf{\r\n\"const\": 7}\r\n");
  const Json reply = Json::parse(Glyd(call + "--json").out);
  const std::string thinking = reply["message"]["reasoning_content"];
  EXPECT_EQ(reply["message"]["content"], reply["text"]);
  const Outcome shown = Glyd(call);
  EXPECT_EQ(Json::parse(shown.out), 7);
  EXPECT_THAT(shown.err, testing::StartsWith(thinking + "\n"));
  EXPECT_THAT(Glyd(call + "--raw-text").out, HasSubstr("</think>"));
  EXPECT_THAT(Terminal(call).ReadUntil("[prompt"), HasSubstr("\033[2m"));
}

TEST_F(RunReplies, TheTurnAfterACallIsItsResult) {
  const std::string call = run_ + "--tool-choice required --tools " +
                           File("t.json", "\xef\xbb\xbf\r\n[{\"name\": \"time\"}]");
  EXPECT_EQ(Glyd(call + "hi").out, "{\"name\":\"time\",\"arguments\":{}}\n");
  const std::vector<std::string> lines =
      absl::StrSplit(Glyd(call + "--json", "hi\nnoon\n").out, '\n');
  const std::string id = Json::parse(lines.at(0))["message"]["tool_calls"][0]["id"];
  const std::vector<char> prompt = Json::parse(lines.at(1))["prompt_tokens"];
  EXPECT_EQ(std::string(prompt.begin(), prompt.end()),
            "<|tool_call|>time;user=hi;assistant=" + id + ";tool=noon" + id + ";<think>");
}

TEST_F(RunReplies, ACallKeepsItsDigits) {
  const std::string tools = File("t.json", R"([{"name": "f", "parameters": {"required": ["n"],
      "properties": {"n": {"type": "integer", "minimum": 1e25, "maximum": 1e26}}}}])");
  EXPECT_THAT(Glyd(run_ + "hi --tool-choice f --tools " + tools).out,
              testing::MatchesRegex(R"(\{"name":"f","arguments":\{"n":[0-9]{26,27}\}\}\s)"));
}

TEST_F(RunReplies, AFaultyFileIsNamed) {
  const std::vector<std::array<std::string, 3>> faults = {
      {"--schema", "", "not valid JSON"},
      {"--schema", "{\n,", "line 2"},
      {"--schema", std::string("{}\0", 3), "NUL"},
      {"--schema", R"x({"type": "string", "pattern": "(?=a)"})x", "pattern"},
      {"--tools", "{}", "not a JSON array"},
      {"--tools", "[1]", "a list of objects"}};
  for (const auto& [flag, text, words] : faults) {
    const Outcome outcome = Glyd(run_ + "hi " + flag + " " + File("f.json", text));
    EXPECT_EQ(outcome.status, 1) << text;
    EXPECT_THAT(outcome.err, testing::AllOf(HasSubstr("f.json: "), HasSubstr(words)));
  }
  EXPECT_THAT(Glyd(std::string("run ") + kChatModel + " hi --device cpu --max-tokens 1 --tools " +
                   File("t.json", R"([{"name": "time"}])"))
                  .err,
              HasSubstr("shows the model no tools"));
}

TEST_F(RunReplies, TheRealModelExtractsARecord) {
  REAL_MODEL_OR_SKIP(model);
  const Outcome outcome = Glyd(
      "run " + Quoted(model) + " --device cpu --temperature 0 --max-tokens 80 --file - --schema " +
          File("person.json", R"({"type": "object", "additionalProperties": false,
            "required": ["name", "age", "city"], "properties": {"name": {"type": "string"},
            "age": {"type": "integer"}, "city": {"type": "string"}}})"),
      "Maria Lopez is 34 years old and lives in Madrid, where she repairs violins.\n\n"
      "Give her name, age and city as JSON.\n");
  EXPECT_EQ(Json::parse(outcome.out),
            Json({{"name", "Maria Lopez"}, {"age", 34}, {"city", "Madrid"}}));
}

TEST(Bench, MeasuresASchemaAndTheEstimateAndVerifies) {
  const Outcome outcome =
      Glyd(std::string("bench --synthetic ") + kChatModel +
           " --device cpu --cases fit,schema,verify --context 400 --seconds 0 --json");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const Json report = Json::parse(outcome.out);
  Json cases;
  for (const Json& record : report["records"]) cases[record["case"].get<std::string>()] = record;
  EXPECT_NEAR(cases["weights"]["entropy"], 10.6, 0.3);
  EXPECT_GT(cases["weights"]["bits_per_weight"], cases["weights"]["entropy"]);
  EXPECT_GE(cases["fit"]["total_bytes"], cases["fit"]["peak_bytes"]);
  EXPECT_GT(cases["fit"]["peak_bytes"], cases["weights"]["facts"]["peak_bytes"]);
  EXPECT_GT(cases["schema_compile"]["ms"], 0);
  EXPECT_GT(cases["schema"]["free_ms"], 0);
  EXPECT_GT(cases["schema"]["strings"], 20);
  EXPECT_EQ(cases["verify"]["status"], "ok");
}

}  // namespace
}  // namespace glyd
