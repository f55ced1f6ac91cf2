// The input is a template, then optionally a NUL and the request to render it with.
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "core/base/utf8.h"
#include "core/text/jinja/template.h"
#include "core/text/prompt_writer.h"

namespace glyd::jinja {
namespace {

constexpr std::string_view kRequest = R"({
  "messages": [{"role": "system", "content": " a\n"}, {"role": "user", "content": "é 🦙 <b>"}],
  "tools": [{"name": "f", "parameters": {"x": [1, -2.5, null, true]}}],
  "s": "aé🦙 z", "xs": [3, 1, 2], "d": {"b": 1}, "people": [{"name": "bo", "age": 30}],
  "low": -9223372036854775808, "high": 9223372036854775807})";

constexpr Limits kLimits = {.steps = 20'000, .memory_bytes = 4 << 20, .output_bytes = 1 << 20};

bool IsUtf8(std::string_view text) { return ValidUtf8Prefix(text) == text.size(); }

// The runs cover the text, each with whole characters.
bool IsWellFormed(const MarkedText& marked) {
  size_t start = 0;
  for (const MarkedText::Run& run : marked.runs) {
    if (run.end <= start || !IsUtf8(marked.text.substr(start, run.end - start))) return false;
    start = run.end;
  }
  return start == marked.text.size();
}

absl::StatusOr<MarkedText> Render(std::string_view input) {
  const size_t split = input.find('\0');
  GLYD_ASSIGN_OR_RETURN(const Template parsed, Template::Parse(input.substr(0, split)));
  GLYD_ASSIGN_OR_RETURN(const Value request,
                        ReadChatRequest(split == kNowhere ? kRequest : input.substr(split + 1)));
  GLYD_RETURN_IF_ERROR(ReadSettings(request, parsed).status());
  const TemplateHabits habits = ProbeTemplate(parsed, "", {}, kLimits);
  GLYD_ASSIGN_OR_RETURN(const Conversation conversation, Conversation::Of(request, habits, {}));
  const auto render = [&](const Dict& variables) {
    return parsed.Render(variables, {.tm_mday = 1}, kLimits);
  };
  GLYD_ASSIGN_OR_RETURN(const WrittenPrompt prompt, WritePrompt(conversation, habits, render));
  return prompt.text;
}

}  // namespace
}  // namespace glyd::jinja

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using glyd::jinja::IsUtf8;
  const auto result = glyd::jinja::Render({reinterpret_cast<const char*>(data), size});
  const bool sound = result.ok() ? glyd::jinja::IsWellFormed(*result)
                                 : IsUtf8(std::string(result.status().message()));
  if (!sound) std::abort();
  return 0;
}
