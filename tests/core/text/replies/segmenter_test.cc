#include "core/text/replies/segmenter.h"

#include "core/text/jinja/json.h"
#include "tests/core/text/jinja/template_harness.h"
#include "tests/core/text/replies/stand_ins.h"

namespace glyd {
namespace {

constexpr char kOffered[] = R"([{"name": "f"}, {"name": "f2"}, {"name": "typed", "parameters": {
  "$defs": {"Text": {"type": "string"}, "Loop": {"$ref": "#/$defs/Loop"}},
  "additionalProperties": {"type": "string"},
  "properties": {"s": {"$ref": "#/$defs/Text"}, "n": {"type": "integer"}, "b": {"type": "boolean"},
    "o": {"anyOf": [{"type": "string"}, {"type": "null"}]}, "e": {"enum": ["1", "2"]},
    "l": {"type": ["array", "object"]}, "any": {"$ref": "#/$defs/Loop"}}}}])";

SplitRules Plain(const std::string& source) { return {FormOf(source)}; }

SplitRules WithTools(const std::string& source) {
  return {.form = FormOf(source), .tools = ReadTools(jinja::ReadJson(kOffered).value())};
}

// Each stretch of one kind, as A(answer), T(thinking) or C(call). A call is shown as its text, or
// else as its name and arguments.
std::string Split(const SplitRules& rules, const std::vector<Stretch>& pieces, bool parsed = true) {
  Segmenter segmenter(rules);
  std::string shown;
  std::optional<PieceKind> kind;
  for (size_t i = 0; i < pieces.size(); ++i) {
    for (const Segment& segment : segmenter.Push(pieces[i], i + 1 == pieces.size())) {
      if (segment.kind != kind || segment.starts_call) {
        shown += {"ATC"[static_cast<int>(segment.kind)], '(', ')'};
      }
      kind = segment.kind;
      shown.insert(shown.size() - 1,
                   parsed && kind == PieceKind::kToolCall
                       ? segment.name + segment.arguments + (segment.fault.empty() ? "" : "!")
                       : segment.text);
    }
  }
  return shown;
}

// Whole, in two at every place, and byte by byte.
void ExpectSplit(const SplitRules& rules, std::string_view text, std::string_view expected,
                 bool parsed = true) {
  std::vector<Stretch> bytes;
  for (size_t at = 0; at <= text.size(); ++at) {
    ASSERT_EQ(Split(rules, {{text.substr(0, at)}, {text.substr(at)}}, parsed), expected) << at;
    bytes.push_back({text.substr(at, 1)});
  }
  EXPECT_EQ(Split(rules, bytes, parsed), expected);
}

std::string Tagged(const std::string& name, const std::string& arguments = "{}") {
  return "<tool_call>\n{\"name\": \"" + name + "\", \"arguments\": " + arguments +
         "}\n</tool_call>";
}

TEST(Segmenter, LeavesTextAloneWhereTheTemplateHasNoMarkers) {
  ExpectSplit(Plain("{{ x }}"), " <think>a</think>\n", "A( <think>a</think>\n)");
}

TEST(Segmenter, PartsThinkingFromTheAnswer) {
  SplitRules rules = Plain(kThinkerTemplate);
  ExpectSplit(rules, "<think>\nSo,\n\nyes.\n</think>\n\n  code\n", "T(So,\n\nyes.)A(  code\n)");
  ExpectSplit(rules, "\n<think>\n\n</think>\n\nHi", "A(Hi)");
  ExpectSplit(rules, "</think>\nHi", "A(Hi)");
  rules.thinking = Thinking::kOpen;
  ExpectSplit(rules, "Hm.</think>Hi", "T(Hm.)A(Hi)");
  ExpectSplit(rules, "<think>\nHm.</think>Hi", "T(Hm.)A(Hi)");
  ExpectSplit(Plain(kArgsTemplate), "[THINK]Hm.[/THINK]Hi", "T(Hm.)A(Hi)");
  ExpectSplit(Plain(kGemmaTemplate), "<|channel>thought\nthought\n<channel|>Hi", "T(thought)A(Hi)");
  const SplitRules wrapping = Plain(kInstructingTemplate);
  ExpectSplit(wrapping, "<think>Hm.</think> <response>Hi</response>", "T(Hm.)A(Hi)");
  ExpectSplit(wrapping, "<response>XML</response>", "A(<response>XML</response>)");
}

