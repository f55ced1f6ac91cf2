#include "core/text/request_settings.h"

#include <cmath>

#include "absl/strings/numbers.h"
#include "core/text/jinja/json.h"
#include "core/text/jinja/template.h"

namespace glyd {
namespace {

using jinja::Kind;
using jinja::Member;
using jinja::TextIn;
using jinja::Value;
using Read = absl::StatusOr<decltype(RequestSettings::Setting::value)>;

absl::Status Expected(const char* what) { return errors::BadArgument("must be ", what); }

Read ReadInteger(const Value& value) {
  if (value.is(Kind::kInt)) return value.integer();
  const bool is_whole = value.is(Kind::kFloat) && std::abs(value.number()) < 0x1p63 &&
                        value.number() == std::trunc(value.number());
  if (is_whole) return static_cast<int64_t>(value.number());
  return Expected("an integer of 64 bits");
}

Read ReadNumber(const Value& value) {
  if (value.is(Kind::kInt) || value.is(Kind::kFloat)) return value.number();
  return Expected("a number");
}

Read ReadStops(const Value& value) {
  std::vector<std::string> stops;
  for (const Value& stop : value.is(Kind::kList) ? value : Value::List({value})) {
    if (!stop.is(Kind::kString)) return Expected("a string, or a list of strings");
    if (stop.truthy()) stops.emplace_back(stop.view());
  }
  return stops;
}

Read ReadFormat(const Value& format) {
  const std::string_view type = TextIn(format, "type");
  if (type == "text") return std::string();
  if (type != "json_object" && type != "json_schema") {
    return Expected("of the type text, json_object or json_schema");
  }
  const Value* wrapper = Member(format, "json_schema");
  if (const Value* schema = Member(wrapper ? *wrapper : format, "schema")) {
    return jinja::WriteJson(*schema);
  }
  if (type == "json_object") return std::string(R"({"type":"object"})");
  return Expected("given its schema, as json_schema.schema");
}

Read ReadToolChoice(const Value& choice) {
  if (choice.is(Kind::kString)) return std::string(choice.view());
  const Value* function = Member(choice, "function");
  const std::string_view name = TextIn(function ? *function : choice, "name");
  if (name.empty() || name == "auto" || name == "none" || name == "required") {
    return Expected("auto, none, required, or a function with another name than these");
  }
  return std::string(name);
}

// Of two keys for one option, the later wins.
constexpr struct {
  const char* key;
  const char* option;
  Read (*read)(const Value&);
} kSettingKeys[] = {
    {"max_tokens", "max_tokens", ReadInteger},
    {"max_completion_tokens", "max_tokens", ReadInteger},
    {"max_thinking_tokens", "max_thinking_tokens", ReadInteger},
    {"stop", "stop", ReadStops},
    {"temperature", "temperature", ReadNumber},
    {"top_k", "top_k", ReadInteger},
    {"top_p", "top_p", ReadNumber},
    {"min_p", "min_p", ReadNumber},
    {"repetition_penalty", "repetition_penalty", ReadNumber},
    {"presence_penalty", "presence_penalty", ReadNumber},
    {"frequency_penalty", "frequency_penalty", ReadNumber},
    {"seed", "seed", ReadInteger},
    {"top_logprobs", "alternatives", ReadInteger},
    {"response_format", "schema", ReadFormat},
    {"tool_choice", "tool_choice", ReadToolChoice},
};

// Each means something only as a variable of a template that reads it.
constexpr std::pair<const char*, const char*> kRefusedKeys[] = {
    {"functions", "give \"tools\""},
    {"function_call", "give \"tool_choice\""},
    {"schema", "give \"response_format\", or the option \"schema\""},
    {"reasoning_effort", "use \"enable_thinking\", or the option \"max_thinking_tokens\""},
    {"verbosity", "ask for it in a message"},
    {"audio", "replies are text"},
    {"web_search_options", "offer a search among \"tools\""},
};

absl::Status ReadBias(const Value& biases, RequestSettings& settings) {
  const char* expected = "an object of token ids and numbers";
  if (!biases.is(Kind::kDict)) return Expected(expected);
  for (const auto& [key, bias] : biases.dict()) {
    int32_t token = 0;
    if (!absl::SimpleAtoi(std::string(key.view()), &token) || !ReadNumber(bias).ok()) {
      return Expected(expected);
    }
    settings.bias.emplace_back(token, bias.number());
  }
  return absl::OkStatus();
}

absl::Status About(const char* key, const absl::Status& status) {
  return WithContext(status, std::string("\"") + key + "\"");
}

absl::Status RefuseUnusedKeys(const Value& request, const jinja::Template& chat_template) {
  for (const auto& [key, advice] : kRefusedKeys) {
    const Value* value = Member(request, key);
    if (!value || !value->truthy() || chat_template.HasVariable(key)) continue;
    return About(key, errors::Unsupported("this model's template has no use for it: ", advice));
  }
  if (const Value* count = Member(request, "n"); count && !Equal(*count, Value::Int(1))) {
    return About("n", errors::Unsupported("a request gets one reply: start one for each"));
  }
  for (const Value& modality : jinja::ListIn(request, "modalities")) {
    if (Equal(modality, Value::String("text"))) continue;
    return About("modalities", errors::Unsupported("replies are text"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<RequestSettings> ReadSettings(const Value& request,
                                             const jinja::Template& chat_template) {
  GLYD_RETURN_IF_ERROR(RefuseUnusedKeys(request, chat_template));
  RequestSettings settings;
  for (const auto& [key, option, read] : kSettingKeys) {
    const Value* given = Member(request, key);
    if (given == nullptr) continue;
    Read value = read(*given);
    if (!value.ok()) return About(key, value.status());
    settings.options.push_back({key, option, *std::move(value)});
  }
  if (const Value* biases = Member(request, "logit_bias")) {
    GLYD_RETURN_IF_ERROR(About("logit_bias", ReadBias(*biases, settings)));
  }
  if (const Value* parallel = Member(request, "parallel_tool_calls")) {
    if (!parallel->is(Kind::kBool)) return About("parallel_tool_calls", Expected("true or false"));
    settings.parallel_calls = parallel->truthy();
  } else if (Member(request, "tool_choice")) {
    settings.parallel_calls = true;  // OpenAI's default, which is not that of Glyd's option
  }
  return settings;
}

}  // namespace glyd
