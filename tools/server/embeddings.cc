#include "tools/server/embeddings.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "absl/strings/escaping.h"
#include "core/files/json_field.h"
#include "core/files/json_writer.h"
#include "tools/server/field.h"

namespace glyd::server {
namespace {

constexpr std::string_view kFields[] = {"model",   "input",       "encoding_format",
                                        "user",    "dimensions",  "truncate",
                                        "pooling", "prompt_name", "normalize"};

std::vector<std::string> ReadTexts(const Field& input) {
  if (input.json.is_string()) return {input.String()};
  input.Require(input.json.is_array() && !input.json.empty(), "a string or a list of strings");
  // Some clients send the ids of OpenAI's own tokenizer, whatever the model.
  if (input.json[0].is_number() || input.json[0].is_array()) {
    throw BadField(input.name, "must be text: token ids are not supported");
  }
  input.Require(input.json.size() <= kMaxInputs, absl::StrCat("at most ", kMaxInputs, " texts"));
  std::vector<std::string> texts;
  input.ForEachItem([&](const Field& text) { texts.push_back(text.String()); });
  return texts;
}

std::string InBase64(absl::Span<const float> vector) {
  static_assert(std::endian::native == std::endian::little);
  return absl::Base64Escape(
      {reinterpret_cast<const char*>(vector.data()), vector.size() * sizeof(float)});
}

}  // namespace

EmbeddingOrder ReadEmbeddingOrder(const std::string& body) {
  const JsonDocument json = ParseBody(body);
  for (const auto& [name, value] : json->get_ref<const Json::object_t&>()) {
    if (std::ranges::count(kFields, name) == 0 && !value.is_null()) {
      throw NotSupported(Printable(name));
    }
  }
  const Field request = {*json, ""};
  EmbeddingOrder order{.texts = ReadTexts(request["input"])};
  if (const Field model = request["model"]) order.model = model.String();
  if (const Field format = request["encoding_format"]) {
    order.base64 = format.json == "base64";
    format.Require(order.base64 || format.json == "float", R"("float" or "base64")");
  }
  if (const Field given = request["dimensions"]) {
    given.Require(given.Integer() > 0, "1 or more");
    order.settings[given.name] = given.Integer();
  }
  for (const char* name : {"pooling", "prompt_name"}) {
    if (const Field given = request[name]) order.settings[name] = given.String();
  }
  for (const char* name : {"truncate", "normalize"}) {
    if (const Field given = request[name]) order.settings[name] = int64_t{given.Bool()};
  }
  return order;
}

std::optional<cli::Embeddings> ComputeEmbeddings(glyd_model* model, const EmbeddingOrder& order,
                                                 const cli::Options& options,
                                                 absl::FunctionRef<bool()> go_on) {
  struct Watch {
    absl::FunctionRef<bool()> go_on;
    cli::Cancel cancel;
  } watch{go_on, cli::Make<cli::Cancel>(glyd_cancel_new)};
  const auto poll = [](void* context, int64_t, int64_t) {
    const Watch& own = *static_cast<Watch*>(context);
    if (!own.go_on()) glyd_cancel_trigger(own.cancel.get());
  };
  cli::Check(glyd_options_set_cancel(options.get(), watch.cancel.get()));
  cli::Check(glyd_options_on_progress(options.get(), poll, &watch));
  try {
    return cli::Embed(model, std::vector<std::string_view>(order.texts.begin(), order.texts.end()),
                      options);
  } catch (const cli::Failure& failure) {
    if (failure.code() == GLYD_ERROR_CANCELLED) return std::nullopt;
    throw;
  }
}

int64_t CountTokens(const cli::Embeddings& embeddings) {
  return static_cast<int64_t>(
      std::reduce(embeddings.token_counts.begin(), embeddings.token_counts.end()));
}

std::string WriteEmbeddings(const cli::Embeddings& embeddings, bool base64,
                            const std::string& model_name) {
  // It may be a hundred megabytes, so it is not copied from object to object.
  std::string json = R"({"object":"list","data":[)";
  for (size_t i = 0; i < embeddings.token_counts.size(); ++i) {
    JsonObject item;
    item.Text("object", "embedding").Int("index", static_cast<int64_t>(i));
    item.Add("embedding", base64 ? QuoteJson(InBase64(embeddings[i]))
                                 : "[" + cli::JoinFloats(embeddings[i]) + "]");
    absl::StrAppend(&json, i == 0 ? "" : ",", item.str());
  }
  const int64_t tokens = CountTokens(embeddings);
  absl::StrAppend(&json, R"(],"model":)", QuoteJson(model_name), R"(,"usage":)",
                  JsonObject().Int("prompt_tokens", tokens).Int("total_tokens", tokens).str(), "}");
  return json;
}

}  // namespace glyd::server
