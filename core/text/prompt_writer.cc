#include "core/text/prompt_writer.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

#include "core/files/json_writer.h"
#include "core/text/jinja/json.h"

namespace glyd {
namespace {

using jinja::Kind;
using jinja::ListIn;
using jinja::Member;
using jinja::Text;
using jinja::TextIn;
using jinja::Value;
using jinja::With;
using Message = Conversation::Message;

// ---- What the template leaves out ----
//
// Templates trim, quote and cut text, so the prompt itself does not tell. The conversation is
// rendered once more, with a number in place of each text and each tool's name.

constexpr std::string_view kTracerStart = "9081726354";
constexpr int64_t kFirstTracer = 9081726354'00000000;
static_assert(kMaxRequestBytes < 1'0000'0000, "a request has fewer messages than bytes");

Value Traced(const Value& value, size_t index) {
  const int64_t tracer = kFirstTracer + static_cast<int64_t>(index);
  if (value.is(Kind::kList)) {
    return jinja::Map(value.items(), [&](const Value& item) { return Traced(item, index); });
  }
  if (value.is(Kind::kString)) return Value::String(std::to_string(tracer));
  if (!value.is(Kind::kDict)) return Value::Int(tracer);
  jinja::Dict dict;
  for (const auto& [key, member] : value.dict()) {
    dict.Set(key, key.view() == "type" ? member : Traced(member, index));
  }
  return Value::Of(std::move(dict));
}

// A message with calls is there for their sake, and some models are never shown its text.
bool HasSomethingToShow(const Message& message) {
  const Value& content = message.content();
  if (Member(message.fields, "tool_calls")) return false;
  if (!content.is(Kind::kString)) {
    return jinja::WriteJson(Traced(content, 0)).find(kTracerStart) != std::string::npos;
  }
  return !std::ranges::all_of(content.view(), IsWhiteSpace);
}

struct Omissions {
  std::vector<size_t> messages;
  std::string tool;  // the first
};

Omissions FindOmissions(const Conversation& conversation, Renderer render) {
  const size_t count = conversation.messages.size();
  Conversation traced = conversation;
  std::vector<bool> missing;
  for (Message& message : traced.messages) {
    missing.push_back(HasSomethingToShow(message));
    if (!missing.back()) continue;
    message.fields = With(message.fields, "content", Traced(message.content(), missing.size() - 1));
  }
  const absl::Span<const Value> tools = ListIn(conversation.variables, "tools");
  const auto trace_tool = [&](const Value& tool) {
    const Value& function = Unwrapped(tool);
    missing.push_back(!TextIn(function, "name").empty());
    if (!missing.back()) return tool;
    const Value named = With(function, "name", Traced(Value::String(""), missing.size() - 1));
    return function.SameAs(tool) ? named : With(tool, "function", named);
  };
  if (!tools.empty()) {
    traced.variables = With(traced.variables, "tools", jinja::Map(tools, trace_tool));
  }

  // A template that refuses the numbers has at least read what they stand for.
  const absl::StatusOr<MarkedText> prompt = render(traced.Variables());
  if (!prompt.ok()) return {};
  const std::string_view text = prompt->text;
  for (size_t at = 0; (at = text.find(kTracerStart, at)) != text.npos;) {
    at += kTracerStart.size();
    const std::string_view digits = text.substr(at, 8);
    size_t index = missing.size();
    std::from_chars(digits.data(), digits.data() + digits.size(), index);
    if (index < missing.size()) missing[index] = false;
  }
  Omissions omissions;
  for (size_t i = 0; i < missing.size() && omissions.tool.empty(); ++i) {
    if (missing[i] && i < count) omissions.messages.push_back(i);
    if (missing[i] && i >= count) omissions.tool = TextIn(Unwrapped(tools[i - count]), "name");
  }
  return omissions;
}

// ---- System messages ----

bool IsTextOf(const Message& message, std::string_view role) {
  return message.role() == role && message.content().is(Kind::kString);
}

void AddParagraph(Text& text, const Text& paragraph) {
  if (text.size() > 0) text.Append("\n\n");
  text.Append(paragraph);
}

// Says whether there was more than one.
bool JoinLeadingSystemMessages(std::vector<Message>& messages) {
  Text joined;
  auto end = messages.begin();
  for (; end != messages.end() && IsTextOf(*end, "system"); ++end) {
    AddParagraph(joined, end->content().text());
  }
  if (end - messages.begin() < 2) return false;
  messages[0].fields = With(messages[0].fields, "content", Value::String(std::move(joined)));
  messages.erase(messages.begin() + 1, end);
  return true;
}

// Each of the `omitted` system messages goes before the text of the next user's message, or else of
// the last one. A template that shows the first one only at times does so with the last.
void FoldSystemMessages(std::vector<Message>& messages, const std::vector<size_t>& omitted,
                        const TemplateHabits& habits) {
  const auto is_users = [](const Message& message) { return IsTextOf(message, "user"); };
  const auto last_user = std::find_if(messages.rbegin(), messages.rend(), is_users);
  if (last_user == messages.rend()) return;
  const size_t last = messages.rend() - last_user - 1;

  std::vector<Text> prefixes(messages.size());
  std::vector<bool> folded(messages.size());
  size_t next = 0;
  for (const size_t i : omitted) {
    if (!IsTextOf(messages[i], "system")) continue;
    for (next = std::min(std::max(next, i), last); !is_users(messages[next]);) ++next;
    AddParagraph(prefixes[i == 0 && habits.shows_system ? last : next],
                 messages[i].content().text());
    folded[i] = true;
  }
  std::vector<Message> kept;
  for (size_t i = 0; i < messages.size(); ++i) {
    if (!folded[i]) kept.push_back(messages[i]);
    if (prefixes[i].size() == 0) continue;
    AddParagraph(prefixes[i], messages[i].content().text());
    kept.back().fields = With(kept.back().fields, "content", Value::String(prefixes[i]));
  }
  messages = std::move(kept);
}

// Changes the messages, where that is what it takes to have them all shown.
absl::StatusOr<MarkedText> RenderWhole(Conversation& conversation, const TemplateHabits& habits,
                                       Renderer render) {
  absl::StatusOr<MarkedText> prompt = render(conversation.Variables());
  // A system message and a developer's are two, where some templates take only one.
  if (prompt.status().code() == errors::kBadArgument &&
      JoinLeadingSystemMessages(conversation.messages)) {
    prompt = render(conversation.Variables());
  }
  const bool has_tools = Member(conversation.variables, "tools") != nullptr;
  if (!prompt.ok() || !(habits.shows_messages || has_tools)) return prompt;

  Omissions omissions = FindOmissions(conversation, render);
  if (!omissions.tool.empty()) {
    return errors::Unsupported(
        habits.shows_tools ? "the template does not show the tool " + QuoteJson(omissions.tool)
                           : "the template shows the model no tools: leave \"tools\" out");
  }
  if (omissions.messages.empty() || !habits.shows_messages) return prompt;

  FoldSystemMessages(conversation.messages, omissions.messages, habits);
  omissions = FindOmissions(conversation, render);
  if (omissions.messages.empty()) return render(conversation.Variables());
  const Message& message = conversation.messages[omissions.messages.front()];
  return errors::BadArgument("the template leaves out messages[", message.place,
                             "], whose role is ", QuoteJson(message.role()));
}

// ---- A message that goes on ----

// As in transformers, the prompt is cut where this appears. Its space shows whether the template
// trims the text.
constexpr std::string_view kCut = "CONTINUE_FINAL_MESSAGE_TAG ";

// Nothing, where `value` does not end in text.
std::optional<Value> WithCut(const Value& value, std::string& prefill) {
  if (value.is(Kind::kString)) {
    prefill = value.view();
    Text text = value.text();
    text.Append(kCut, Author::kApplication);
    return Value::String(std::move(text));
  }
  const Value* text =
      value.is(Kind::kList) && value.truthy() ? Member(value.items().back(), "text") : nullptr;
  if (text == nullptr || !text->is(Kind::kString)) return std::nullopt;
  jinja::Items parts = value.items();
  parts.back() = With(parts.back(), "text", *WithCut(*text, prefill));
  return Value::List(std::move(parts));
}

absl::Status MarkCut(Conversation& conversation, const Value& continues, WrittenPrompt& prompt) {
  if (Member(conversation.variables, "add_generation_prompt")->truthy()) {
    return errors::BadArgument("\"add_generation_prompt\" cannot be true as well");
  }
  const std::string_view field = continues.is(Kind::kString) ? continues.view() : "content";
  prompt.prefill_is_thinking = std::ranges::count(kReasoningFields, field) > 0;
  Value& fields = conversation.messages.back().fields;
  const Value* start = Member(fields, prompt.prefill_is_thinking ? kReasoningFields[0] : field);
  const std::optional<Value> cut = start ? WithCut(*start, prompt.prefill) : std::nullopt;
  if (!cut) return errors::BadArgument("the last message has no text in ", QuoteJson(field));
  if (!prompt.prefill_is_thinking) fields = With(fields, field, *cut);
  for (const std::string_view name : kReasoningFields) {
    if (prompt.prefill_is_thinking && Member(fields, name)) fields = With(fields, name, *cut);
  }
  return absl::OkStatus();
}

absl::Status Cut(MarkedText& prompt) {
  size_t end = prompt.text.rfind(kCut.substr(0, kCut.size() - 1));
  if (end == std::string::npos) {
    return errors::BadArgument("the template does not show the end of that text");
  }
  if (prompt.text.compare(end, kCut.size(), kCut) != 0) {
    while (end > 0 && IsWhiteSpace(prompt.text[end - 1])) --end;
  }
  prompt.text.resize(end);
  const auto last = std::ranges::lower_bound(prompt.runs, end, {}, &MarkedText::Run::end);
  last->end = end;
  prompt.runs.erase(end == 0 ? last : last + 1, prompt.runs.end());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<WrittenPrompt> WritePrompt(Conversation conversation, const TemplateHabits& habits,
                                          Renderer render) {
  WrittenPrompt prompt;
  const char* key = "\"continue_final_message\"";
  const Value* continues = Member(conversation.variables, "continue_final_message");
  const bool goes_on = continues != nullptr && continues->truthy();
  if (goes_on) GLYD_RETURN_IF_ERROR(WithContext(MarkCut(conversation, *continues, prompt), key));
  GLYD_ASSIGN_OR_RETURN(prompt.text, RenderWhole(conversation, habits, render));
  if (goes_on) GLYD_RETURN_IF_ERROR(WithContext(Cut(prompt.text), key));
  return prompt;
}

}  // namespace glyd