TEST(Segmenter, AQuotedMarkerIsText) {
  const SplitRules rules = Plain(kThinkerTemplate);
  for (const std::string& text : {std::string("Wrap it in `<think>` and `</think>`. <"),
                                  std::string("a</tool_call>b"), Tagged("f")}) {
    ExpectSplit(rules, text, "A(" + text + ")");
  }
  ExpectSplit(rules, "<think>a <think> b</think><think>c", "T(a <think> b)A(<think>c)");
  SplitRules tools = WithTools(kThinkerTemplate);
  ExpectSplit(tools, Tagged("f", R"({"a": "\"</tool_call> <think>"})"),
              R"(C(f{"a":"\"</tool_call> <think>"}))");
  tools.demand = Demand::kJson;
  ExpectSplit(tools, R"(<think>a</think> ["<tool_call>"])", R"(T(a)A(["<tool_call>"]))");
}

TEST(Segmenter, PastTheStartOnlyAMarkersOwnTokenCounts) {
  SplitRules rules = WithTools(kThinkerTemplate);
  ReplyForm& form = rules.form;
  form.thinking.open.is_token = form.thinking.close.is_token = form.call.open.is_token = true;
  const auto token = [](std::string_view text) { return Stretch{text, text.size()}; };
  EXPECT_EQ(Split(rules, {{"<th"}, {"ink>`</think>` ends it"}, token("</think>"), {"Yes."}}),
            "T(`</think>` ends it)A(Yes.)");
  const std::string call = Tagged("f");
  const std::string_view body = std::string_view(call).substr(form.call.open.text.size());
  EXPECT_EQ(Split(rules, {{call}}), "C(f{})");
  EXPECT_EQ(Split(rules, {{"As "}, {call}}), "A(As " + call + ")");
  EXPECT_EQ(Split(rules, {{"So "}, token("<tool_call>"), {body}}), "A(So)C(f{})");
  EXPECT_EQ(
      Split(rules, {{"<think>So "}, token("<tool_call>"), {body.substr(0, 3)}, {body.substr(3)}}),
      "T(So)C(f{})");
}

TEST(Segmenter, ACallInThinkingCountsIfTheReplyEndsWithIt) {
  const SplitRules rules = WithTools(kThinkerTemplate);
  const std::string thought = "<think>\nSo.\n\n" + Tagged("f");
  ExpectSplit(rules, thought, "T(So.)C(f{})");
  ExpectSplit(rules, thought + "\n" + Tagged("f2") + "\n</think>\n", "T(So.)C(f{})C(f2{})");
  ExpectSplit(rules, thought + " No.</think>Hi", "T(So.\n\n" + Tagged("f") + " No.)A(Hi)");
  ExpectSplit(rules, thought + "</think>" + Tagged("f2"), "T(So.\n\n" + Tagged("f") + ")C(f2{})");
  ExpectSplit(rules, "<think>Use <tool_call> tags.</think>Hi", "T(Use <tool_call> tags.)A(Hi)");
}

