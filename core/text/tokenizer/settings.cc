#include "core/text/tokenizer/settings.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/numbers.h"
#include "core/text/tokenizer/components.h"
#include "core/text/tokenizer/json_fields.h"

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

// Empty unless the member is a string.
std::string_view TextMember(const Json* object, const char* key) {
  if (object == nullptr) return "";
  const std::string* text = Member(*object, key).get_ptr<const std::string*>();
  return text != nullptr ? *text : std::string_view();
}

absl::StatusOr<std::optional<bool>> StatedBool(const Json& config, const char* key) {
  if (Member(config, key).is_null()) return std::nullopt;
  return BoolMember(config, key, false);
}

bool HasStep(const Pipeline& pipeline, Kind kind) {
  return std::any_of(pipeline.pre_tokenizer.begin(), pipeline.pre_tokenizer.end(),
                     [&](const PreTokenizerStep& step) { return step.kind == kind; });
}

// Whether a space is put before the text, and again after each added token.
bool PrefixesEveryPart(const Pipeline& pipeline) {
  return HasStep(pipeline, Kind::kPrefix) ||
         std::any_of(pipeline.normalizer.begin(), pipeline.normalizer.end(),
                     [](const auto& step) { return step.kind == NormalizerStep::Kind::kPrepend; });
}

// The class that AutoTokenizer picks. Empty for one that takes tokenizer.json as it is.
std::string_view ClassOf(const Json& config, const Json* model_config, const Pipeline& pipeline) {
  const std::string_view family = TextMember(model_config, "model_type");
  std::string_view name = TextMember(&config, "tokenizer_class");
  if (name.empty()) name = TextMember(model_config, "tokenizer_class");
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
  GLYD_ASSIGN_OR_RETURN(const JsonDocument json, ParseJson(stages));
  GLYD_ASSIGN_OR_RETURN(Pipeline built, ReadPipeline(*json));
  pipeline.normalizer = std::move(built.normalizer);
  pipeline.pre_tokenizer = std::move(built.pre_tokenizer);
  pipeline.decoder = std::move(built.decoder);
  return absl::OkStatus();
}

// transformers rebuilds these classes' stages whatever the settings say, and can lose a step that
// the model was trained with. So the file stands unless a setting asks for something else.
absl::Status ApplyPrefixSettings(const Json& config, std::string_view name, Pipeline& pipeline) {
  if (name.empty()) return absl::OkStatus();
  GLYD_ASSIGN_OR_RETURN(const std::optional<bool> prefix, StatedBool(config, "add_prefix_space"));
  if (name == "LlamaTokenizer") {
    GLYD_ASSIGN_OR_RETURN(const std::optional<bool> legacy, StatedBool(config, "legacy"));
    if (!prefix && (!legacy || (*legacy && PrefixesEveryPart(pipeline)))) return absl::OkStatus();
    return ReplaceStages(LlamaStages(prefix.value_or(true), legacy.value_or(false)), pipeline);
  }
  const bool in_file = PrefixesEveryPart(pipeline) || HasStep(pipeline, Kind::kPrefixFirstWord);
  if (!prefix || *prefix == in_file) return absl::OkStatus();
  if (name == "GPT2Tokenizer") return ReplaceStages(Gpt2Stages(*prefix), pipeline);
  if (name == "Qwen2Tokenizer") return ReplaceStages(Qwen2Stages(*prefix), pipeline);
  return errors::Unsupported(
      "\"add_prefix_space\" contradicts tokenizer.json, which is not supported for ",
      std::string(name), "; remove it to follow that file");
}

// transformers heeds the setting only for Mistral's large vocabularies from before its version 5.
bool MayHaveWrongMistralPattern(const Json* model_config, int32_t vocabulary) {
  constexpr int32_t kLargestSmallVocabulary = 100000;
  constexpr int kFixedInVersion = 5;
  constexpr std::string_view kFamilies[] = {"",        "mistral",   "mistral3",
                                            "voxtral", "ministral", "pixtral"};
  if (model_config == nullptr || vocabulary <= kLargestSmallVocabulary) return false;
  const std::string_view version = TextMember(model_config, "transformers_version");
  int major = 0;
  if (absl::SimpleAtoi(std::string(version.substr(0, version.find('.'))), &major) &&
      major >= kFixedInVersion && !version.starts_with("5.0.0rc") &&
      !version.starts_with("5.0.0.dev")) {
    return false;
  }
  return std::count(std::begin(kFamilies), std::end(kFamilies),
                    TextMember(model_config, "model_type")) != 0;
}

absl::Status FixMistralPattern(const Json& tokenizer, Pipeline& pipeline) {
  const Json& steps = Member(Member(tokenizer, "pre_tokenizer"), "pretokenizers");
  if (!steps.is_array() || steps.empty() || TextMember(&steps[0], "type") != "Split" ||
      pipeline.pre_tokenizer.empty()) {
    return errors::Unsupported(
        "\"fix_mistral_regex\" is supported only where the pre_tokenizer starts with a Split");
  }
  GLYD_ASSIGN_OR_RETURN(Regex pattern, Regex::Compile(kMistralWords));
  pipeline.pre_tokenizer[0] = {Kind::kSplit, "", std::move(pattern)};
  return absl::OkStatus();
}

absl::Status RefuseOtherSettings(const Json& config) {
  GLYD_ASSIGN_OR_RETURN(const bool split, BoolMember(config, "split_special_tokens", false));
  if (split) {
    return errors::Unsupported(
        "\"split_special_tokens\" is not supported, since it would turn a chat template's control "
        "tokens into text; set it to false");
  }
  if (!Member(config, "fast_tokenizer_files").empty()) {
    return errors::Unsupported(
        "\"fast_tokenizer_files\" is not supported; remove it, and name the right one of those "
        "files tokenizer.json");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ApplySettings(const Json& tokenizer, const Json& config, const Json* model_config,
                           TokenizerDescription& description) {
  Pipeline& pipeline = description.pipeline;
  GLYD_RETURN_IF_ERROR(RefuseOtherSettings(config));
  GLYD_RETURN_IF_ERROR(
      ApplyPrefixSettings(config, ClassOf(config, model_config, pipeline), pipeline));
  GLYD_ASSIGN_OR_RETURN(const bool fix, BoolMember(config, "fix_mistral_regex", false));
  if (!fix || !MayHaveWrongMistralPattern(model_config, description.size)) return absl::OkStatus();
  return FixMistralPattern(tokenizer, pipeline);
}

}  // namespace glyd
