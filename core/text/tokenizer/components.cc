// Reads tokenizer.json's normalizer, pre-tokenizer, post-processor and decoder.
#include <algorithm>
#include <initializer_list>

#include "core/text/tokenizer/description.h"
#include "core/text/tokenizer/limits.h"
#include "core/text/tokenizer/unicode.h"

namespace glyd {
namespace {

using Behavior = PreTokenizerStep::Behavior;

// The patterns that the tokenizers library builds in.
constexpr char kGpt2Words[] =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
constexpr char kPunctuation[] = R"([\p{P}$+<=>^`|~])";
constexpr char kWordsAndSymbols[] = R"([\w\u200c\u200d]+|[^\w\u200c\u200d\s]+)";

absl::Status NotSupported() { return errors::Unsupported("not supported"); }

// The place in `names` of a member's value.
absl::StatusOr<int> ReadChoice(const JsonField& object, const char* key, const char* if_absent,
                               std::initializer_list<std::string_view> names) {
  const std::string name = object[key].String(if_absent);
  const auto* found = std::find(names.begin(), names.end(), name);
  if (found != names.end()) return static_cast<int>(found - names.begin());
  return WithContext(NotSupported(), absl::StrCat(key, " \"", name, "\""));
}

std::string ReadCharacter(const JsonField& field) {
  std::string text = field.Required().String();
  if (!text.empty() && FirstCharacter(text).size == text.size()) return text;
  field.Fail(errors::kDamaged, "must be one character");
  return " ";
}

absl::StatusOr<Regex> ReadPattern(const JsonField& pattern) {
  absl::StatusOr<Regex> regex = pattern["String"].present()
                                    ? Regex::Literal(pattern["String"].Required().String())
                                    : Regex::Compile(pattern["Regex"].Required().String());
  if (!regex.ok()) return WithContext(regex.status(), "pattern");
  return regex;
}

enum class PrependScheme { kAlways, kFirst, kNever };

absl::StatusOr<PrependScheme> PrependSchemeOf(const JsonField& metaspace) {
  const bool prefix = metaspace["add_prefix_space"].Bool(true);
  GLYD_ASSIGN_OR_RETURN(const int scheme, ReadChoice(metaspace, "prepend_scheme", "always",
                                                     {"always", "first", "never"}));
  return prefix ? static_cast<PrependScheme>(scheme) : PrependScheme::kNever;
}

class PipelineReader {
 public:
  Pipeline Read(const JsonField& tokenizer) && {
    constexpr Stage kStages[] = {
        {"normalizer", "normalizers", &PipelineReader::AddNormalizer},
        {"pre_tokenizer", "pretokenizers", &PipelineReader::AddPreTokenizer},
        {"post_processor", "processors", &PipelineReader::AddPostProcessor},
        {"decoder", "decoders", &PipelineReader::AddDecoder},
    };
    for (const Stage& stage : kStages) {
      steps_ = 0;
      if (tokenizer[stage.key].has_value()) Add(stage, tokenizer[stage.key]);
    }
    if (!tokenizer["decoder"].has_value()) {
      pipeline_.decoder.push_back({.kind = DecoderStep::Kind::kSeparate});
    }
    return std::move(pipeline_);
  }

 private:
  struct Stage {
    const char* key;
    const char* sequence_key;
    absl::Status (PipelineReader::*add)(const std::string& type, const JsonField& component);
  };

  void Add(const Stage& stage, const JsonField& component) {
    const std::string type = component["type"].Required().String();
    const std::string name = absl::StrCat(stage.key, " \"", type, "\"");
    if (!component.Check(WithContext(CheckLimit("components", ++steps_, kMaxSteps), name))) return;
    if (type == "Sequence") {
      const JsonField parts = component[stage.sequence_key].Required();
      parts.ForEachItem([&](const JsonField& part) { Add(stage, part); });
    } else {
      component.Check(WithContext((this->*stage.add)(type, component), name));
    }
  }