TEST(Segmenter, ReadsSeveralCallsInEachForm) {
  const std::string both = R"(C(f{"a":"]\" }","n":[1,{}]})C(f2{}))";
  const std::string arguments = R"({"a": "]\" }", "n": [1, {}]})";
  const std::string first = R"({"name": "f", "arguments": )" + arguments;
  const std::string list = "[" + first + R"(, "id": "a1B2c3D4e"},{"name":"f2","arguments":{}}])";
  ExpectSplit(WithTools(kThinkerTemplate),
              "Wait.\n" + Tagged("f", arguments) + "\n" + Tagged("f2") + "\n", "A(Wait.)" + both);
  ExpectSplit(WithTools(kListTemplate), "[TOOL_CALLS] " + list + " [so]", both + "A([so])");
  ExpectSplit(WithTools(kInstructingTemplate), "<|tool_call|>" + list, both);
  ExpectSplit(WithTools(kArgsTemplate),
              "[TOOL_CALLS]f[ARGS]" + arguments + "[TOOL_CALLS]f2[CALL_ID]a1B2c3D4e[ARGS]{}", both);
  ExpectSplit(WithTools(kGemmaTemplate),
              R"(<|tool_call>call:f{a:<|"|>]" }<|"|>,n:[1,{}]}<tool_call|>)"
              "<|tool_call>call:f2{}<tool_call|>",
              both);
  ExpectSplit(WithTools(kXmlTemplate),
              "<tool_call>\n<function=f>\n<parameter=a>\n]\" }\n</parameter>\n"
              "<parameter=n>\n[1, {}]\n</parameter>\n</function>\n</tool_call>\n"
              "<tool_call>\n<function=f2>\n</function>\n</tool_call>",
              both);
  for (const std::string marker : {"", "<|python_tag|>"}) {
    ExpectSplit(WithTools(kBareTemplate),
                marker + R"({ "name": "f", "parameters": )" + arguments +
                    R"(}; {"type": "function", "name": "f2", "parameters": {}})",
                both);
  }
}

TEST(Segmenter, ACallsTextIsAsTheModelWroteIt) {
  ExpectSplit(WithTools(kThinkerTemplate), Tagged("f", "{ }"),
              R"(C({"name": "f", "arguments": { }}))", /*parsed=*/false);
  ExpectSplit(WithTools(kArgsTemplate), "[TOOL_CALLS]f[ARGS]{}", "C(f[ARGS]{})", /*parsed=*/false);
}

TEST(Segmenter, UnmarkedJsonIsACallOnlyIfItHasTheShapeOfOne) {
  const SplitRules rules = WithTools(kBareTemplate);
  ExpectSplit(rules, R"({"name": "f", "age": 3})", R"(A({"name": "f", "age": 3}))");
  ExpectSplit(rules, R"({"name": "nap", "parameters": {}})", "C(!)");
  const std::string call = R"({"name": "f", "parameters": {}})";
  ExpectSplit(Plain(kBareTemplate), call, "A(" + call + ")");
}

TEST(Segmenter, XmlValuesAreTypedByTheToolsSchema) {
  const SplitRules rules = WithTools(kXmlTemplate);
  for (const auto& [key, text, json] : std::vector<std::array<std::string, 3>>{
           {"s", "7", R"("7")"},
           {"s", "", R"("")"},
           {"s", " a\n\n</param> \"é\"\\\n", R"(" a\n\n</param> \"é\"\\\n")"},
           {"n", "123456789012345678901234567890", "123456789012345678901234567890"},
           {"b", "true", "true"},
           {"b", "False", "false"},
           {"o", "null", "null"},
           {"o", "true", R"("true")"},
           {"e", "1", R"("1")"},
           {"l", "{\"a\": [\" \"]}", R"({"a":[" "]})"},
           {"any", "-1.50", "-1.50"},
           {"any", "1 m", R"("1 m")"},
           {"any", "\"a\"", R"("\"a\"")"},
           {"other", "[]", R"("[]")"}}) {
    ExpectSplit(rules,
                "<tool_call>\n<function=typed>\n<parameter=" + key + ">\n" + text +
                    "\n</parameter>\n</function>\n</tool_call>",
                "C(typed{\"" + key + "\":" + json + "})");
  }
}

