#include "core/text/replies/message.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/files/json_file.h"
#include "kernels/support/sampling.h"

namespace glyd {
namespace {

// A request holds arguments inside its own object, "messages", a message, "tool_calls", a call and
// "function".
constexpr int kMaxArgumentsDepth = kMaxJsonDepth - 6;

// Null where the key is missing or null, or `object` is no object.
const Json* Member(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

// Tools and calls come bare, or wrapped as {"type": "function", "function": ...}.
const Json& Unwrapped(const Json& entry) {
  const Json* function = Member(entry, "function");
  return function != nullptr && function->is_object() ? *function : entry;
}

const std::string* NameOf(const Json& function) {
  const Json* name = Member(function, "name");
  return name != nullptr ? name->get_ptr<const std::string*>() : nullptr;
}

// Arguments are an object, also where the schema is silent on that, or allows null as .NET's do.
std::string ParametersOf(const Json& function) {
  const Json* schema = nullptr;
  for (const char* key : {"parameters", "input_schema", "inputSchema"}) {
    if (schema == nullptr) schema = Member(function, key);
  }
  if (schema == nullptr || (schema->is_object() && schema->empty())) {
    return R"({"type":"object","additionalProperties":false})";
  }
  if (!schema->is_object()) return "";
  // Iterating over a lone string gives that string.
  const Json* types = Member(*schema, "type");
  const auto is_object = [](const Json& type) {
    return type.is_string() && type.get_ref<const std::string&>() == "object";
  };
  if (types != nullptr && std::none_of(types->begin(), types->end(), is_object)) return "";
  std::string text = schema->dump();
  text.pop_back();
  return text + R"(,"type":"object"})";  // a repeated key takes its last value
}

int Depth(const Json& value) {
  if (!value.is_structured()) return 0;
  int deepest = 0;
  for (const Json& item : value) deepest = std::max(deepest, Depth(item));
  return deepest + 1;
}

absl::StatusOr<std::string> ArgumentsOf(const Json& function) {
  const Json* arguments = Member(function, "arguments");
  if (arguments == nullptr) arguments = Member(function, "parameters");
  if (arguments == nullptr) {
    // Under any other key, they would be lost.
    const size_t known = function.count("name") + function.count("id") + function.count("type") +
                         function.count("arguments") + function.count("parameters");
    if (function.size() == known) return "{}";
    return absl::InvalidArgumentError("it has no \"arguments\"");
  }
  absl::StatusOr<JsonDocument> quoted;
  if (arguments->is_string()) quoted = ParseJson(arguments->get_ref<const std::string&>());
  if (quoted.ok()) arguments = quoted->get();
  if (!arguments->is_object()) return absl::InvalidArgumentError("its arguments are no object");
  if (Depth(*arguments) > kMaxArgumentsDepth) {
    return absl::InvalidArgumentError(
        absl::StrCat("its arguments are nested deeper than ", kMaxArgumentsDepth, " levels"));
  }
  return arguments->dump();
}

// Sorts a message's calls into the valid ones and the others, each as JSON.
struct CallLists {
  void AddText(const std::string& text) {
    const absl::StatusOr<JsonDocument> parsed = ParseJson(text);
    if (!parsed.ok()) return Refuse(text, parsed.status());
    const Json& json = **parsed;
    if (!json.is_array() || json.empty()) return Refuse(text, Add(json));
    for (const Json& call : json) Refuse(call.dump(), Add(call));
  }

  absl::Status Add(const Json& call) {
    const Json& function = Unwrapped(call);
    const std::string* name = NameOf(function);
    if (name == nullptr || name->empty()) return absl::InvalidArgumentError("it has no \"name\"");
    if (!tool_names.empty() && std::count(tool_names.begin(), tool_names.end(), *name) == 0) {
      return absl::InvalidArgumentError("no tool is called " + QuoteJson(*name));
    }
    GLYD_ASSIGN_OR_RETURN(const std::string arguments, ArgumentsOf(function));
    if (form.one_a_turn && !valid.empty()) {
      return absl::InvalidArgumentError("the model's template takes one call a turn");
    }
    valid.push_back(absl::StrCat(R"({"id":")", NextId(*name + arguments),
                                 R"(","type":"function","function":{"name":)", QuoteJson(*name),
                                 R"(,"arguments":)", arguments, "}}"));
    return absl::OkStatus();
  }

  void Refuse(const std::string& text, const absl::Status& reason) {
    if (reason.ok()) return;
    invalid.push_back(absl::StrCat(R"({"text":)", QuoteJson(text), R"(,"reason":)",
                                   QuoteJson(std::string(reason.message())), "}"));
  }

  // Nine letters and digits, which Mistral's template insists on.
  std::string NextId(std::string_view call) {
    constexpr std::string_view kDigits =
        "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    for (const unsigned char byte : call) hash = Scramble(hash + byte);
    std::string id;
    for (uint64_t rest = hash; id.size() < 9; rest /= kDigits.size()) {
      id += kDigits[rest % kDigits.size()];
    }
    return id;
  }

  const CallForm& form;
  const std::vector<std::string>& tool_names;
  uint64_t hash;
  std::vector<std::string> valid = {};
  std::vector<std::string> invalid = {};
};

}  // namespace

absl::StatusOr<std::vector<Tool>> ReadTools(std::string_view request) {
  GLYD_ASSIGN_OR_RETURN(const JsonDocument json, ParseJson(request));
  std::vector<Tool> tools;
  const Json* entries = Member(*json, "tools");
  if (entries == nullptr) return tools;
  for (const Json& entry : *entries) {
    const Json& function = Unwrapped(entry);
    if (const std::string* name = NameOf(function))
      tools.push_back({*name, ParametersOf(function)});
  }
  return tools;
}

std::string QuoteJson(std::string_view text) {
  return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

MessageBuilder::MessageBuilder(const ReplyForm& form, const std::vector<Tool>& tools,
                               uint64_t id_seed)
    : form_(form), id_seed_(id_seed) {
  for (const Tool& tool : tools) tool_names_.push_back(tool.name);
}

void MessageBuilder::Add(const Segment& segment) {
  if (segment.starts_call) calls_.emplace_back();
  if (segment.kind == PieceKind::kAnswer) answer_ += segment.text;
  if (segment.kind == PieceKind::kThinking) thinking_ += segment.text;
  if (segment.kind == PieceKind::kToolCall) calls_.back() += segment.text;
}

std::string MessageBuilder::ToJson() const {
  CallLists calls{form_.call, tool_names_, id_seed_};
  for (const std::string& text : calls_) calls.AddText(text);

  std::string json = R"({"role":"assistant","content":)" + QuoteJson(answer_);
  // Without the key, a template takes what stands before that marker for thinking.
  const bool quotes_marker = form_.thinks() && answer_.find(form_.thinking.close) != answer_.npos;
  if (!thinking_.empty() || quotes_marker)
    json += R"(,"reasoning_content":)" + QuoteJson(thinking_);
  const auto add_list = [&](const char* key, const std::vector<std::string>& items) {
    if (!items.empty()) absl::StrAppend(&json, ",\"", key, "\":[", absl::StrJoin(items, ","), "]");
  };
  add_list("tool_calls", calls.valid);
  add_list("invalid_tool_calls", calls.invalid);
  return json + "}";
}

}  // namespace glyd
