#include "core/text/conversation.h"

#include <algorithm>
#include <initializer_list>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/files/json_writer.h"
#include "core/text/jinja/json.h"
#include "core/text/replies/message.h"

namespace glyd {
namespace {

using jinja::Dict;
using jinja::Items;
using jinja::Kind;
using jinja::ListIn;
using jinja::Member;
using jinja::Text;
using jinja::TextIn;
using jinja::Value;
using jinja::With;
using jinja::WithAuthor;

bool IsOneOf(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, text) != choices.end();
}

absl::Status CheckListOfObjects(const Value& object, const char* key) {
  const Value* list = Member(object, key);
  const auto is_object = [](const Value& item) { return item.is(Kind::kDict); };
  if (!list || (list->is(Kind::kList) && std::ranges::all_of(*list, is_object))) {
    return absl::OkStatus();
  }
  return errors::BadArgument("\"", key, "\" must be a list of objects");
}

absl::StatusOr<Value> WithTemplateArguments(const Value& request) {
  const Value* arguments = Member(request, "chat_template_kwargs");
  if (arguments == nullptr) return request;
  if (!arguments->is(Kind::kDict) || arguments->dict().Find("messages")) {
    return errors::BadArgument("\"chat_template_kwargs\" must be an object, without \"messages\"");
  }
  Dict merged = request.dict();
  for (const auto& [name, value] : arguments->dict()) merged.Set(name, value);
  return Value::Of(std::move(merged));
}

// ---- One message ----

std::string RoleOf(const Value& message, const TemplateHabits& habits) {
  const std::string given(TextIn(message, "role"));
  const std::string role = absl::AsciiStrToLower(given);
  if (role == "developer") return habits.has_developer ? role : "system";
  return IsOneOf(role, {"system", "user", "assistant", "tool"}) ? role : given;
}

bool IsTextPart(const Value& part) {
  const Value* text = Member(part, "text");
  return text && text->is(Kind::kString) &&
         IsOneOf(TextIn(part, "type"), {"", "text", "input_text", "output_text"});
}

// A tool's result may also be a list of data.
bool IsListOfParts(const Value& list) {
  const auto is_part = [](const Value& item) {
    const std::string_view type = TextIn(item, "type");
    return (!type.empty() && IsTextPart(item)) ||
           IsOneOf(type, {"image", "image_url", "input_image", "audio", "audio_url", "input_audio",
                          "video", "video_url", "input_file"});
  };
  return std::ranges::any_of(list, is_part);
}

absl::StatusOr<Value> ContentOf(const Value& message, bool may_be_data,
                                const TemplateHabits& habits) {
  const Value* content = Member(message, "content");
  if (content == nullptr) content = Member(message, "refusal");
  if (content == nullptr) return Value::String("");
  if (!content->is(Kind::kList) || (may_be_data && !IsListOfParts(*content))) return *content;

  Text text;
  bool stays_a_list = habits.needs_parts;
  for (const Value& part : *content) {
    const std::string_view type = TextIn(part, "type");
    if (part.is(Kind::kString) || IsTextPart(part)) {
      if (text.size() > 0) text.Append(habits.between_parts);
      text.Append((part.is(Kind::kString) ? part : *Member(part, "text")).text());
    } else if (type == "thinking" && habits.shows_thinking_parts) {
      stays_a_list = true;
    } else if (type.empty() || type == "text") {
      return errors::BadArgument("a part of its content has no \"text\" string");
    } else {
      return errors::Unsupported("a part of its content has the type ",
                                 QuoteJson(type.substr(0, jinja::Advance(type, 0, 100))),
                                 ", and only text is supported");
    }
  }
  return stays_a_list ? *content : Value::String(std::move(text));
}

absl::StatusOr<Value> ArgumentsOf(const Value& function, const TemplateHabits& habits) {
  const Value* given = Member(function, "arguments");
  Value arguments = given ? *given : Value::Of(Dict());
  if (arguments.is(Kind::kString)) {
    const std::string_view text = arguments.view();
    const bool is_blank = std::ranges::all_of(text, IsWhiteSpace);
    if (habits.needs_text_arguments && !is_blank) return arguments;
    absl::StatusOr<Value> parsed = jinja::ReadJson(is_blank ? "{}" : text);
    if (parsed.ok() && !parsed->is(Kind::kDict)) parsed = errors::BadArgument("not a JSON object");
    // A client may send back what a model wrote badly.
    if (!parsed.ok() && habits.takes_text_arguments) return arguments;
    if (!parsed.ok()) return WithContext(parsed.status(), "a call's \"arguments\"");
    arguments = *parsed;
  }
  return habits.needs_text_arguments ? jinja::ToJson(arguments) : arguments;
}

Value WithFittingId(const Value& object, const char* key, const TemplateHabits& habits) {
  const std::string_view id = TextIn(object, key);
  if (!habits.needs_short_ids || id.empty()) return object;
  const std::string short_id = CallId(0, id);
  return id.size() == short_id.size() ? object : With(object, key, Value::String(short_id));
}

// Absent where there are none.
absl::StatusOr<Value> CallsOf(const Value& message, const TemplateHabits& habits) {
  GLYD_RETURN_IF_ERROR(CheckListOfObjects(message, "tool_calls"));
  if (Member(message, "function_call")) {
    return errors::Unsupported("\"function_call\" is not supported: give \"tool_calls\"");
  }
  Items calls;
  for (const Value& call : ListIn(message, "tool_calls")) {
    Value function = Unwrapped(call);
    const bool is_wrapped = !function.SameAs(call);
    if (Member(function, "name") && !Member(function, "parameters")) {
      GLYD_ASSIGN_OR_RETURN(const Value arguments, ArgumentsOf(function, habits));
      function = With(function, "arguments", arguments);
    }
    calls.push_back(
        WithFittingId(is_wrapped ? With(call, "function", function) : function, "id", habits));
  }
  return calls.empty() ? Value() : Value::List(std::move(calls));
}

// As in transformers, null fields are dropped, and reasoning is offered under its usual names.
absl::StatusOr<Value> PlainMessage(const Value& message, const TemplateHabits& habits) {
  const std::string role = RoleOf(message, habits);
  const bool trusted = IsOneOf(role, {"system", "developer", "assistant"});
  const auto own = [&](const Value& value) {
    return trusted ? WithAuthor(value, Author::kApplication) : value;
  };
  GLYD_ASSIGN_OR_RETURN(const Value content,
                        ContentOf(message, !trusted && role != "user", habits));
  GLYD_ASSIGN_OR_RETURN(const Value calls, CallsOf(message, habits));
  const Value* reasoning = nullptr;
  for (const std::string_view name : kReasoningFields) {
    if (!reasoning) reasoning = Member(message, name);
  }

  Dict fields;
  if (reasoning) fields.Set("thinking", own(*reasoning));
  for (const auto& [key, value] : message.dict()) {
    const std::string_view name = key.view();
    const Value& field = name == "content" ? content : name == "tool_calls" ? calls : value;
    const bool is_of_tools = name == "tool_calls" || name == "tools";
    if (field.given()) fields.Set(own(key), is_of_tools ? field : own(field));
  }
  if (!fields.Find("content")) fields.Set("content", own(content));
  if (reasoning) fields.Set("reasoning_content", own(*reasoning));
  // Templates build markers from the role, as in '<|' + role + '|>'.
  if (std::ranges::all_of(role, absl::ascii_islower)) fields.Set("role", Value::String(role));
  return WithFittingId(Value::Of(std::move(fields)), "tool_call_id", habits);
}

// ---- The whole ----

using Messages = std::vector<Conversation::Message>;

// Gives each call a message of its own, followed by its result.
Messages WithOneCallATurn(const Messages& messages) {
  Messages split;
  for (auto next = messages.begin(); next != messages.end();) {
    const Conversation::Message& message = *next++;
    const absl::Span<const Value> calls = ListIn(message.fields, "tool_calls");
    if (calls.size() < 2) {
      split.push_back(message);
      continue;
    }
    std::vector<Messages> turns;
    std::map<std::string_view, size_t> turn_of_id;
    Dict bare;
    bare.Set("role", *Member(message.fields, "role"));
    bare.Set("content", Value::String(""));
    const Value silent = Value::Of(std::move(bare));
    for (const Value& call : calls) {
      turn_of_id.emplace(TextIn(call, "id"), turns.size());
      const Value& rest = turns.empty() ? message.fields : silent;
      turns.push_back({{With(rest, "tool_calls", Value::List({call})), message.place}});
    }
    turn_of_id.erase("");
    for (size_t i = 0; next != messages.end() && IsOneOf(next->role(), {"tool", "ipython"}); ++i) {
      const auto known = turn_of_id.find(TextIn(next->fields, "tool_call_id"));
      turns[known != turn_of_id.end() ? known->second : std::min(i, turns.size() - 1)].push_back(
          *next++);
    }
    for (const Messages& turn : turns) split.insert(split.end(), turn.begin(), turn.end());
  }
  return split;
}

Author AuthorOfVariable(std::string_view name, const SpecialTokens& special_tokens) {
  if (IsOneOf(name, {"bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token",
                     "mask_token"}) ||
      special_tokens.contains(std::string(name))) {
    return Author::kTemplate;
  }
  // Templates have names of their own for tools, such as Llama's custom_tools.
  const bool is_outside =
      name.ends_with("tools") || IsOneOf(name, {"documents", "functions", "response_format"});
  return is_outside ? Author::kOutsider : Author::kApplication;
}

Value VariablesOf(const Value& request, const SpecialTokens& special_tokens) {
  Dict variables;
  for (const auto& [name, text] : special_tokens) variables.Set(name, Value::String(text));
  variables.Set("tools", Value::None());
  variables.Set("documents", Value::None());
  for (const auto& [name, value] : request.dict()) {
    if (name.view() == "messages") continue;
    const Author author = AuthorOfVariable(name.view(), special_tokens);
    variables.Set(name.view(), author == Author::kOutsider ? value : WithAuthor(value, author));
  }
  if (!Member(request, "add_generation_prompt")) {
    const Value* continues = Member(request, "continue_final_message");
    variables.Set("add_generation_prompt", Value::Bool(!continues || !continues->truthy()));
  }
  return Value::Of(std::move(variables));
}

}  // namespace

