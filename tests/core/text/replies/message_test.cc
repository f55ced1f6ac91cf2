#include "core/text/replies/message.h"

#include <gtest/gtest.h>

#include "core/text/replies/grammar.h"

namespace glyd {
namespace {

const ReplyForm kQwen3 = ReplyForm::Of("<think></think><tool_call></tool_call>");

// Whether a forced call of a tool with these further members may have these arguments.
bool MayCallWith(const std::string& members, const std::string& arguments) {
  const auto tools = ReadTools(R"({"tools": [{"name": "f", )" + members + "}]}").value();
  schema::Matcher matcher(AnswerGrammar("", "f", kQwen3.call, tools).value());
  return matcher.Advance("<tool_call>\n{\"name\": \"f\", \"arguments\": " + arguments + "}\n");
}

TEST(Tools, ParametersThatAllowNullStillAskForAnObject) {
  const std::string nullable = R"("parameters": {"type": ["object", "null"], "required": ["a"]})";
  EXPECT_TRUE(MayCallWith(nullable, R"({"a": 1})"));
  EXPECT_FALSE(MayCallWith(nullable, "{}"));
  EXPECT_FALSE(MayCallWith(nullable, "null"));
}

TEST(Tools, ParametersAreFoundUnderTheirOtherNames) {
  for (const char* key : {"input_schema", "inputSchema"}) {
    const std::string members = QuoteJson(key) + R"(: {"required": ["a"]})";
    EXPECT_TRUE(MayCallWith(members, R"({"a": 1})")) << key;
    EXPECT_FALSE(MayCallWith(members, "{}")) << key;
    EXPECT_FALSE(MayCallWith(members, "1")) << key;
  }
}

TEST(MessageBuilder, SaysThatAnAnswerWhichQuotesTheMarkerHasNoThinking) {
  const auto message = [](MessageBuilder builder) {
    builder.Add({.text = "a</think>b"});
    return builder.ToJson();
  };
  EXPECT_EQ(message({kQwen3, {}, 0}),
            R"({"role":"assistant","content":"a</think>b","reasoning_content":""})");
  // In raw text it is a marker, for the template to act on.
  EXPECT_EQ(message({}), R"({"role":"assistant","content":"a</think>b"})");
}

}  // namespace
}  // namespace glyd
