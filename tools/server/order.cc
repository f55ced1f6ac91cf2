#include "tools/server/order.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "core/files/json_field.h"
#include "core/files/json_writer.h"
#include "tools/server/field.h"

namespace glyd::server {
namespace {

// ---- Which fields there are ----

constexpr std::string_view kServerFields[] = {"model", "stream",   "stream_options", "n",
                                              "seed",  "logprobs", "ignore_eos"};

// Each sets the option of its name.
constexpr std::string_view kWholeOptions[] = {"max_tokens", "top_k"};
constexpr std::string_view kRealOptions[] = {
    "temperature", "top_p", "min_p", "repetition_penalty", "presence_penalty", "frequency_penalty"};

// In a chat, glyd_chat reads these and the options.
constexpr std::string_view kChatFields[] = {"messages",
                                            "tools",
                                            "tool_choice",
                                            "parallel_tool_calls",
                                            "response_format",
                                            "top_logprobs",
                                            "max_completion_tokens",
                                            "max_thinking_tokens",
                                            "reasoning_effort",
                                            "enable_thinking",
                                            "chat_template_kwargs",
                                            "continue_final_message",
                                            "add_generation_prompt"};

// None of them can change a reply.
constexpr std::string_view kIgnoredFields[] = {"user",
                                               "safety_identifier",
                                               "metadata",
                                               "store",
                                               "prediction",
                                               "prompt_cache_key",
                                               "prompt_cache_retention",
                                               "prompt_cache_options",
                                               "service_tier"};

// Fields that are not supported, with the values that ask for nothing.
constexpr std::pair<std::string_view, std::string_view> kNeutralValues[] = {
    {"echo", "false"},
    {"best_of", "1"},
    {"suffix", R"("")"},
    {"functions", "[]"},
    {"function_call", R"("none")"},
    {"function_call", R"("auto")"},
    {"modalities", R"(["text"])"},
    {"verbosity", R"("medium")"}};

constexpr std::string_view kRoles[] = {"system", "developer", "user", "assistant", "tool"};

bool IsIn(const auto& names, std::string_view name) { return std::ranges::count(names, name) > 0; }

bool IsSetting(std::string_view name) {
  return IsIn(kWholeOptions, name) || IsIn(kRealOptions, name) || name == "stop" ||
         name == "logit_bias";
}

bool IsForLibrary(std::string_view name) { return IsSetting(name) || IsIn(kChatFields, name); }

// Any other key would become a variable of the chat template, or be silently without effect.
void RefuseOtherFields(Endpoint endpoint, const Json& request) {
  for (const auto& [name, value] : request.get_ref<const Json::object_t&>()) {
    const bool is_read =
        IsIn(kServerFields, name) ||
        (endpoint == Endpoint::kChat ? IsForLibrary(name) : IsSetting(name) || name == "prompt");
    if (is_read || value.is_null() || IsIn(kIgnoredFields, name)) continue;
    const std::string text = value.dump();
    const std::pair<std::string_view, std::string_view> given = {name, text};
    if (std::ranges::count(kNeutralValues, given) == 0) throw NotSupported(Printable(name));
  }
}

// ---- Chats ----

void CheckMessage(const Field& message) {
  // A role is part of the template's own text, so an invented one could spell a special token.
  const Field role = message["role"];
  role.Require(IsIn(kRoles, role.String()), "system, developer, user, assistant or tool");
  const Field content = message["content"];
  content.Require(!content || content.json.is_string() || content.json.is_array(),
                  "a string or a list of parts");
  if (const Field audio = message["audio"]) throw NotSupported(audio.name);
}

void ReadTool(const Field& tool, Order& order) {
  tool["type"].Require(tool["type"].json == "function", "\"function\"");
  const Field function = tool["function"], parameters = function["parameters"];
  function["name"].Require(!function["name"].String().empty(), "a name");
  if (function["strict"].Bool() && parameters) {
    order.strict_schemas[parameters.name] = parameters.json.dump();
  }
}

// Text could stand in for the template's special tokens, and a field's name would replace a field
// that has been checked.
void CheckTemplateArguments(const Field& arguments) {
  arguments.Require(arguments.json.is_object(), "an object");
  for (const auto& [name, value] : arguments.json.get_ref<const Json::object_t&>()) {
    const Field argument = {value, arguments.name + "." + Printable(name)};
    argument.Require(
        name == "enable_thinking" || !(IsForLibrary(name) || IsIn(kServerFields, name)),
        "given as a field of the request itself");
    argument.Require(value.is_boolean() || value.is_number(), "true, false or a number");
  }
}

void ReadChat(const Field& request, Order& order) {
  request["messages"].Require(request["messages"].json.is_array(), "a list");
  request["messages"].ForEachItem(CheckMessage);
  request["tools"].ForEachItem([&](const Field& tool) { ReadTool(tool, order); });
  if (const Field arguments = request["chat_template_kwargs"]) CheckTemplateArguments(arguments);
  request["enable_thinking"].Bool();
  if (const Field field = request["continue_final_message"]; field.json != "reasoning_content") {
    field.Bool();
  }
  order.presentation.log_probabilities = request["logprobs"].Bool();
  if (const Field count = request["top_logprobs"]) {
    count.Require(order.presentation.log_probabilities || count.Integer() == 0,
                  "0 unless \"logprobs\" is true");
  }

  const bool thinks = request["reasoning_effort"].json != "none";
  JsonObject chat;
  for (const auto& [name, value] : request.json.get_ref<const Json::object_t&>()) {
    const bool is_replaced = !thinks && (name == "reasoning_effort" || name == "enable_thinking");
    if (IsForLibrary(name) && !value.is_null() && !is_replaced) chat.Add(name, value.dump());
  }
  if (!thinks) {
    chat.Bool("enable_thinking", false);
    order.settings["max_thinking_tokens"] = 0;  // for a template without that switch
  }
  order.prompts.emplace_back(Order::Chat{chat.str()});
}

// ---- Completions ----

Order::Prompt ReadPrompt(const Field& prompt) {
  if (prompt.json.is_string()) return prompt.String();
  prompt.Require(prompt.json.is_array() && !prompt.json.empty(),
                 "a string, a list of token ids, or a list of either");
  cli::Tokens tokens;
  prompt.ForEachItem([&](const Field& token) {
    tokens.push_back(static_cast<int32_t>(token.Integer(0, INT32_MAX)));
  });
  return tokens;
}

std::vector<std::string> ReadStops(const Field& stop) {
  std::vector<std::string> stops;
  const auto add = [&](const Field& item) {
    if (!item.String().empty()) stops.push_back(item.String());
  };
  stop.json.is_array() ? stop.ForEachItem(add) : add(stop);
  return stops;
}

std::map<int32_t, double> ReadBiases(const Field& field) {
  constexpr char kExpected[] = "an object of token ids and numbers";
  field.Require(field.json.is_object(), kExpected);
  std::map<int32_t, double> biases;
  for (const auto& [id, bias] : field.json.get_ref<const Json::object_t&>()) {
    int32_t token = 0;
    field.Require(absl::SimpleAtoi(id, &token) && bias.is_number(), kExpected);
    biases[token] = bias.get<double>();
  }
  return biases;
}

// glyd_complete takes options alone, where glyd_chat reads the fields itself.
void ReadCompletion(const Field& request, Order& order) {
  const Field prompt = request["prompt"];
  if (prompt.json.is_array() && !prompt.json.empty() && !prompt.json[0].is_number()) {
    prompt.Require(std::ssize(prompt.json) <= kMaxChoices,
                   absl::StrCat("at most ", kMaxChoices, " prompts"));
    prompt.ForEachItem([&](const Field& item) { order.prompts.push_back(ReadPrompt(item)); });
  } else {
    order.prompts.push_back(ReadPrompt(prompt));
  }

  order.settings["max_tokens"] = 16;  // OpenAI's default
  for (const std::string_view name : kWholeOptions) {
    if (const Field given = request[std::string(name)])
      order.settings[given.name] = given.Integer();
  }
  for (const std::string_view name : kRealOptions) {
    if (const Field given = request[std::string(name)]) order.settings[given.name] = given.Number();
  }
  if (const Field stop = request["stop"]) order.settings["stop"] = ReadStops(stop);
  if (const Field biases = request["logit_bias"]) order.biases = ReadBiases(biases);
  if (const Field count = request["logprobs"]; count && count.json != false) {
    order.settings["alternatives"] = count.Integer();
    order.presentation.log_probabilities = true;
  }
}

}  // namespace

Order ReadOrder(Endpoint endpoint, const std::string& body) {
  const JsonDocument json = ParseBody(body);
  RefuseOtherFields(endpoint, *json);

  const Field request = {*json, ""};
  Order order;
  order.presentation.endpoint = endpoint;
  order.presentation.stream = request["stream"].Bool();
  order.presentation.include_usage = request["stream_options"]["include_usage"].Bool();
  if (const Field model = request["model"]) order.model = model.String();
  if (const Field seed = request["seed"]) order.seed = seed.Integer();
  if (request["ignore_eos"].Bool()) order.settings["ignore_end"] = 1;
  endpoint == Endpoint::kChat ? ReadChat(request, order) : ReadCompletion(request, order);
  if (const Field n = request["n"]) order.n = n.Integer(1, kMaxChoices / std::ssize(order.prompts));
  return order;
}

}  // namespace glyd::server