absl::StatusOr<Value> ReadChatRequest(std::string_view json) {
  if (json.size() > kMaxRequestBytes) {
    return errors::PastLimit(json.size(), " bytes is over the limit of ", kMaxRequestBytes);
  }
  GLYD_ASSIGN_OR_RETURN(const Value given, jinja::ReadJson(json));
  if (!given.is(Kind::kDict)) return errors::BadArgument("not a JSON object");
  GLYD_ASSIGN_OR_RETURN(const Value request, WithTemplateArguments(given));
  for (const char* key : {"messages", "tools", "documents"}) {
    GLYD_RETURN_IF_ERROR(CheckListOfObjects(request, key));
  }
  if (ListIn(request, "messages").empty()) {
    return errors::BadArgument("\"messages\" must hold at least one message");
  }
  if (const Value* flag = Member(request, "add_generation_prompt");
      flag && !flag->is(Kind::kBool)) {
    return errors::BadArgument("\"add_generation_prompt\" must be true or false");
  }
  return ListIn(request, "tools").empty() ? With(request, "tools", {}) : request;
}

std::string_view Conversation::Message::role() const { return TextIn(fields, "role"); }

absl::StatusOr<Conversation> Conversation::Of(const Value& request, const TemplateHabits& habits,
                                              const SpecialTokens& special_tokens) {
  Messages messages;
  for (const Value& given : ListIn(request, "messages")) {
    const std::string name = absl::StrCat("messages[", messages.size(), "]");
    if (TextIn(given, "role").empty()) return errors::BadArgument(name, " needs a \"role\" string");
    const absl::StatusOr<Value> plain = PlainMessage(given, habits);
    if (!plain.ok()) return WithContext(plain.status(), name);
    messages.push_back({*plain, messages.size()});
  }
  if (habits.one_call_a_turn) messages = WithOneCallATurn(messages);
  Value variables = VariablesOf(request, special_tokens);
  if (habits.needs_bare_tools && Member(request, "tools")) {
    variables = With(variables, "tools", jinja::Map(ListIn(request, "tools"), Unwrapped));
  }
  return Conversation{std::move(messages), variables, habits.needs_parts};
}

Dict Conversation::Variables() const {
  Items list;
  for (const Message& message : messages) {
    Value fields = message.fields;
    if (needs_parts && message.content().is(Kind::kString)) {
      const Value part = With(Value::Of(Dict()), "type", Value::String("text"));
      fields = With(fields, "content", Value::List({With(part, "text", message.content())}));
    }
    list.push_back(std::move(fields));
  }
  Dict all = variables.dict();
  all.Set("messages", Value::List(std::move(list)));
  return all;
}

}  // namespace glyd
