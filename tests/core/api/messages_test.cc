// A chat's pieces by kind, and its message.
#include "absl/strings/str_replace.h"
#include "tests/core/api/chat_harness.h"

namespace glyd {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::MatchesRegex;

constexpr char kOslo[] = R"({"name": "weather", "arguments": {"city": "Oslo"}})";

std::string IdIn(const std::string& message, size_t from = 0) {
  return message.substr(message.find(R"("id":")", from) + 6, 9);
}

class MessageTest : public ChatTest {};
GLYD_ON_DEVICES(MessageTest, kTestCpu);

TEST_P(MessageTest, HasThinkingAnswerAndCallsApart) {
  const auto sequence = NewSequence(LoadWith(kThinkerTemplate));
  const std::string text =
      std::string("<think>\nHm, é.\n</think>\n\nWait.\n<tool_call>\n") + kOslo + "\n</tool_call>";
  const Parts parts = Say(sequence, Asking(kTools), Bytes(text));
  EXPECT_THAT(parts.text, ElementsAre("Wait.", "Hm, é.", kOslo));
  EXPECT_THAT(IdIn(parts.message), MatchesRegex("[0-9a-zA-Z]{9}"));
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
  const Parts parts =
      Say(sequence, Asking(), Bytes("<think>END</think>aE<tool_call>END</tool_call>ND bEND c"),
          {{"stop", "END"}});
  EXPECT_THAT(parts.text, ElementsAre("aEND b", "END", "END"));
  EXPECT_EQ(parts.finish, GLYD_FINISH_STOP);
  EXPECT_THAT(parts.message, HasSubstr(R"("content":"aEND b")"));
}

TEST_P(MessageTest, AMalformedCallIsReportedWithItsText) {
  const auto sequence = NewSequence(LoadWith(kThinkerTemplate));
  const std::pair<std::string, std::string> calls[] = {
      {R"({"name": "time",)", "not valid JSON at line 1"},
      {"", "not valid JSON"},
      {"[]", "it has no"},
      {R"({"name": 1})", "it has no"},
      {R"({"name": "time", "args": {"x": 1}})", "it has no"},
      {R"({"name": "sleep"})", "no tool is called"},
      {R"({"name": "time", "arguments": [1]})", "its arguments are no object"},
      {R"({"name": "time", "arguments": {"a":)" + std::string(122, '[') + std::string(122, ']') +
           "}}",
       "its arguments are nested deeper"}};
  for (const auto& [call, reason] : calls) {
    const Parts parts = Say(sequence, Asking(kTools), Bytes("<tool_call>" + call + "</tool_call>"));
    EXPECT_THAT(parts.message,
                testing::StartsWith(
                    R"({"role":"assistant","content":"","invalid_tool_calls":[{"text":")" +
                    absl::StrReplaceAll(call, {{"\"", "\\\""}}) + R"(","reason":")" + reason));
  }
  const std::string quoted = R"(<tool_call>{"name": "time", "arguments": "{\"x\": 1}"})";
  EXPECT_THAT(Say(sequence, Asking(kTools), Bytes(quoted)).message,
              HasSubstr(R"("arguments":{"x":1})"));
  const Parts cut = Say(sequence, Asking(kTools), Bytes(quoted), {{"max_tokens", 14}});
  EXPECT_THAT(cut.message, HasSubstr(R"("invalid_tool_calls":[{"text":"{\"n","reason")"));
}

TEST_P(MessageTest, ASecondCallIsInvalidWhereTheTemplateTakesOne) {
  const std::string call = R"({"name": "time", "parameters": {}})";
  const Parts parts =
      Say(NewSequence(LoadWith(kBareTemplate)), Asking(kTools), Bytes(call + "; " + call));
  EXPECT_THAT(parts.message,
              HasSubstr(R"("arguments":{}}}],"invalid_tool_calls":[{"text":"{\"name)"));
  EXPECT_THAT(parts.message, HasSubstr("one call a turn"));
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

TEST_P(MessageTest, AToolConversationRoundTripsThroughEachPublishedTemplate) {
  TEST_DATA_OR_SKIP(data);
  const std::string tagged = std::string("<tool_call>\n") + kOslo + "\n</tool_call>";
  const struct {
    const char* file;
    std::string call;
    std::string as_history;
  } templates[] = {
      {"Qwen-Qwen2.5-7B-Instruct", tagged, "assistant\n" + tagged + "<|im_end|>"},
      {"Qwen-Qwen3-0.6B", "<think>\nHm.\n</think>\n\n" + tagged,
       "assistant\n<think>\nHm.\n</think>\n\n" + tagged + "<|im_end|>"},
      {"mistralai-Mistral-Nemo-Instruct-2407", std::string("[TOOL_CALLS][") + kOslo + "]",
       R"([TOOL_CALLS][{"name": "weather", "arguments": {"city": "Oslo"}, "id": ")"},
      // This one shows no earlier calls.
      {"ibm-granite-granite-3.3-2B-Instruct", std::string("<|tool_call|>[") + kOslo + "]",
       "assistant<|end_of_role|><|end_of_text|>"}};
  for (const auto& [file, call, as_history] : templates) {
    SCOPED_TRACE(file);
    const auto model = LoadWith(ReadWholeFile(data / "templates" / (std::string(file) + ".jinja")));
    const auto sequence = NewSequence(model);
    const auto render = [&](const std::string& messages) {
      return Fetch<std::string>(glyd_chat_render, model, Asking(kTools, messages).c_str(), nullptr);
    };
    const std::string first = Say(sequence, Asking(kTools), Bytes(call)).message;
    ASSERT_THAT(first, HasSubstr(R"("function":{"name":"weather","arguments":{"city":"Oslo"}})"));
    const std::string history =
        first + R"(, {"role": "tool", "content": "sleet", "tool_call_id": ")" + IdIn(first) + "\"}";
    EXPECT_THAT(render(history), testing::AllOf(HasSubstr(as_history), HasSubstr("sleet")));

    const std::string second = Say(sequence, Asking(kTools, history), Bytes("Stay in.")).message;
    EXPECT_EQ(second, R"({"role":"assistant","content":"Stay in."})");
    EXPECT_THAT(render(history + "," + second + R"(, {"role": "user", "content": "Why?"})"),
                HasSubstr("Stay in."));

    const std::string faulty =
        Say(sequence, Asking(kTools), Bytes(absl::StrReplaceAll(call, {{"weather", "x"}}))).message;
    EXPECT_THAT(faulty, HasSubstr("invalid_tool_calls"));
    EXPECT_THAT(render(faulty + R"(, {"role": "user", "content": "Again."})"), HasSubstr("Again."));
  }
}

}  // namespace
}  // namespace glyd
