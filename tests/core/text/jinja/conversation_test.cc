// Requests as clients send them, and templates that would lose part of one.
#include "tests/core/text/jinja/template_harness.h"
#include "tests/core/text/replies/stand_ins.h"

namespace glyd {
namespace {

using testing::HasSubstr;

const std::string kAsk = R"({"role": "user", "content": "Tide?"})";
const std::string kRule = R"({"role": "system", "content": "Be brief."})";
const std::string kTideTool = R"(, "tools": [{"type": "function", "function": {"name": "tide",
  "description": "The tide.", "parameters": {"type": "object", "properties": {}}}}])";

// It shows what it knows, and passes over the rest.
const std::string kPicky =
    "{% for m in messages if m.role in ['user', 'assistant'] and m.content is string %}"
    "<{{ m.content | trim }}>{% endfor %}";

std::string TideCall(const std::string& arguments, const std::string& id = "a1B2c3D4e") {
  return R"({"id": ")" + id +
         R"(", "type": "function", "function": {"name": "tide", "arguments": )" + arguments + "}}";
}

std::string Calling(const std::string& calls, const std::string& content = R"("content": "",)") {
  return R"({"role": "assistant", )" + content + R"("tool_calls": [)" + calls + "]}";
}

std::string Result(const std::string& content, const std::string& id = "a1B2c3D4e") {
  return R"({"role": "tool", "tool_call_id": ")" + id + R"(", "content": )" + content + "}";
}

absl::StatusOr<std::string> PromptOf(const ChatTemplate& chat, const std::string& messages,
                                     const std::string& variables = "") {
  GLYD_ASSIGN_OR_RETURN(
      const RenderedChat rendered,
      chat.Render(R"({"messages": [)" + messages + "]" + variables + "}", absl::UnixEpoch()));
  return rendered.prompt.text.text;
}

absl::StatusOr<std::string> PromptOf(const std::string& source, const std::string& messages,
                                     const std::string& variables = "") {
  return PromptOf(*TemplateOf(source).value(), messages, variables);
}

