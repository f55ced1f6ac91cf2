// The settings in tokenizer_config.json with which transformers overrides tokenizer.json.
#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/numbers.h"
#include "core/text/tokenizer/description.h"

namespace glyd {
namespace {

using Kind = PreTokenizerStep::Kind;

constexpr char kQwen2Words[] =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}|)"
    R"( ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+)";  // escaped for JSON

constexpr char kMistralWords[] =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+|)"
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|)"
    R"(\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

// Empty unless there is a config.json with such a string.
std::string_view TextIn(const JsonField* model_config, const char* key) {
  return model_config != nullptr ? (*model_config)[key].text() : "";
}

std::optional<bool> StatedBool(const JsonField& field) {
  return field.has_value() ? std::optional(field.Bool(false)) : std::nullopt;
}

bool HasStep(const Pipeline& pipeline, Kind kind) {
  return std::ranges::count(pipeline.pre_tokenizer, kind, &PreTokenizerStep::kind) > 0;
}

// Whether a space is put before the text, and again after each added token.
bool PrefixesEveryPart(const Pipeline& pipeline) {
  return HasStep(pipeline, Kind::kPrefix) ||
         std::ranges::count(pipeline.normalizer, NormalizerStep::Kind::kPrepend,
                            &NormalizerStep::kind) > 0;
}

// The class that AutoTokenizer picks. Empty for one that takes tokenizer.json as it is.
std::string_view ClassOf(const JsonField& config, const JsonField* model_config,
                         const Pipeline& pipeline) {
  const std::string_view family = TextIn(model_config, "model_type");
  std::string_view name = config["tokenizer_class"].text();
  if (name.empty()) name = TextIn(model_config, "tokenizer_class");
  if (name.ends_with("Fast")) name.remove_suffix(4);
  if (family == "qwen2" || (family == "qwen3" && name.empty())) return "Qwen2Tokenizer";
  const bool as_it_is = family == "mistral" || family == "ministral" || family == "granite" ||
                        name == "PreTrainedTokenizer" || name == "TokenizersBackend" ||
                        name == "PythonBackend" || name == "BloomTokenizer" ||
                        (name == "LlamaTokenizer" && HasStep(pipeline, Kind::kByteLevel));
  return as_it_is ? "" : name;
}

// The stages that each class builds, as tokenizer.json would have them.

std::string LlamaStages(bool prefix, bool legacy) {
  const char* const scheme = legacy ? "always" : "first";
  return absl::StrCat(
      R"({"pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "split": false,
          "prepend_scheme": ")",
      prefix ? scheme : "never", R"("},
          "decoder": {"type": "Sequence", "decoders": [
            {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
            {"type": "ByteFallback"}, {"type": "Fuse"})",
      prefix ? R"(, {"type": "Strip", "content": " ", "start": 1, "stop": 0})" : "", "]}}");
}

std::string Gpt2Stages(bool prefix) {
  return absl::StrCat(R"({"decoder": {"type": "ByteLevel"},
                          "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": )",
                      prefix ? "true" : "false", "}}");
}

