#include "core/text/replies/form.h"

#include <algorithm>

namespace glyd {
namespace {

using schema::Notation;

constexpr BlockForm kThinkingForms[] = {
    {{"<think>"}, {"</think>"}},
    {{"[THINK]"}, {"[/THINK]"}},                  // Mistral
    {{"<|channel>"}, {"<channel|>"}, "thought"},  // Gemma 4
    {{"<seed:think>"}, {"</seed:think>"}},
};

constexpr std::string_view kListOfCalls =
    R"(~[~^{~"name": "!@", "arguments": %~(|, "id": "#"~)}~(|, &)])";

constexpr CallForm kCallForms[] = {
    // Qwen2.5, Qwen3, Hermes and Granite 4
    {.open = {"<tool_call>"},
     .pattern = "\n{~\"name\": \"!@\", \"arguments\": %~}\n",
     .close = "</tool_call>",
     .instruction = R"(<tool_call>{"name")"},
    // Qwen3.5, Qwen3-Coder and Nemotron 3. The arguments end with </function>.
    {.open = {"<tool_call>"},
     .pattern = "\n<function=!@>\n%\n",
     .close = "</tool_call>",
     .notation = Notation::kXml,
     .instruction = "<tool_call><function="},
    // Gemma 4
    {.open = {"<|tool_call>"},
     .pattern = "call:!@%",
     .close = "<tool_call|>",
     .notation = Notation::kGemma,
     .words = {"<|\"|>"},
     .turn_end = "<|tool_response>",
     .sorts_keys = true,
     .instruction = "<|tool_call>call:"},
    // Mistral, up to Nemo
    {.open = {"[TOOL_CALLS]"}, .pattern = kListOfCalls, .instruction = "[TOOL_CALLS][{"},
    // Mistral, since Small 3.2
    {.open = {"[TOOL_CALLS]"},
     .pattern = "!@[(|CALL_ID]#[)ARGS]~%",
     .words = {"[ARGS]", "[CALL_ID]"},
     .instruction = "[ARGS]{"},
    // Granite 3
    {.open = {"<|tool_call|>"},
     .stray_open = "<tool_call>",
     .pattern = kListOfCalls,
     .instruction = "<|tool_call|>"},
    // Nemotron 2
    {.open = {"<TOOLCALL>"},
     .pattern = kListOfCalls,
     .close = "</TOOLCALL>",
     .instruction = "<TOOLCALL>[{"},
    // Llama 3
    {.open = {"<|python_tag|>"},
     .pattern = R"x(~{~"(|type": "function"!, ")name": "@", "(parameters|arguments)"!: %~})x",
     .separator = ";",
     .turn_end = "<|eom_id|>",
     .may_be_bare = true,
     .instruction = R"({"name":functionname,"parameters":)"},
};

}  // namespace

absl::Span<const BlockForm> KnownThinkingForms() { return kThinkingForms; }
absl::Span<const CallForm> KnownCallForms() { return kCallForms; }

bool ReplyForm::IsMarker(std::string_view text) const {
  const std::array markers = {thinking.open.text, thinking.close.text, answer.open.text,
                              answer.close.text,  call.open.text,      call.close,
                              call.words[0],      call.words[1]};
  return !text.empty() && std::find(markers.begin(), markers.end(), text) != markers.end();
}

Thinking ThinkingAfter(const MarkedText& prompt, const ReplyForm& form) {
  if (!form.thinks()) return Thinking::kNotBegun;
  size_t start = 0;
  for (const MarkedText::Run& run : prompt.runs) {
    if (run.author != Author::kTemplate) start = run.end;
  }
  std::string_view tail = std::string_view(prompt.text).substr(start);
  tail = tail.substr(0, tail.find_last_not_of(kWhiteSpace) + 1);
  if (tail.ends_with(form.thinking.close.text)) return Thinking::kClosed;
  if (tail.ends_with(form.thinking.label)) tail.remove_suffix(form.thinking.label.size());
  return tail.ends_with(form.thinking.open.text) ? Thinking::kOpen : Thinking::kNotBegun;
}

}  // namespace glyd
