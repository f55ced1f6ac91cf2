#include "core/text/replies/reply_matcher.h"

#include "core/text/jinja/json.h"
#include "tests/core/text/jinja/template_harness.h"
#include "tests/core/text/replies/stand_ins.h"

namespace glyd {
namespace {

constexpr char kNeedsA[] = R"([{"name": "g"}, {"name": "f", "parameters": {
  "properties": {"a": {"type": "integer"}}, "required": ["a"]}}])";

absl::StatusOr<ReplyGrammar> GrammarOf(const std::string& tools, const ReplyWishes& wishes,
                                       const std::string& source = kThinkerTemplate) {
  return CompileReply({.form = FormOf(source), .tools = ReadTools(jinja::ReadJson(tools).value())},
                      wishes);
}

bool IsWholeReply(const ReplyGrammar& grammar, const std::string& text) {
  ReplyMatcher matcher(grammar);
  return matcher.Advance({text}) && matcher.MayEnd();
}

std::string CallOf(const std::string& name, const std::string& arguments = "{}") {
  return "<tool_call>\n{\"name\": \"" + name + "\", \"arguments\": " + arguments +
         "}\n</tool_call>";
}

TEST(ReplyMatcher, ToolChoiceSaysWhatAReplyMayBe) {
  const std::string f = CallOf("f", R"({"a": 1})"), g = CallOf("g");
  const std::vector<ReplyWishes> wishes = {{},
                                           {.tool_choice = "none"},
                                           {.tool_choice = "required", .parallel_calls = true},
                                           {.tool_choice = "f"},
                                           {.parallel_calls = false},
                                           {.schema = R"({"type": "integer"})"},
                                           {R"({"type": "integer"})", "none"}};
  // A letter for each of the wishes.
  const std::pair<std::string, std::string> replies[] = {
      {"Hi", "yy..y.."},
      {"7", "yy..yyy"},
      {"<think>Hm.</think>\n\n7", "yy..yyy"},
      {"<think>Hm.", "yy..y.."},
      {f, "y.yyyy."},
      {g, "y.y.yy."},
      {f + "\n" + g, "y.y..y."},
      {f + f + f, "y......"},
      {"So " + f, "y...y.."},
      {f + " So.", "y......"},
      {"<think>Hm." + f, "yyyyyy."},
      {"<think>Hm." + f + "No.", "yy..y.."},
      {R"(<tool_call>{"name":"f","arguments":{"a":1}})", "y...yy."},
      {CallOf("nap"), "......."},
      {CallOf("f"), "......."},
      {CallOf("f", R"({"a": "1"})"), "......."},
      {CallOf("g", R"({"a": 1})"), "......."},
      {"<tool_call>", "......."}};
  for (size_t i = 0; i < wishes.size(); ++i) {
    ASSERT_OK_AND_ASSIGN(const ReplyGrammar grammar, GrammarOf(kNeedsA, wishes[i]));
    for (const auto& [reply, verdicts] : replies) {
      EXPECT_EQ(IsWholeReply(grammar, reply), verdicts[i] == 'y') << i << ": " << reply;
    }
  }
}

TEST(ReplyMatcher, RequiredIsOneCallUnlessMoreAreAllowed) {
  ASSERT_OK_AND_ASSIGN(const ReplyGrammar grammar, GrammarOf(kNeedsA, {.tool_choice = "required"}));
  EXPECT_TRUE(IsWholeReply(grammar, CallOf("g")));
  EXPECT_FALSE(IsWholeReply(grammar, CallOf("g") + CallOf("f", R"({"a": 1})")));
}

TEST(ReplyMatcher, OneCallEndsAList) {
  const std::string g = R"({"name": "g", "arguments": {}})";
  for (const bool parallel : {false, true}) {
    ASSERT_OK_AND_ASSIGN(const ReplyGrammar grammar,
                         GrammarOf(kNeedsA, {.parallel_calls = parallel}, kListTemplate));
    EXPECT_TRUE(IsWholeReply(grammar, "[TOOL_CALLS][" + g + "]"));
    EXPECT_EQ(ReplyMatcher(grammar).Advance({"[TOOL_CALLS][" + g + ","}), parallel);
  }
}

