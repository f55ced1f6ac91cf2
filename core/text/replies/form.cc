#include "core/text/replies/form.h"

#include <algorithm>

namespace glyd {
namespace {

constexpr Markers kThinking = {"<think>", "</think>"};
constexpr Markers kAnswer = {"<response>", "</response>"};

struct KnownCallForm {
  std::string_view sign;  // what a template that uses the form spells
  CallForm form;
};

constexpr KnownCallForm kCallForms[] = {
    // Qwen2.5 and Qwen3
    {"</tool_call>", {.markers = {"<tool_call>", "</tool_call>"}, .before = "\n", .after = "\n"}},
    // Mistral
    {"[TOOL_CALLS]", {.markers = {"[TOOL_CALLS]"}, .before = "[", .after = "]"}},
    // Granite
    {"<|tool_call|>", {.markers = {"<|tool_call|>"}, .before = "[", .after = "]"}},
    // Llama 3
    {"<|start_header_id|>ipython",
     {.markers = {"<|python_tag|>"},
      .arguments_key = "parameters",
      .separator = ";",
      .may_be_bare = true,
      .one_a_turn = true}},
};

}  // namespace

ReplyForm ReplyForm::Of(std::string_view template_source) {
  const auto spells = [&](std::string_view text) {
    return template_source.find(text) != std::string_view::npos;
  };
  ReplyForm form;
  if (spells(kThinking.open) || spells(kThinking.close)) form.thinking = kThinking;
  if (form.thinks() && spells(kAnswer.close)) form.answer = kAnswer;
  const auto* known = std::find_if(std::begin(kCallForms), std::end(kCallForms),
                                   [&](const KnownCallForm& each) { return spells(each.sign); });
  if (known != std::end(kCallForms)) form.call = known->form;
  return form;
}

bool ReplyForm::IsMarker(std::string_view text) const {
  const auto is_one_of = [&](const Markers& pair) {
    return text == pair.open || text == pair.close;
  };
  return !text.empty() && (is_one_of(thinking) || is_one_of(answer) || is_one_of(call.markers));
}

Thinking ThinkingAfter(const MarkedText& prompt, const ReplyForm& form) {
  if (!form.thinks()) return Thinking::kNotBegun;
  size_t start = 0;
  for (const MarkedText::Run& run : prompt.runs) {
    if (run.author != Author::kTemplate) start = run.end;
  }
  std::string_view tail = std::string_view(prompt.text).substr(start);
  tail = tail.substr(0, tail.find_last_not_of(kWhiteSpace) + 1);
  if (tail.ends_with(form.thinking.open)) return Thinking::kOpen;
  return tail.ends_with(form.thinking.close) ? Thinking::kClosed : Thinking::kNotBegun;
}

}  // namespace glyd
