// A chat's pieces by kind, and its message.
#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "tests/core/api/chat_harness.h"

namespace glyd {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr char kOslo[] = R"({"name": "weather", "arguments": {"city": "Oslo"}})";

std::string IdIn(const std::string& message, size_t from = 0) {
  return message.substr(message.find(R"("id":")", from) + 6, 9);
}

// Two calls, as each family writes them.
const std::string kTime = R"({"name": "time", "arguments": {}})";
const std::string kTwoTagged = std::string("<tool_call>\n") + kOslo +
                               "\n</tool_call>\n<tool_call>\n" + kTime + "\n</tool_call>";
const std::string kTwoListed = std::string("[") + kOslo + ", " + kTime + "]";
constexpr char kTwoInXml[] =
    "<tool_call>\n<function=weather>\n<parameter=city>\nOslo\n</parameter>\n</function>\n"
    "</tool_call>\n<tool_call>\n<function=time>\n</function>\n</tool_call>";
constexpr char kTwoOfGemma[] =
    "<|tool_call>call:weather{city:<|\"|>Oslo<|\"|>}<tool_call|>"
    "<|tool_call>call:time{}<tool_call|>";
constexpr char kTwoWithArgs[] =
    R"([TOOL_CALLS]weather[ARGS]{"city": "Oslo"}[TOOL_CALLS]time[ARGS]{})";
constexpr char kTwoBare[] =
    R"({"name": "weather", "parameters": {"city": "Oslo"}}; {"name": "time", "parameters": {}})";

class MessageTest : public ChatTest {
 protected:
  // The model makes `calls`, is given their results, answers, and is asked again.
  void ExpectRoundTrip(const std::string& source, const std::string& calls,
                       bool shows_calls = true) {
    const auto model = LoadWith(source);
    const auto sequence = NewSequence(model);
    const auto render = [&](const std::string& messages) {
      return Fetch<std::string>(glyd_chat_render, model, Asking(kTools, messages).c_str(), nullptr);
    };
    const auto reply = [&](const std::string& messages, const std::string& text,
                           const char* choice) {
      const std::string start = render(messages).ends_with("<think>\n") ? "Hm.</think>\n\n" : "";
      const std::string keys = std::string(kTools) + R"(, "tool_choice": ")" + choice + "\"";
      return Say(sequence, Asking(keys, messages), Bytes(start + text));
    };
    EXPECT_EQ(FactsOf(model).Int("supports_tools"), 1);
    const Parts first = reply("", calls, "auto");
    ASSERT_THAT(first.calls,
                ElementsAre(testing::EndsWith(R"("weather","arguments":{"city":"Oslo"}}})"),
                            testing::EndsWith(R"("time","arguments":{}}})")));
    EXPECT_THAT(first.message,
                testing::EndsWith("\"tool_calls\":[" + absl::StrJoin(first.calls, ",") + "]}"));
    // A forced call has the template's own marker.
    const std::string forced = absl::StrReplaceAll(calls, {{"<tool_call>[", "<|tool_call|>["}});
    EXPECT_EQ(reply("", forced, "required").message, first.message);

    const auto result = [&](size_t call, const std::string& text) {
      return R"(, {"role": "tool", "content": ")" + text + R"(", "tool_call_id": ")" +
             IdIn(first.calls[call]) + "\"}";
    };
    const std::string history = first.message + result(0, "sleet") + result(1, "noon");
    const std::string prompt = render(history);
    EXPECT_THAT(prompt, Spells(".*sleet.*noon.*"));
    EXPECT_EQ(prompt.rfind("Oslo") + 1 > prompt.rfind("Lima") + 1, shows_calls) << prompt;

    const Parts second = reply(history, "Stay in.", "auto");
    EXPECT_EQ(second.text[GLYD_PIECE_ANSWER], "Stay in.");
    EXPECT_THAT(render(history + "," + second.message + R"(, {"role": "user", "content": "Why?"})"),
                Spells(".*sleet.*Stay in.*Why.*"));
  }
};
GLYD_ON_DEVICES(MessageTest, kTestCpu);