TEST(Segmenter, AnXmlValuesTypeIsFoundWhereverTheSchemaHasIt) {
  const std::string long_id = R"("$id": ")" + std::string(100'000, 'a') + "\", ";
  for (
      const auto& [members, json] : std::vector<std::pair<std::string, std::string>>{
          {R"("properties": {"a": {"anyOf": [{"type": "string"}, {"type": "number"}]},
                              "v": {"$ref": "#/properties/a/anyOf/0"}})",
           R"("7")"},
          {R"("properties": {"v": {"$ref": "#/$defs/A%20B"}}, "$defs": {"A B": {"type": "string"}})",
           R"("7")"},
          {R"("properties": {"v": {"$ref": "#A"}}, "$defs": {"B": {"$anchor": "A", "type": "string"}})",
           R"("7")"},
          {R"("if": {"required": ["a"]}, "then": {"properties": {"v": {"type": "string"}}})",
           R"("7")"},
          {R"("properties": {"v": {"type": ["string", "integer"]}},
               "anyOf": [{"properties": {"v": {"type": "string"}}}, {"required": ["v"]}])",
           "7"},
          {long_id + R"("properties": {"v": {"allOf": [{"$ref": "#A"}, {"$ref": "#B"}]}})", "7"}}) {
    const std::string tools = R"([{"name": "f", "parameters": {)" + members + "}}]";
    EXPECT_EQ(
        Split({.form = FormOf(kXmlTemplate), .tools = ReadTools(jinja::ReadJson(tools).value())},
              {{"<tool_call>\n<function=f>\n<parameter=v>\n7\n</parameter>\n</function>"}}),
        "C(f{\"v\":" + json + "})")
        << members.substr(0, 200);
  }
}

TEST(Segmenter, GemmasStringsAreRaw) {
  ExpectSplit(WithTools(kGemmaTemplate),
              "<|tool_call>call:f{a b:{c:[<|\"|>x:\n<|\"<<|\"|>,<|\"|><|\"|>],d:null}}<tool_call|>",
              R"(C(f{"a b":{"c":["x:\n<|\"<",""],"d":null}}))");
}

TEST(Segmenter, AMalformedCallDoesNotSwallowTheNext) {
  ExpectSplit(WithTools(kThinkerTemplate), Tagged("nap") + "<tool_call>1" + Tagged("f"),
              "C(!)C(!)C(f{})");
}

TEST(ReplyForm, OnlyTheTemplateOpensOrClosesThinking) {
  const auto after = [](const std::string& source, const std::string& user,
                        const std::string& own) {
    return ThinkingAfter(
        {user + own,
         {{user.size(), Author::kOutsider}, {user.size() + own.size(), Author::kTemplate}}},
        FormOf(source));
  };
  EXPECT_EQ(after(kThinkerTemplate, "hi", "<think>\n"), Thinking::kOpen);
  EXPECT_EQ(after(kThinkerTemplate, "hi", "<think>\n\n</think>\n\n"), Thinking::kClosed);
  EXPECT_EQ(after(kThinkerTemplate, "<think>", "\n"), Thinking::kNotBegun);
  EXPECT_EQ(after(kGemmaTemplate, "hi", "<|channel>thought\n"), Thinking::kOpen);
  EXPECT_EQ(after(kGemmaTemplate, "hi", "<|channel>thought\n<channel|>"), Thinking::kClosed);
}

TEST(ReplyForm, IsWhatTheTemplateDoesAndNotWhatItSpells) {
  EXPECT_FALSE(FormOf(kUnknownFormTemplate).calls());
  EXPECT_FALSE(FormOf("{# <tool_call></tool_call> [TOOL_CALLS] #}" + StandIn("")).calls());
  EXPECT_EQ(FormOf("<tool_call>{\"name\": 1}</tool_call>" + kArgsTemplate).call.words[0], "[ARGS]");
  EXPECT_EQ(FormOf(StandIn(EachCall("{{ '<tool' + '_call>' }}{{ f | tojson }}</tool{##}_call>")))
                .call.close,
            "</tool_call>");
}

}  // namespace
}  // namespace glyd