  absl::Status AddNormalizer(const std::string& type, const JsonField& component) {
    // In the order of NormalizerStep::Kind.
    constexpr std::string_view kTypes[] = {"NFC",       "NFD",   "NFKC",    "NFKD",
                                           "Lowercase", "Strip", "Prepend", "Replace"};
    const auto* found = std::find(std::begin(kTypes), std::end(kTypes), type);
    if (found == std::end(kTypes)) return NotSupported();
    NormalizerStep step{.kind = static_cast<NormalizerStep::Kind>(found - kTypes)};
    if (type == "Strip") {
      step.left = component["strip_left"].Bool(true);
      step.right = component["strip_right"].Bool(true);
    } else if (type == "Prepend") {
      step.content = component["prepend"].Required().String();
    } else if (type == "Replace") {
      GLYD_ASSIGN_OR_RETURN(step.pattern, ReadPattern(component["pattern"]));
      step.content = component["content"].Required().String();
    }
    pipeline_.normalizer.push_back(std::move(step));
    return absl::OkStatus();
  }

  absl::Status AddSplit(absl::StatusOr<Regex> pattern, Behavior behavior, bool invert = false) {
    GLYD_RETURN_IF_ERROR(pattern.status());
    pipeline_.pre_tokenizer.push_back(
        {PreTokenizerStep::Kind::kSplit, "", *std::move(pattern), behavior, invert});
    return absl::OkStatus();
  }

  absl::Status AddByteLevel(const JsonField& component) {
    const bool prefix = component["add_prefix_space"].Bool(true);
    const bool split = component["use_regex"].Bool(true);
    if (prefix) pipeline_.pre_tokenizer.push_back({PreTokenizerStep::Kind::kPrefix, " "});
    if (split) GLYD_RETURN_IF_ERROR(AddSplit(Regex::Compile(kGpt2Words), Behavior::kIsolated));
    pipeline_.pre_tokenizer.push_back({PreTokenizerStep::Kind::kByteLevel});
    return absl::OkStatus();
  }

  absl::Status AddMetaspace(const JsonField& component) {
    using Kind = PreTokenizerStep::Kind;
    const std::string marker = ReadCharacter(component["replacement"]);
    GLYD_ASSIGN_OR_RETURN(const PrependScheme scheme, PrependSchemeOf(component));
    const bool split = component["split"].Bool(true);
    pipeline_.pre_tokenizer.push_back({Kind::kReplaceSpaces, marker});
    if (scheme != PrependScheme::kNever) {
      const Kind kind = scheme == PrependScheme::kFirst ? Kind::kPrefixFirstWord : Kind::kPrefix;
      pipeline_.pre_tokenizer.push_back({kind, marker});
    }
    return split ? AddSplit(Regex::Literal(marker), Behavior::kMergedWithNext) : absl::OkStatus();
  }

  absl::Status AddPreTokenizer(const std::string& type, const JsonField& component) {
    if (type == "ByteLevel") return AddByteLevel(component);
    if (type == "Metaspace") return AddMetaspace(component);
    if (type == "Split" || type == "Punctuation") {
      GLYD_ASSIGN_OR_RETURN(const int behavior,
                            ReadChoice(component, "behavior", "Isolated",
                                       {"Removed", "Isolated", "MergedWithPrevious",
                                        "MergedWithNext", "Contiguous"}));
      const bool invert = component["invert"].Bool(false);
      return AddSplit(
          type == "Split" ? ReadPattern(component["pattern"]) : Regex::Compile(kPunctuation),
          static_cast<Behavior>(behavior), invert);
    }
    if (type == "Digits") {
      const bool each = component["individual_digits"].Bool(false);
      return AddSplit(Regex::Compile(R"(\p{N})"),
                      each ? Behavior::kIsolated : Behavior::kContiguous);
    }
    if (type == "Whitespace") {
      return AddSplit(Regex::Compile(kWordsAndSymbols), Behavior::kRemoved, /*invert=*/true);
    }
    if (type == "WhitespaceSplit") return AddSplit(Regex::Compile(R"(\s)"), Behavior::kRemoved);
    if (type == "CharDelimiterSplit") {
      const std::string delimiter = ReadCharacter(component["delimiter"]);
      return AddSplit(Regex::Literal(delimiter), Behavior::kRemoved);
    }
    return NotSupported();
  }