TEST_P(MessageTest, HasThinkingAnswerAndCallsApart) {
  const auto sequence = NewSequence(LoadWith(kThinkerTemplate));
  const std::string text =
      std::string("<think>\nHm, é.\n</think>\n\nWait.\n<tool_call>\n") + kOslo + "\n</tool_call>";
  const Parts parts = Say(sequence, Asking(kTools), Bytes(text));
  EXPECT_THAT(parts.text, ElementsAre("Wait.", "Hm, é.", kOslo));
  EXPECT_THAT(IdIn(parts.message), Spells("[0-9a-zA-Z]{9}"));
  EXPECT_EQ(
      parts.message,
      R"({"role":"assistant","content":"Wait.","reasoning_content":"Hm, é.","tool_calls":[)"
      R"({"id":")" +
          IdIn(parts.message) +
          R"(","type":"function","function":{"name":"weather","arguments":{"city":"Oslo"}}}]})");

  EXPECT_EQ(Say(sequence, Asking(kTools), Bytes(text)).message, parts.message);
  EXPECT_NE(IdIn(Say(sequence, Asking(kTools, parts.message), Bytes(text)).message),
            IdIn(parts.message));
  EXPECT_THAT(Say(sequence, Asking(kTools), Bytes(text), {{"raw_text", 1}}).text,
              ElementsAre(text, "", ""));
  EXPECT_THAT(Say(sequence, Asking(R"("open": true)"), Bytes("Hm.</think>Hi")).text,
              ElementsAre("Hi", "Hm.", ""));
}

TEST_P(MessageTest, ASpecialTokenIsAMarkerToo) {
  const auto sequence = NewSequence(LoadWith(kListTemplate, "[TOOL_CALLS]"));
  const std::string calls = std::string("[") + kOslo + ", " + kOslo + "]";
  // The marker also settles the bracket before it, so that token has two pieces.
  const Tokens reply = Join({kBegin, '[', kMarker}, Bytes(calls));
  const Parts parts = Say(sequence, Asking(kTools), reply);
  EXPECT_THAT(parts.text, ElementsAre("[", "", calls));
  EXPECT_EQ(parts.tokens, Join(Join({kBegin, '[', -1, kMarker}, Bytes(calls)), {kEnd}));
  EXPECT_NE(IdIn(parts.message), IdIn(parts.message, parts.message.find("Oslo")));
  const Tokens prompt = Fetch<Tokens>(glyd_chat_tokenize, LoadTokenizer(scratch_.path() / "model"),
                                      Asking(kTools).c_str(), nullptr);
  EXPECT_EQ(TokensOf(sequence), Join(Join(prompt, reply), {kEnd}));
  EXPECT_EQ(Say(sequence, Asking(kTools), reply, {{"raw_text", 1}}).text[0],
            "[[TOOL_CALLS]" + calls);
}

TEST_P(MessageTest, StopStringsEndOnlyTheAnswer) {
  const auto sequence = NewSequence(LoadWith(kThinkerTemplate));
  const Parts parts = Say(
      sequence, Asking(kTools),
      Bytes(std::string("<think>Oslo</think>aO<tool_call>") + kOslo + "</tool_call>slo bOslo c"),
      {{"stop", "Oslo"}});
  EXPECT_THAT(parts.text, ElementsAre("aOslo b", "Oslo", kOslo));
  EXPECT_EQ(parts.finish, GLYD_FINISH_STOP);
  EXPECT_THAT(parts.message, HasSubstr(R"("content":"aOslo b")"));
}

TEST_P(MessageTest, AStopStringMaySpellASpecialToken) {
  const Tokens reply = Join({'a', kMarker, 'b', '<', kMarker}, Bytes("cd"));
  for (const auto& [stop, answer] : std::vector<std::pair<std::string, std::string>>{
           {"<|x|>", "a"}, {"<|x|>c", "ab<"}, {"<<|x|>", "ab"}, {"ab", ""}, {"<|x|>e", "ab<cd"}}) {
    // A model that runs on past a stop string would take the next script.
    const auto sequence = NewSequence(LoadWith(kThinkerTemplate, "<|x|>"));
    EXPECT_EQ(Say(sequence, Asking(), reply, {{"stop", stop}}).text[0], answer) << stop;
  }
}

