#include "core/text/replies/splitter.h"

#include <gtest/gtest.h>

namespace glyd {
namespace {

const ReplyForm kQwen3 = ReplyForm::Of("<think></think><tool_call></tool_call>");
const ReplyForm kGranite = ReplyForm::Of("<|tool_call|> <think></think> <response></response>");
const ReplyForm kMistral = ReplyForm::Of("[TOOL_CALLS]");
const ReplyForm kLlama = ReplyForm::Of("<|start_header_id|>ipython<|end_header_id|>");

// Each stretch of one kind, as A(answer), T(thinking) or C(call).
std::string Split(const SplitRules& rules, const std::vector<std::string_view>& pieces) {
  Splitter splitter(rules);
  std::string shown;
  std::optional<PieceKind> kind;
  for (size_t i = 0; i < pieces.size(); ++i) {
    for (const Segment& segment : splitter.Push(pieces[i], i + 1 == pieces.size())) {
      if (segment.kind != kind || segment.starts_call) {
        shown += {"ATC"[static_cast<int>(segment.kind)], '(', ')'};
      }
      kind = segment.kind;
      shown.insert(shown.size() - 1, segment.text);
    }
  }
  return shown;
}

// Whole, in two at every place, and byte by byte.
void ExpectSplit(const SplitRules& rules, std::string_view text, std::string_view expected) {
  std::vector<std::string_view> bytes;
  for (size_t at = 0; at <= text.size(); ++at) {
    ASSERT_EQ(Split(rules, {text.substr(0, at), text.substr(at)}), expected) << at;
    bytes.push_back(text.substr(at, 1));
  }
  EXPECT_EQ(Split(rules, bytes), expected);
}

TEST(Splitter, LeavesTextAloneWhereTheTemplateHasNoMarkers) {
  ExpectSplit({ReplyForm::Of("{{ x }}")}, " <think>a</think>\n", "A( <think>a</think>\n)");
}

TEST(Splitter, PartsThinkingFromTheAnswer) {
  const SplitRules rules = {kQwen3};
  ExpectSplit(rules, "<think>\nSo,\n\nyes.\n</think>\n\n  code\n", "T(So,\n\nyes.)A(  code\n)");
  ExpectSplit(rules, "\n<think>\n\n</think>\n\nHi", "A(Hi)");
  ExpectSplit(rules, "<think>a <tool_call> b", "T(a <tool_call> b)");
  ExpectSplit(rules, " 1 <thin 2 <<think>x</think> y <", "A( 1 <thin 2 <)T(x)A( y <)");
  ExpectSplit(rules, "a</think>b</tool_call>c", "A(abc)");
  ExpectSplit({kQwen3, Thinking::kOpen}, "Hm.</think>Hi", "T(Hm.)A(Hi)");
  ExpectSplit({kQwen3, Thinking::kOpen}, "<think>\nHm.</think>Hi", "T(Hm.)A(Hi)");
  ExpectSplit({kGranite}, "<think>Hm.</think> <response>Hi</response>", "T(Hm.)A(Hi)");
  ExpectSplit({kGranite}, "<response>XML</response>", "A(<response>XML</response>)");
}

TEST(Splitter, FindsEachFormOfCall) {
  const auto with_tools = [](const ReplyForm& form) {
    return SplitRules{.form = form, .has_tools = true};
  };
  ExpectSplit(with_tools(kQwen3),
              "Wait.\n<tool_call>\n{\"a\": 1}\n</tool_call>\n<tool_call>\n{}\n</tool_call>\n",
              "A(Wait.)C({\"a\": 1})C({})");
  ExpectSplit(with_tools(kMistral), R"([TOOL_CALLS] [{"a": "]\"]"}] [so])",
              R"(C([{"a": "]\"]"}])A([so]))");
  ExpectSplit(with_tools(kGranite), "<|tool_call|>[{}]", "C([{}])");

  const std::string call = R"({ "name": "f\"", "parameters": {"x": 1}})";
  ExpectSplit(with_tools(kLlama), call + "; " + call, "C(" + call + ")C(" + call + ")");
  ExpectSplit(with_tools(kLlama), "<|python_tag|>f.call(x=[1]) ", "C(f.call(x=[1]))");
  ExpectSplit(with_tools(kLlama), R"({"name": "Al", "age": 3})", R"(A({"name": "Al", "age": 3}))");
  ExpectSplit({kLlama}, call, "A(" + call + ")");
}

TEST(Splitter, KeepsMarkersInsideJsonAsText) {
  ExpectSplit({kQwen3}, R"(<tool_call>{"a": "\"</tool_call><think>"}</tool_call>)",
              R"(C({"a": "\"</tool_call><think>"}))");
  ExpectSplit({.form = kQwen3, .answer_is_json = true}, R"(<think>a</think> ["<think></think>"])",
              R"(T(a)A(["<think></think>"]))");
}

TEST(Splitter, AMalformedCallDoesNotSwallowTheNext) {
  ExpectSplit({kQwen3},
              "<tool_call>{\"a}\n</tool_call><tool_call></tool_call><tool_call>1<tool_call>2",
              "C({\"a})C()C(1)C(2)");
}

TEST(ReplyForm, OnlyTheTemplateOpensOrClosesThinking) {
  const auto after = [](const std::string& user, const std::string& own) {
    return ThinkingAfter(
        {user + own,
         {{user.size(), Author::kOutsider}, {user.size() + own.size(), Author::kTemplate}}},
        kQwen3);
  };
  EXPECT_EQ(after("hi", "<think>\n"), Thinking::kOpen);
  EXPECT_EQ(after("hi", "<think>\n\n</think>\n\n"), Thinking::kClosed);
  EXPECT_EQ(after("<think>", "\n"), Thinking::kNotBegun);
}

}  // namespace
}  // namespace glyd