  absl::Status Surround(const std::vector<int32_t>& begin, const std::vector<int32_t>& end) {
    pipeline_.begin_ids.insert(pipeline_.begin_ids.begin(), begin.begin(), begin.end());
    pipeline_.end_ids.insert(pipeline_.end_ids.end(), end.begin(), end.end());
    return absl::OkStatus();
  }

  absl::Status AddTemplate(const JsonField& component) {
    std::vector<int32_t> around[2];
    int texts = 0;
    for (const JsonField& piece : component["single"].Items(kMaxSteps)) {
      if (piece["Sequence"].present()) {
        ++texts;
        continue;
      }
      const JsonField token =
          component["special_tokens"][piece["SpecialToken"]["id"].Required().String()];
      for (const JsonField& id : token["ids"].Required().Items(kMaxSteps)) {
        around[texts > 0].push_back(id.Index());
      }
    }
    if (texts != 1) component["single"].Fail(errors::kDamaged, "must have one \"Sequence\"");
    return Surround(around[0], around[1]);
  }

  absl::Status AddPostProcessor(const std::string& type, const JsonField& component) {
    if (type == "ByteLevel") return absl::OkStatus();  // it changes offsets alone
    if (type == "TemplateProcessing") return AddTemplate(component);
    if (type != "RobertaProcessing" && type != "BertProcessing") return NotSupported();
    const auto id = [](const JsonField& pair) {
      if (pair.size() != 2) pair.Fail(errors::kDamaged, "must be a token and its id");
      return pair.Item(1).Index();
    };
    const int32_t begin = id(component["cls"]);
    return Surround({begin}, {id(component["sep"])});
  }

  absl::Status AddDecoder(const std::string& type, const JsonField& component) {
    using Kind = DecoderStep::Kind;
    DecoderStep step{.kind = Kind::kReplace, .fused = fused_};
    if (type == "Fuse") {
      fused_ = true;
      return absl::OkStatus();
    }
    if (type == "Replace") {
      const JsonField pattern = component["pattern"];
      if (pattern["Regex"].present()) return WithContext(NotSupported(), "a Regex pattern");
      step.pattern = pattern["String"].Required().String();
      step.content = component["content"].Required().String();
      if (step.pattern.empty()) return WithContext(NotSupported(), "an empty pattern");
      GLYD_RETURN_IF_ERROR(CheckLimit("bytes", step.pattern.size(), kMaxAddedTokenBytes));
      growth_ *= std::max<size_t>(
          1, (step.content.size() + step.pattern.size() - 1) / step.pattern.size());
      GLYD_RETURN_IF_ERROR(CheckLimit("times as much text", growth_, kMaxGrowth));
    } else if (type == "Metaspace") {
      step.pattern = ReadCharacter(component["replacement"]);
      GLYD_ASSIGN_OR_RETURN(const PrependScheme scheme, PrependSchemeOf(component));
      // Once fused, the whole text is the first token.
      const bool prefixed = scheme != PrependScheme::kNever;
      if (!prefixed || !fused_) step.content += ' ';
      if (prefixed && !fused_) step.kind = Kind::kMetaspace;
    } else if (type == "Strip") {
      step.kind = Kind::kStrip;
      step.pattern = ReadCharacter(component["content"]);
      step.leading = component["start"].Index();
      step.trailing = component["stop"].Index();
      GLYD_RETURN_IF_ERROR(CheckLimit("characters", step.trailing, kMaxAddedTokenBytes));
    } else if (type == "ByteLevel" || type == "ByteFallback") {
      if (fused_ || std::exchange(reads_bytes_, true)) {
        return WithContext(NotSupported(), "after Fuse, ByteLevel or ByteFallback");
      }
      fused_ = type == "ByteLevel";
      step.kind = fused_ ? Kind::kByteLevel : Kind::kByteFallback;
    } else {
      return NotSupported();
    }
    pipeline_.decoder.push_back(std::move(step));
    return absl::OkStatus();
  }

  Pipeline pipeline_;
  size_t steps_ = 0;  // in the stage being read

  // What the decoder's steps so far have done.
  bool fused_ = false;
  bool reads_bytes_ = false;
  size_t growth_ = 1;
};

}  // namespace

Pipeline ReadPipeline(const JsonField& tokenizer) { return PipelineReader().Read(tokenizer); }

}  // namespace glyd