TEST_P(MessageTest, ATokenThatTheTemplatePutsBetweenTurnsEndsTheReply) {
  const Tokens reply = Join({'a', kMarker}, Bytes("user"));
  for (const char* turn : {"{{ m.content }}<|x|>", "<|x|>{{ m.role }}{{ m.content }}<|end|>\n"}) {
    const auto sequence = NewSequence(LoadWith(
        std::string("{% for m in messages %}") + turn + "{% endfor %}<|x|>assistant", "<|x|>"));
    const Parts parts = Say(sequence, Asking(), reply);
    EXPECT_EQ(parts.text[0], "a");
    EXPECT_EQ(parts.finish, GLYD_FINISH_END);
    EXPECT_EQ(Say(sequence, Asking(), reply, {{"stop", "<|x|>"}}).finish, GLYD_FINISH_STOP);
    EXPECT_EQ(Say(sequence, Asking(), reply, {{"ignore_end", 1}, {"max_tokens", 6}}).text[0],
              "auser");
  }
  // This one also ends the thinking.
  const auto model = LoadWith(
      "{% for m in messages %}{{ m.thinking ~ '<|x|>' if m.thinking }}{{ m.content }}<|x|>{% "
      "endfor %}",
      "<|x|>");
  EXPECT_EQ(Say(NewSequence(model), Asking(), reply).text[0], "auser");
}

TEST_P(MessageTest, AQuotedMarkerIsText) {
  const auto sequence = NewSequence(LoadWith(kThinkerTemplate, "</think>"));
  const std::string quoting =
      std::string("Say `<think>`, or <tool_call>") + kOslo + "</tool_call>.";
  EXPECT_EQ(Say(sequence, Asking(), Bytes(quoting)).text[0], quoting);
  EXPECT_THAT(
      Say(sequence, Asking(), Join(Bytes("<think>`</think>` ends it."), {kMarker, 'Y'})).text,
      ElementsAre("Y", "`</think>` ends it.", ""));
}

TEST_P(MessageTest, ACallInOpenThinkingIsReported) {
  const auto sequence = NewSequence(LoadWith(kThinkerTemplate, "<tool_call>"));
  const Tokens reply = Join(Join(Bytes("<think>So.\n"), {kMarker}),
                            Bytes(std::string("\n") + kOslo + "\n</tool_call>"));
  for (const char* choice : {"auto", "required"}) {
    const Parts parts = Say(sequence, Asking(kTools), reply, {{"tool_choice", choice}});
    EXPECT_THAT(parts.text, ElementsAre("", "So.", kOslo));
    EXPECT_THAT(parts.message, HasSubstr("\"tool_calls\":[" + parts.calls.at(0) + "]"));
  }
}

TEST_P(MessageTest, ACallThatIsNotWholeIsReportedWithItsText) {
  const Parts cut = Say(NewSequence(LoadWith(kThinkerTemplate)), Asking(kTools),
                        Bytes(std::string("<tool_call>") + kOslo), {{"max_tokens", 14}});
  EXPECT_THAT(cut.message,
              HasSubstr(R"("invalid_tool_calls":[{"text":"{\"n","reason":"it was cut short"}])"));
  const Parts unknown = Say(NewSequence(LoadWith(kBareTemplate)), Asking(kTools),
                            Bytes(R"({"name": "nap", "parameters": {}})"));
  EXPECT_EQ(
      unknown.message,
      R"({"role":"assistant","content":"","invalid_tool_calls":[{"text":)"
      R"("{\"name\": \"nap\", \"parameters\": {}}","reason":"it names none of the tools"}]})");
  EXPECT_THAT(unknown.calls, ElementsAre());
}

TEST_P(MessageTest, AnArgumentKeepsItsDigits) {
  const std::string arguments = R"({"n":123456789012345678901234567890,"x":0.10})";
  const Parts parts = Say(NewSequence(LoadWith(kArgsTemplate)),
                          Asking(R"("tools": [{"name": "f", "parameters": {"type": "object"}}])"),
                          Bytes("[TOOL_CALLS]f[ARGS]" + arguments));
  EXPECT_THAT(parts.message, HasSubstr("\"arguments\":" + arguments));
}