void ExpectOpenAisShapesToGiveThePlainPrompt(const std::string& source) {
  ASSERT_OK_AND_ASSIGN(const auto chat, TemplateOf(source));
  const std::string tools = chat->habits(true).shows_tools ? kTideTool : "";
  const std::string brest = R"({"port": "Brest"})";
  const auto round = [&](const std::string& call, const std::string& result = R"("4 m")") {
    return kAsk + "," + call + "," + Result(result);
  };
  const std::string plain_round = round(Calling(TideCall(brest)));
  const auto answered = [&](const std::string& fields) {
    return kAsk + R"(, {"role": "assistant", )" + fields + "}," + kAsk;
  };
  const std::pair<std::string, std::string> shapes[] = {
      {R"({"role": "user", "content": [{"type": "text", "text": "Ti"}, {"type": "text", "text": "de?"}]})",
       kAsk},
      {R"({"role": "User", "content": "Tide?", "name": null})", kAsk},
      {R"({"role": "developer", "content": [{"type": "text", "text": "Be brief."}]},)" + kAsk,
       kRule + "," + kAsk},
      {round(Calling(TideCall(R"("{\"port\":\"Brest\"}")"))), plain_round},
      {round(Calling(TideCall(R"("")"))), round(Calling(TideCall("{}")))},
      {round(Calling(TideCall(brest), R"("content": null,)")), plain_round},
      {round(Calling(TideCall(brest), "")), plain_round},
      {round(Calling(TideCall(brest)), R"([{"type": "text", "text": "4 m"}])"), plain_round},
      {answered(R"("content": "No.", "tool_calls": [])"), answered(R"("content": "No.")")},
      {answered(R"("content": null, "refusal": "No.")"), answered(R"("content": "No.")")}};
  for (const auto& [sent, plain] : shapes) {
    ASSERT_OK_AND_ASSIGN(const std::string expected, PromptOf(*chat, plain, tools));
    EXPECT_EQ(PromptOf(*chat, sent, tools).value_or(""), expected) << sent;
  }
  EXPECT_EQ(PromptOf(*chat, kAsk, R"(, "tools": [], "model": "m", "n": 1)").value(),
            PromptOf(*chat, kAsk).value());
  EXPECT_EQ(
      PromptOf(*chat, kAsk, R"(, "chat_template_kwargs": {"enable_thinking": false})").value(),
      PromptOf(*chat, kAsk, R"(, "enable_thinking": false)").value());
  const std::string long_id = "call_8Zr3kQ1xWm5vTn7LpA0c";
  EXPECT_THAT(PromptOf(*chat,
                       kRule + "," + kAsk + "," + Calling(TideCall(brest, long_id)) + "," +
                           Result(R"("4 m")", long_id),
                       tools)
                  .value_or(""),
              testing::AllOf(HasSubstr("Be brief."), HasSubstr("4 m")));
}

TEST(Conversation, OpenAisShapesGiveThePlainPrompt) {
  for (const std::string& source :
       {kThinkerTemplate, kXmlTemplate, kGemmaTemplate, kArgsTemplate, kBareTemplate}) {
    ExpectOpenAisShapesToGiveThePlainPrompt(source);
  }
}

TEST(Conversation, OpenAisShapesGiveThePlainPromptInEachPublishedTemplate) {
  TEST_DATA_OR_SKIP(data);
  int templates = 0;
  for (const auto& file : std::filesystem::directory_iterator(data / "templates")) {
    if (file.path().extension() != ".jinja") continue;
    SCOPED_TRACE(file.path());
    ExpectOpenAisShapesToGiveThePlainPrompt(ReadWholeFile(file.path()));
    ++templates;
  }
  EXPECT_GE(templates, 12);
}

TEST(Conversation, ATemplateGetsTheShapeThatItTakes) {
  EXPECT_EQ(PromptOf("{{ tools[0].name if tools }}", kAsk, kTideTool).value(), "tide");
  EXPECT_EQ(
      PromptOf(
          "{% for m in messages %}{% for p in m.content %}{{ p.text }}{% endfor %}{% endfor %}",
          kAsk)
          .value(),
      "Tide?");
  EXPECT_THAT(PromptOf(StandIn(EachCall("{{ f.name + f.arguments }}")),
                       Calling(TideCall(R"({"n":1})") + "," + TideCall(R"("{ }")")))
                  .value(),
              HasSubstr(R"(tide{"n": 1}tide{ })"));
  EXPECT_EQ(
      PromptOf(
          "{% for m in messages %}{{ 'dev' if m.role == 'developer' }}:{{ m.content }}{% endfor %}",
          R"({"role": "developer", "content": "x"})")
          .value(),
      "dev:x");
  EXPECT_EQ(PromptOf(StandIn(""), Result(R"([{"type": "ebb"}, 4])")).value(),
            "tool:[{'type': 'ebb'}, 4];");
  EXPECT_EQ(PromptOf("{% for m in messages %}{{ raise_exception('late') if m.role == 'system' and "
                     "not loop.first }}<{{ m.content }}>{% endfor %}",
                     kRule + "," + kRule + "," + kAsk)
                .value(),
            "<Be brief.\n\nBe brief.><Tide?>");
}

TEST(Conversation, PartsAreSetApartAsTheTemplateDoes) {
  const std::string parts = R"({"role": "user", "content": [
      {"type": "text", "text": "Read this."}, {"type": "text", "text": "Tide?"}]})";
  EXPECT_EQ(PromptOf("{% for m in messages %}{{ m.content if m.content is string else "
                     "m.content | join('\\n\\n', 'text') }}{% endfor %}",
                     parts)
                .value(),
            "Read this.\n\nTide?");
  EXPECT_EQ(PromptOf(StandIn(""), parts).value(), "user:Read this.Tide?;");
}

TEST(Conversation, EachCallIsFollowedByItsResultWhereATurnTakesOne) {
  EXPECT_EQ(PromptOf(kBareTemplate,
                     Calling(TideCall(R"({"n": 1})", "x") + "," + TideCall(R"({"n": 2})", "y")) +
                         "," + Result("\"two\"", "y") + "," + Result("\"one\"", "x"))
                .value(),
            R"(assistant:{"name": "tide", "parameters": {"n": 1}};tool:one;)"
            R"(assistant:{"name": "tide", "parameters": {"n": 2}};tool:two;)");
}

TEST(Conversation, AnIntegerOfAnySizeKeepsItsDigits) {
  const std::string digits = "-123456789012345678901234567890";
  for (const std::string& arguments :
       {"{\"n\": " + digits + "}", R"("{\"n\": )" + digits + "}\""}) {
    EXPECT_THAT(PromptOf(kThinkerTemplate, Calling(TideCall(arguments))).value(),
                HasSubstr(digits));
  }
}

TEST(Conversation, WhatIsNotTextIsRefusedByName) {
  const std::string image = R"([{"type": "text", "text": "a"}, {"type": "image_url"}])";
  for (const std::string& message :
       {R"({"role": "user", "content": )" + image + "}", Result(image)}) {
    EXPECT_THAT(PromptOf(kThinkerTemplate, kAsk + "," + message),
                Fails(errors::kUnsupported,
                      "messages[1]: a part of its content has the type \"image_url\""));
  }
  EXPECT_THAT(PromptOf(kThinkerTemplate, R"({"role": "user", "content": [{"type": "text"}]})"),
              Fails(errors::kBadArgument, "no \"text\""));
  EXPECT_THAT(PromptOf(kThinkerTemplate, Calling(TideCall(R"("{\"port")"))),
              Fails(errors::kBadArgument, "\"arguments\": not valid JSON"));
}

TEST(Conversation, NoMessageVanishes) {
  const std::string answer = R"({"role": "assistant", "content": "4 m"})";
  EXPECT_EQ(PromptOf(kPicky, kRule + "," + kAsk + "," + answer + "," + kAsk + "," + kRule).value(),
            "<Be brief.\n\nTide?><4 m><Be brief.\n\nTide?>");
  for (const std::string& lost :
       {Result("\"4 m\""), std::string(R"({"role": "critic", "content": "x"})"),
        std::string(R"({"role": "user", "content": {"a": 1}})")}) {
    EXPECT_THAT(PromptOf(kPicky, kRule + "," + kAsk + "," + lost),
                Fails(errors::kBadArgument, "leaves out messages[2]"));
  }
  EXPECT_THAT(PromptOf(kPicky, kRule), Fails(errors::kBadArgument, "leaves out messages[0]"));
  // This one reads the message as a switch.
  EXPECT_EQ(
      PromptOf("{% for m in messages %}{{ m.content | replace('Be brief.', '') }}{% endfor %}",
               kRule + "," + kAsk)
          .value(),
      "Tide?");
}

TEST(Conversation, ToolsThatWouldNotBeShownAreAnError) {
  EXPECT_THAT(PromptOf(kPicky, kAsk, kTideTool),
              Fails(errors::kUnsupported, "shows the model no tools"));
  EXPECT_THAT(PromptOf("{{ tools if not hide }}", kAsk, kTideTool + R"(, "hide": true)"),
              Fails(errors::kUnsupported, "does not show the tool \"tide\""));
}

TEST(Conversation, TheLastMessageMayGoOn) {
  const std::string begun =
      kAsk + R"(, {"role": "assistant", "content": "It is ", "reasoning": "Hm"})";
  const std::string go_on = R"(, "continue_final_message": true)";
  EXPECT_EQ(PromptOf(StandIn("", "next"), begun, go_on).value(), "user:Tide?;assistant:It is ");
  EXPECT_EQ(PromptOf(kPicky, begun, go_on).value(), "<Tide?><It is");
  const std::string think_on = R"(, "continue_final_message": "reasoning_content")";
  EXPECT_EQ(PromptOf("{% for m in messages %}{{ m.thinking }}|{{ m.content }}{% endfor %}", begun,
                     think_on)
                .value(),
            "|Tide?Hm");
  EXPECT_THAT(PromptOf(kPicky, begun, think_on), Fails(errors::kBadArgument, "does not show"));
  EXPECT_THAT(PromptOf(kPicky, begun, go_on + R"(, "add_generation_prompt": true)"),
              Fails(errors::kBadArgument, "add_generation_prompt"));
}

TEST(Conversation, AKeyThatCannotWorkIsNamed) {
  for (const auto& [key, value] : std::vector<std::pair<std::string, std::string>>{
           {"n", "2"},
           {"max_tokens", "1.5"},
           {"temperature", "\"hot\""},
           {"stop", "[1]"},
           {"logit_bias", R"({"a": 1})"},
           {"response_format", R"({"type": "xml"})"},
           {"response_format", R"({"type": "json_schema"})"},
           {"tool_choice", R"({"type": "allowed_tools"})"},
           {"parallel_tool_calls", "0"},
           {"chat_template_kwargs", "[]"},
           {"functions", "[{}]"},
           {"modalities", R"(["audio"])"},
           {"reasoning_effort", "\"low\""}}) {
    EXPECT_THAT(PromptOf(kPicky, kAsk, ", \"" + key + "\": " + value).status().ToString(),
                HasSubstr("chat request: \"" + key + "\""));
  }
  EXPECT_EQ(PromptOf("{{ reasoning_effort }}", kAsk, R"(, "reasoning_effort": "low")").value(),
            "low");
  // Qwen's and Llama's instructions have the word.
  EXPECT_THAT(PromptOf("Call functions.{{ 'functions' }}{{ messages[0].functions }}" + kPicky, kAsk,
                       R"(, "functions": [{"name": "tide"}])"),
              Fails(errors::kUnsupported, "\"functions\""));
}

}  // namespace
}  // namespace glyd