TEST(ReplyMatcher, GemmaMayWriteKeysInTheOrderThatItsTemplateShows) {
  const std::string tools = R"([{"name": "f", "parameters": {"properties": {
      "query": {"properties": {"to": {}, "from": {}}}, "Limit": {"type": "integer"}, "after": {}}}}])";
  ASSERT_OK_AND_ASSIGN(const ReplyGrammar grammar, GrammarOf(tools, {}, kGemmaTemplate));
  const auto takes = [&](const std::string& arguments) {
    return IsWholeReply(grammar, "<|tool_call>call:f{" + arguments + "}<tool_call|>");
  };
  EXPECT_TRUE(takes("after:1,Limit:2,query:{from:3,to:4}"));
  EXPECT_TRUE(takes("query:{to:4,from:3},Limit:2,after:1"));
  EXPECT_FALSE(takes("after:1,Limit:true"));
  EXPECT_FALSE(takes("after:1,Limit:2,after:1"));
}

TEST(ReplyMatcher, AnUnsupportedSchemaFailsOnlyTheToolThatIsForced) {
  const std::string odd =
      R"({"name": "f", "parameters": {"unevaluatedProperties": {"not": {"minLength": 2}}}})";
  const std::string both = "[" + odd + R"(, {"name": "g"}])";
  for (const char* choice : {"auto", "required"}) {
    ASSERT_OK_AND_ASSIGN(const ReplyGrammar grammar, GrammarOf(both, {.tool_choice = choice}));
    EXPECT_TRUE(IsWholeReply(grammar, CallOf("f", R"({"any": ["thing"]})")));
    EXPECT_FALSE(IsWholeReply(grammar, CallOf("f", "[]")));
  }
  EXPECT_OK(GrammarOf(both, {.tool_choice = "g"}));
  const auto refused = Fails(errors::kUnsupported, "tool \"f\"");
  EXPECT_THAT(GrammarOf(both, {.tool_choice = "f"}), refused);
  EXPECT_THAT(GrammarOf("[" + odd + "]", {.tool_choice = "required"}), refused);
}

TEST(Tools, TooManyAreRefused) {
  EXPECT_THAT(CompileReply({.tools = std::vector<Tool>(1001, {"f"})}, {}),
              Fails(errors::kPastLimit, "1001 tools"));
}

TEST(Tools, CostlySchemasShareALimitAndAThousandUsualOnesFit) {
  const auto compile = [](int count, const std::string& property) {
    std::string tools;
    for (int i = 0; i < count; ++i) {
      tools += std::string(i > 0 ? "," : "[") + R"({"name": "f)" + std::to_string(i) +
               R"(", "parameters": {"properties": {"a": )" + property + "}}}";
    }
    return GrammarOf(tools + "]", {});
  };
  const std::string costly = R"({"pattern": "^a*$", "minLength": 30000000})";
  EXPECT_OK(compile(2, costly));
  EXPECT_THAT(compile(1000, costly), Fails(errors::kPastLimit, "together"));
  EXPECT_OK(compile(1000, R"({"anyOf": [{"format": "date-time"}, {"pattern": "^[a-z]{2}$"}]})"));
}

TEST(Tools, ParametersAreAnObjectUnderAnyOfTheirNames) {
  for (const std::string members :
       {R"("parameters": {"type": ["object", "null"], "required": ["a"]})",
        R"("input_schema": {"required": ["a"]})",
        R"("inputSchema": {"required": ["a"], "nullable": true})"}) {
    ASSERT_OK_AND_ASSIGN(const ReplyGrammar grammar,
                         GrammarOf(R"([{"name": "f", )" + members + "}]", {.tool_choice = "f"}));
    EXPECT_TRUE(IsWholeReply(grammar, CallOf("f", R"({"a": 1})"))) << members;
    for (const char* arguments : {"{}", "null", "1"}) {
      EXPECT_FALSE(IsWholeReply(grammar, CallOf("f", arguments))) << members;
    }
  }
}

}  // namespace
}  // namespace glyd