TEST_P(MessageTest, TheLastMessageGoesOn) {
  const auto sequence = NewSequence(LoadWith(kThinkerTemplate));
  const auto going_on = [](const std::string& start) {
    return Asking(std::string(kTools) + R"(, "continue_final_message": true)",
                  R"({"role": "assistant", "content": ")" + start + "\"}");
  };
  EXPECT_THAT(Say(sequence, going_on("It is"), Bytes(" <think>")).text,
              ElementsAre(" <think>", "", ""));
  EXPECT_THAT(Say(sequence, going_on("<think>So "), Bytes("yes</think>Hi")).text,
              ElementsAre("Hi", "yes", ""));
  const Parts call = Say(sequence, going_on(R"(<tool_call>{\"name\": \"time\", )"),
                         Bytes(R"("arguments": {}}</tool_call>)"));
  EXPECT_THAT(call.calls, ElementsAre(testing::EndsWith(R"("name":"time","arguments":{}}})")));

  const Settings held = {{"schema", R"({"const": [12]})"}, {"temperature", 0.0}};
  EXPECT_THAT(ChatInParts(sequence, going_on("[1"), Options(held)).text[0], Spells("2\\s*\\]"));
  EXPECT_THAT(Refusal(LoadWith(kThinkerTemplate), going_on("It is"), held).message,
              HasSubstr("the message to continue"));
}

TEST_P(MessageTest, ARequestSetsTheOptionsThatTheCallerHasNot) {
  const auto model = LoadWith(kThinkerTemplate);
  const auto sequence = NewSequence(model);
  const auto chat = [&](const std::string& keys, const Settings& settings = {}) {
    return Chat(sequence, Asking(keys), settings + Settings{{"reuse", 0}});
  };
  const Settings sampling = {{"temperature", 1.5},       {"top_p", 0.9},     {"seed", 7},
                             {"frequency_penalty", 0.5}, {"max_tokens", 12}, {"ignore_end", 1}};
  EXPECT_EQ(chat(R"("temperature": 1.5, "top_p": 0.9, "seed": 7, "frequency_penalty": 0.5,
                    "max_completion_tokens": 12, "stop": null, "stream": true)",
                 {{"ignore_end", 1}}),
            chat("", sampling));
  EXPECT_EQ(chat(R"("max_tokens": 3, "temperature": 0)", sampling), chat("", sampling));
  EXPECT_EQ(chat(R"("logit_bias": {"97": 100}, "max_tokens": 3)").text, "aaa");
  EXPECT_EQ(chat(R"("logit_bias": {"97": 100}, "stop": "aa")").finish, GLYD_FINISH_STOP);
  EXPECT_THAT(chat(R"("enable_thinking": false, "response_format":
                      {"type": "json_schema", "json_schema": {"name": "n", "schema": {"const": 7}}})")
                  .text,
              Spells("\\s*7"));
  const std::string forced = Asking(std::string(kTools) + R"(, "enable_thinking": false,
      "tool_choice": {"type": "function", "function": {"name": "time"}})");
  EXPECT_THAT(ChatInParts(sequence, forced, nullptr).calls, ElementsAre(HasSubstr("\"time\"")));
  EXPECT_THAT(Refusal(model, Asking(R"("top_p": 2)")).message,
              HasSubstr("\"top_p\": 2 is outside"));
}

TEST_P(MessageTest, AFactSaysWhetherToolsWork) {
  EXPECT_EQ(FactsOf(LoadWith(kInstructingTemplate)).Int("supports_tools"), 1);
  const auto blind = Load();
  const auto unknown = LoadWith(kUnknownFormTemplate);
  for (const auto& [model, words] : {std::pair<glyd_model*, const char*>{blind, "no tools"},
                                     {unknown, "no form of tool call"}}) {
    EXPECT_EQ(FactsOf(model).Int("supports_tools"), 0);
    const Outcome outcome = Refusal(model, Asking(kTools));
    EXPECT_EQ(outcome.code, GLYD_ERROR_UNSUPPORTED);
    EXPECT_THAT(outcome.message, HasSubstr(words));
  }
  const std::string call = "<tool_call>time</tool_call>";
  EXPECT_EQ(Say(NewSequence(unknown), Asking(kTools), Bytes(call), {{"raw_text", 1}}).text[0],
            call);
}

