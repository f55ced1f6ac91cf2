#include "core/text/jinja/chat_variables.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/files/json_file.h"

namespace glyd::jinja {
namespace {

static_assert(kMaxJsonDepth < kMaxValueDepth, "converting JSON must not be able to fail");

Value String(std::string_view text, Author author) { return Value::String(Text(text, author)); }

Value FromJson(const Json& json, Author author) {
  if (json.is_string()) return String(json.get_ref<const std::string&>(), author);
  if (json.is_array()) {
    Items items;
    for (const Json& item : json) items.push_back(FromJson(item, author));
    return Value::List(std::move(items));
  }
  if (json.is_object()) {
    Dict dict;
    for (const auto& [key, value] : json.get_ref<const Json::object_t&>()) {
      dict.Set(String(key, author), FromJson(value, author));
    }
    return Value::Of(std::move(dict));
  }
  if (json.is_boolean()) return Value::Bool(json.get<bool>());
  if (json.is_number_float()) return Value::Float(json.get<double>());
  if (json.is_number_unsigned() && json.get<uint64_t>() > INT64_MAX)
    return Value::LargeInt(json.get<uint64_t>());
  return json.is_null() ? Value::None() : Value::Int(json.get<int64_t>());
}

// Null where the key is missing or null.
const Json* Member(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

// As in transformers, null fields are dropped, and reasoning is offered under its usual names.
Value Message(const Json& message) {
  const auto& role = message["role"].get_ref<const std::string&>();
  const bool trusted = role == "system" || role == "developer" || role == "assistant";
  const Author author = trusted ? Author::kApplication : Author::kOutsider;
  const Json* reasoning = nullptr;
  for (const char* name : {"reasoning_content", "thinking", "reasoning"}) {
    if (!reasoning) reasoning = Member(message, name);
  }
  Dict fields;
  if (reasoning) fields.Set(Value::String("thinking"), FromJson(*reasoning, author));
  for (const auto& [key, value] : message.get_ref<const Json::object_t&>()) {
    if (!value.is_null()) fields.Set(String(key, author), FromJson(value, author));
  }
  if (reasoning) fields.Set(Value::String("reasoning_content"), FromJson(*reasoning, author));
  // Templates build markers from the role, as in '<|' + role + '|>'.
  if (std::all_of(role.begin(), role.end(), absl::ascii_islower)) {
    fields.Set(Value::String("role"), Value::String(role));
  }
  return Value::Of(std::move(fields));
}

absl::Status Check(const Json& request) {
  if (!request.is_object()) return absl::InvalidArgumentError("not a JSON object");
  for (const char* name : {"messages", "tools", "documents"}) {
    const Json* list = Member(request, name);
    const auto is_object = [](const Json& item) { return item.is_object(); };
    if (list && !(list->is_array() && std::all_of(list->begin(), list->end(), is_object))) {
      return absl::InvalidArgumentError(absl::StrCat("\"", name, "\" must be a list of objects"));
    }
  }
  const Json* messages = Member(request, "messages");
  if (!messages || messages->empty()) {
    return absl::InvalidArgumentError("\"messages\" must hold at least one message");
  }
  for (size_t i = 0; i < messages->size(); ++i) {
    const Json* role = Member((*messages)[i], "role");
    if (!role || !role->is_string()) {
      return absl::InvalidArgumentError(absl::StrCat("messages[", i, "] needs a \"role\" string"));
    }
  }
  if (const Json* flag = Member(request, "add_generation_prompt"); flag && !flag->is_boolean()) {
    return absl::InvalidArgumentError("\"add_generation_prompt\" must be true or false");
  }
  // In transformers this is not a variable, and ignoring it would give a plausible, wrong prompt.
  if (const Json* flag = Member(request, "continue_final_message"); flag && *flag != false) {
    return absl::UnimplementedError("\"continue_final_message\" is not supported");
  }
  return absl::OkStatus();
}

Author AuthorOfVariable(const std::string& name, const SpecialTokens& special_tokens) {
  for (const char* token : {"bos_token", "eos_token", "unk_token", "sep_token", "pad_token",
                            "cls_token", "mask_token"}) {
    if (name == token) return Author::kTemplate;
  }
  if (special_tokens.contains(name)) return Author::kTemplate;
  return name == "documents" ? Author::kOutsider : Author::kApplication;
}

}  // namespace

absl::StatusOr<Dict> ChatVariables(std::string_view request, const SpecialTokens& special_tokens) {
  if (request.size() > kMaxRequestBytes) {
    return absl::FailedPreconditionError(
        absl::StrCat(request.size(), " bytes is over the limit of ", kMaxRequestBytes));
  }
  const absl::StatusOr<JsonDocument> document = ParseJson(request);
  if (!document.ok()) return absl::InvalidArgumentError(document.status().message());
  const Json& json = **document;
  GLYD_RETURN_IF_ERROR(Check(json));

  Dict variables;
  for (const auto& [name, text] : special_tokens)
    variables.Set(Value::String(name), Value::String(text));
  variables.Set(Value::String("tools"), Value::None());
  variables.Set(Value::String("documents"), Value::None());
  for (const auto& [name, value] : json.get_ref<const Json::object_t&>()) {
    if (name == "messages") {
      Items messages;
      for (const Json& message : value) messages.push_back(Message(message));
      variables.Set(Value::String(name), Value::List(std::move(messages)));
    } else {
      variables.Set(Value::String(name), FromJson(value, AuthorOfVariable(name, special_tokens)));
    }
  }
  if (!Member(json, "add_generation_prompt")) {
    variables.Set(Value::String("add_generation_prompt"), Value::Bool(true));
  }
  return variables;
}

}  // namespace glyd::jinja