std::string Qwen2Stages(bool prefix) {
  return absl::StrCat(R"({"normalizer": {"type": "NFC"}, "decoder": {"type": "ByteLevel"},
                          "pre_tokenizer": {"type": "Sequence", "pretokenizers": [
                            {"type": "Split", "pattern": {"Regex": ")",
                      kQwen2Words, R"("}},
                            {"type": "ByteLevel", "use_regex": false, "add_prefix_space": )",
                      prefix ? "true" : "false", "}]}}");
}

// The post-processor stays the file's.
absl::Status ReplaceStages(const std::string& stages, Pipeline& pipeline) {
  GLYD_ASSIGN_OR_RETURN(const JsonField json, JsonField::Parse(stages, "its class"));
  Pipeline built = ReadPipeline(json);
  pipeline.normalizer = std::move(built.normalizer);
  pipeline.pre_tokenizer = std::move(built.pre_tokenizer);
  pipeline.decoder = std::move(built.decoder);
  return json.status();
}

// transformers rebuilds these classes' stages whatever the settings say, and can lose a step that
// the model was trained with. So the file stands unless a setting asks for something else.
absl::Status ApplyPrefixSettings(const JsonField& config, std::string_view name,
                                 Pipeline& pipeline) {
  if (name.empty()) return absl::OkStatus();
  const std::optional<bool> prefix = StatedBool(config["add_prefix_space"]);
  if (name == "LlamaTokenizer") {
    const std::optional<bool> legacy = StatedBool(config["legacy"]);
    if (!prefix && (!legacy || (*legacy && PrefixesEveryPart(pipeline)))) return absl::OkStatus();
    return ReplaceStages(LlamaStages(prefix.value_or(true), legacy.value_or(false)), pipeline);
  }
  const bool in_file = PrefixesEveryPart(pipeline) || HasStep(pipeline, Kind::kPrefixFirstWord);
  if (!prefix || *prefix == in_file) return absl::OkStatus();
  if (name == "GPT2Tokenizer") return ReplaceStages(Gpt2Stages(*prefix), pipeline);
  if (name == "Qwen2Tokenizer") return ReplaceStages(Qwen2Stages(*prefix), pipeline);
  return errors::Unsupported(
      "\"add_prefix_space\" contradicts tokenizer.json, which is not supported for ", name,
      "; remove it to follow that file");
}

// transformers heeds the setting only for Mistral's large vocabularies from before its version 5.
bool MayHaveWrongMistralPattern(const JsonField* model_config, int32_t vocabulary) {
  constexpr int32_t kLargestSmallVocabulary = 100000;
  constexpr int kFixedInVersion = 5;
  constexpr std::string_view kFamilies[] = {"",        "mistral",   "mistral3",
                                            "voxtral", "ministral", "pixtral"};
  if (model_config == nullptr || vocabulary <= kLargestSmallVocabulary) return false;
  const std::string_view version = TextIn(model_config, "transformers_version");
  int major = 0;
  if (absl::SimpleAtoi(std::string(version.substr(0, version.find('.'))), &major) &&
      major >= kFixedInVersion && !version.starts_with("5.0.0rc") &&
      !version.starts_with("5.0.0.dev")) {
    return false;
  }
  return std::ranges::count(kFamilies, TextIn(model_config, "model_type")) != 0;
}

absl::Status FixMistralPattern(const JsonField& tokenizer, Pipeline& pipeline) {
  const JsonField steps = tokenizer["pre_tokenizer"]["pretokenizers"];
  if (steps.Item(0)["type"].text() != "Split" || pipeline.pre_tokenizer.empty()) {
    return errors::Unsupported(
        "\"fix_mistral_regex\" is supported only where the pre_tokenizer starts with a Split");
  }
  GLYD_ASSIGN_OR_RETURN(Regex pattern, Regex::Compile(kMistralWords));
  pipeline.pre_tokenizer[0] = {Kind::kSplit, "", std::move(pattern)};
  return absl::OkStatus();
}

absl::Status RefuseOtherSettings(const JsonField& config) {
  if (config["split_special_tokens"].Bool(false)) {
    return errors::Unsupported(
        "\"split_special_tokens\" is not supported, since it would turn a chat template's control "
        "tokens into text; set it to false");
  }
  if (!config["fast_tokenizer_files"].empty()) {
    return errors::Unsupported(
        "\"fast_tokenizer_files\" is not supported; remove it, and name the right one of those "
        "files tokenizer.json");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ApplySettings(const JsonField& tokenizer, const JsonField& config,
                           const JsonField* model_config, TokenizerDescription& description) {
  Pipeline& pipeline = description.pipeline;
  GLYD_RETURN_IF_ERROR(RefuseOtherSettings(config));
  GLYD_RETURN_IF_ERROR(
      ApplyPrefixSettings(config, ClassOf(config, model_config, pipeline), pipeline));
  const bool fix = config["fix_mistral_regex"].Bool(false);
  if (!fix || !MayHaveWrongMistralPattern(model_config, description.size)) return absl::OkStatus();
  return FixMistralPattern(tokenizer, pipeline);
}

}  // namespace glyd
