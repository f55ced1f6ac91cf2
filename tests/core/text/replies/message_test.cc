#include "core/text/replies/message.h"

#include "tests/core/text/jinja/template_harness.h"
#include "tests/core/text/replies/stand_ins.h"

namespace glyd {
namespace {

TEST(MessageBuilder, SaysThatAnAnswerWhichQuotesTheMarkerHasNoThinking) {
  const auto message = [](MessageBuilder builder) {
    builder.Add({.text = "a</think>b"});
    return builder.ToJson();
  };
  EXPECT_EQ(message({FormOf(kThinkerTemplate), 0}),
            R"({"role":"assistant","content":"a</think>b","reasoning_content":""})");
  // In raw text it is a marker, for the template to act on.
  EXPECT_EQ(message({}), R"({"role":"assistant","content":"a</think>b"})");
}

TEST(MessageBuilder, ACallIsValidOnlyIfTheNextRequestCanTakeIt) {
  const auto message = [](const std::string& arguments) {
    MessageBuilder builder;
    builder.Add(
        {.kind = PieceKind::kToolCall, .starts_call = true, .name = "f", .arguments = arguments});
    return builder.ToJson();
  };
  const auto nested = [](size_t levels) {
    return "{\"a\":" + std::string(levels - 1, '[') + std::string(levels - 1, ']') + "}";
  };
  EXPECT_OK(TemplateOf(kThinkerTemplate)
                .value()
                ->Render(R"({"messages": [)" + message(nested(122)) + "]}"));
  EXPECT_THAT(message(nested(122)), testing::HasSubstr("\"tool_calls\""));
  for (const auto& [arguments, reason] : std::vector<std::pair<std::string, std::string>>{
           {nested(123), "nested deeper"}, {"{\"a\":", "cut short"}, {"[1]", "no object"}}) {
    EXPECT_THAT(message(arguments), testing::AllOf(testing::HasSubstr("invalid_tool_calls"),
                                                   testing::HasSubstr(reason)));
  }
}

}  // namespace
}  // namespace glyd