TEST_P(MessageTest, AToolsDescriptionIsTextAndASystemMessageMayHoldAMarker) {
  const std::filesystem::path folder = CopyChatModel(scratch_);
  scratch_.Write("model/chat_template.jinja", "{# <x> #}{{ tools }}{{ messages }}");
  scratch_.Write("model/tokenizer_config.json",
                 R"({"added_tokens_decoder": {"258": {"special": false, "content": "<x>"}}})");
  const auto markers_in = [&](const std::string& request) {
    const auto tokens =
        Fetch<Tokens>(glyd_chat_tokenize, LoadTokenizer(folder), request.c_str(), nullptr);
    return std::count(tokens.begin(), tokens.end(), kMarker);
  };
  EXPECT_EQ(markers_in(Asking(R"("tools": [{"name": "f", "description": "<x>"}])")), 0);
  EXPECT_EQ(markers_in(Asking("", R"({"role": "system", "content": "<x>"})")), 1);
}

TEST_P(MessageTest, HoldsWhatHasBeenDelivered) {
  spy_.Script(Bytes("abc"));
  const auto stream = Start(NewSequence(Load(), {1}), Options(Drawing(3)));
  Listen(stream, 2);
  EXPECT_EQ(Fetch<std::string>(glyd_stream_message, stream),
            R"({"role":"assistant","content":"ab"})");
  size_t count = 0;
  EXPECT_TRUE(FailsWith(glyd_stream_message(nullptr, nullptr, 0, &count), GLYD_ERROR_ARGUMENT));
}

TEST_P(MessageTest, AToolConversationRoundTripsInEachForm) {
  ExpectRoundTrip(kThinkerTemplate, kTwoTagged);
  ExpectRoundTrip(kXmlTemplate, kTwoInXml);
  ExpectRoundTrip(kGemmaTemplate, kTwoOfGemma);
  ExpectRoundTrip(kListTemplate, "[TOOL_CALLS]" + kTwoListed);
  ExpectRoundTrip(kArgsTemplate, kTwoWithArgs);
  ExpectRoundTrip(kInstructingTemplate, "<|tool_call|>" + kTwoListed, /*shows_calls=*/false);
  ExpectRoundTrip(kBareTemplate, kTwoBare);
}

TEST_P(MessageTest, AToolConversationRoundTripsThroughEachPublishedTemplate) {
  TEST_DATA_OR_SKIP(data);
  if (Sanitized()) GTEST_SKIP() << "these prompts are too long for a sanitizer";
  for (const auto& [file, calls] : std::vector<std::pair<std::string, std::string>>{
           {"Qwen-Qwen2.5-7B-Instruct", kTwoTagged},
           {"Qwen-Qwen3-0.6B", "<think>\nHm.\n</think>\n\n" + kTwoTagged},
           {"Qwen3-Coder", kTwoInXml},
           {"Qwen3.5-0.8B", kTwoInXml},
           {"Qwen3.6", kTwoInXml},
           {"gemma-4-31B-it-2026-07-09", kTwoOfGemma},
           {"gemma-4-E2B-it", std::string("<|channel>thought\nHm.\n<channel|>") + kTwoOfGemma},
           {"mistralai-Mistral-Nemo-Instruct-2407", "[TOOL_CALLS]" + kTwoListed},
           {"Mistral-Small-3.2-24B", kTwoWithArgs},
           {"ibm-granite-granite-3.3-2B-Instruct", "<|tool_call|>" + kTwoListed},
           {"ibm-granite-granite-3.3-2B-Instruct", "<tool_call>" + kTwoListed},
           {"meta-llama-Llama-3.1-8B-Instruct", std::string("<|python_tag|>") + kTwoBare}}) {
    SCOPED_TRACE(file);
    ExpectRoundTrip(ReadWholeFile(data / "templates" / (file + ".jinja")), calls,
                    /*shows_calls=*/!file.starts_with("ibm"));
  }
}

}  // namespace
}  // namespace glyd
