#include "core/text/tokenizer/components.h"

#include <algorithm>
#include <initializer_list>

#include "core/text/tokenizer/json_fields.h"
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
absl::StatusOr<int> ChoiceMember(const Json& object, const char* key, const char* if_absent,
                                 std::initializer_list<std::string_view> names) {
  std::string name = if_absent;
  if (!Member(object, key).is_null()) {
    GLYD_ASSIGN_OR_RETURN(name, StringMember(object, key));
  }
  const auto* found = std::find(names.begin(), names.end(), name);
  if (found == names.end())
    return WithContext(NotSupported(), absl::StrCat(key, " \"", name, "\""));
  return static_cast<int>(found - names.begin());
}

absl::StatusOr<std::string> CharacterMember(const Json& object, const char* key) {
  GLYD_ASSIGN_OR_RETURN(std::string text, StringMember(object, key));
  if (text.empty() || FirstCharacter(text).size != text.size()) {
    return Malformed(key, "one character");
  }
  return text;
}

absl::StatusOr<Regex> PatternMember(const Json& component) {
  const Json& pattern = Member(component, "pattern");
  const bool literal = pattern.contains("String");
  GLYD_ASSIGN_OR_RETURN(const std::string text,
                        StringMember(pattern, literal ? "String" : "Regex"));
  absl::StatusOr<Regex> regex = literal ? Regex::Literal(text) : Regex::Compile(text);
  if (!regex.ok()) return WithContext(regex.status(), "pattern");
  return regex;
}

enum class PrependScheme { kAlways, kFirst, kNever };

absl::StatusOr<PrependScheme> PrependSchemeOf(const Json& metaspace) {
  GLYD_ASSIGN_OR_RETURN(const bool prefix, BoolMember(metaspace, "add_prefix_space", true));
  GLYD_ASSIGN_OR_RETURN(const int scheme, ChoiceMember(metaspace, "prepend_scheme", "always",
                                                       {"always", "first", "never"}));
  return prefix ? static_cast<PrependScheme>(scheme) : PrependScheme::kNever;
}

class PipelineReader {
 public:
  absl::StatusOr<Pipeline> Read(const Json& tokenizer) && {
    constexpr Stage kStages[] = {
        {"normalizer", "normalizers", &PipelineReader::AddNormalizer},
        {"pre_tokenizer", "pretokenizers", &PipelineReader::AddPreTokenizer},
        {"post_processor", "processors", &PipelineReader::AddPostProcessor},
        {"decoder", "decoders", &PipelineReader::AddDecoder},
    };
    for (const Stage& stage : kStages) {
      const Json& component = Member(tokenizer, stage.key);
      steps_ = 0;
      if (!component.is_null()) GLYD_RETURN_IF_ERROR(Add(stage, component));
    }
    if (Member(tokenizer, "decoder").is_null()) {
      pipeline_.decoder.push_back({.kind = DecoderStep::Kind::kSeparate});
    }
    return std::move(pipeline_);
  }

 private:
  struct Stage {
    const char* key;
    const char* sequence_key;
    absl::Status (PipelineReader::*add)(const std::string& type, const Json& component);
  };

  absl::Status Add(const Stage& stage, const Json& component) {
    absl::StatusOr<std::string> type = StringMember(component, "type");
    if (!type.ok()) return WithContext(type.status(), stage.key);
    const std::string name = absl::StrCat(stage.key, " \"", *type, "\"");
    GLYD_RETURN_IF_ERROR(WithContext(CheckLimit("components", ++steps_, kMaxSteps), name));
    if (*type != "Sequence") return WithContext((this->*stage.add)(*type, component), name);
    const Json& parts = Member(component, stage.sequence_key);
    if (!parts.is_array()) return WithContext(Malformed(stage.sequence_key, "a list"), name);
    for (const Json& part : parts) GLYD_RETURN_IF_ERROR(Add(stage, part));
    return absl::OkStatus();
  }

  absl::Status AddNormalizer(const std::string& type, const Json& component) {
    // In the order of NormalizerStep::Kind.
    constexpr std::string_view kTypes[] = {"NFC",       "NFD",   "NFKC",    "NFKD",
                                           "Lowercase", "Strip", "Prepend", "Replace"};
    const auto* found = std::find(std::begin(kTypes), std::end(kTypes), type);
    if (found == std::end(kTypes)) return NotSupported();
    NormalizerStep step{.kind = static_cast<NormalizerStep::Kind>(found - kTypes)};
    if (type == "Strip") {
      GLYD_ASSIGN_OR_RETURN(step.left, BoolMember(component, "strip_left", true));
      GLYD_ASSIGN_OR_RETURN(step.right, BoolMember(component, "strip_right", true));
    } else if (type == "Prepend") {
      GLYD_ASSIGN_OR_RETURN(step.content, StringMember(component, "prepend"));
    } else if (type == "Replace") {
      GLYD_ASSIGN_OR_RETURN(step.pattern, PatternMember(component));
      GLYD_ASSIGN_OR_RETURN(step.content, StringMember(component, "content"));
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

  absl::Status AddByteLevel(const Json& component) {
    GLYD_ASSIGN_OR_RETURN(const bool prefix, BoolMember(component, "add_prefix_space", true));
    GLYD_ASSIGN_OR_RETURN(const bool split, BoolMember(component, "use_regex", true));
    if (prefix) pipeline_.pre_tokenizer.push_back({PreTokenizerStep::Kind::kPrefix, " "});
    if (split) GLYD_RETURN_IF_ERROR(AddSplit(Regex::Compile(kGpt2Words), Behavior::kIsolated));
    pipeline_.pre_tokenizer.push_back({PreTokenizerStep::Kind::kByteLevel});
    return absl::OkStatus();
  }

  absl::Status AddMetaspace(const Json& component) {
    using Kind = PreTokenizerStep::Kind;
    GLYD_ASSIGN_OR_RETURN(const std::string marker, CharacterMember(component, "replacement"));
    GLYD_ASSIGN_OR_RETURN(const PrependScheme scheme, PrependSchemeOf(component));
    GLYD_ASSIGN_OR_RETURN(const bool split, BoolMember(component, "split", true));
    pipeline_.pre_tokenizer.push_back({Kind::kReplaceSpaces, marker});
    if (scheme != PrependScheme::kNever) {
      const Kind kind = scheme == PrependScheme::kFirst ? Kind::kPrefixFirstWord : Kind::kPrefix;
      pipeline_.pre_tokenizer.push_back({kind, marker});
    }
    return split ? AddSplit(Regex::Literal(marker), Behavior::kMergedWithNext) : absl::OkStatus();
  }

  absl::Status AddPreTokenizer(const std::string& type, const Json& component) {
    if (type == "ByteLevel") return AddByteLevel(component);
    if (type == "Metaspace") return AddMetaspace(component);
    if (type == "Split" || type == "Punctuation") {
      GLYD_ASSIGN_OR_RETURN(const int behavior,
                            ChoiceMember(component, "behavior", "Isolated",
                                         {"Removed", "Isolated", "MergedWithPrevious",
                                          "MergedWithNext", "Contiguous"}));
      GLYD_ASSIGN_OR_RETURN(const bool invert, BoolMember(component, "invert", false));
      return AddSplit(type == "Split" ? PatternMember(component) : Regex::Compile(kPunctuation),
                      static_cast<Behavior>(behavior), invert);
    }
    if (type == "Digits") {
      GLYD_ASSIGN_OR_RETURN(const bool each, BoolMember(component, "individual_digits", false));
      return AddSplit(Regex::Compile(R"(\p{N})"),
                      each ? Behavior::kIsolated : Behavior::kContiguous);
    }
    if (type == "Whitespace") {
      return AddSplit(Regex::Compile(kWordsAndSymbols), Behavior::kRemoved, /*invert=*/true);
    }
    if (type == "WhitespaceSplit") return AddSplit(Regex::Compile(R"(\s)"), Behavior::kRemoved);
    if (type == "CharDelimiterSplit") {
      GLYD_ASSIGN_OR_RETURN(const std::string delimiter, CharacterMember(component, "delimiter"));
      return AddSplit(Regex::Literal(delimiter), Behavior::kRemoved);
    }
    return NotSupported();
  }

  absl::Status Surround(const std::vector<int32_t>& begin, const std::vector<int32_t>& end) {
    pipeline_.begin_ids.insert(pipeline_.begin_ids.begin(), begin.begin(), begin.end());
    pipeline_.end_ids.insert(pipeline_.end_ids.end(), end.begin(), end.end());
    return absl::OkStatus();
  }

  absl::Status AddTemplate(const Json& component) {
    GLYD_ASSIGN_OR_RETURN(const Json* pieces, ListMember(component, "single"));
    GLYD_RETURN_IF_ERROR(CheckLimit("pieces", pieces->size(), kMaxSteps));
    std::vector<int32_t> around[2];
    int texts = 0;
    for (const Json& piece : *pieces) {
      if (piece.contains("Sequence")) {
        ++texts;
        continue;
      }
      GLYD_ASSIGN_OR_RETURN(const std::string name,
                            StringMember(Member(piece, "SpecialToken"), "id"));
      const Json& ids = Member(Member(Member(component, "special_tokens"), name), "ids");
      if (!ids.is_array()) return Malformed(name, "among the \"special_tokens\"");
      GLYD_RETURN_IF_ERROR(CheckLimit("ids", ids.size(), kMaxSteps));
      for (const Json& id : ids) {
        GLYD_ASSIGN_OR_RETURN(around[texts > 0].emplace_back(), WholeNumber(id, name));
      }
    }
    if (texts != 1) return Malformed("single", "a list with one \"Sequence\"");
    return Surround(around[0], around[1]);
  }

  absl::Status AddPostProcessor(const std::string& type, const Json& component) {
    if (type == "ByteLevel") return absl::OkStatus();  // it changes offsets alone
    if (type == "TemplateProcessing") return AddTemplate(component);
    if (type != "RobertaProcessing" && type != "BertProcessing") return NotSupported();
    const auto id = [&](const char* key) -> absl::StatusOr<int32_t> {
      const Json& pair = Member(component, key);
      if (!pair.is_array() || pair.size() != 2) return Malformed(key, "a token and its id");
      return WholeNumber(pair[1], key);
    };
    GLYD_ASSIGN_OR_RETURN(const int32_t begin, id("cls"));
    GLYD_ASSIGN_OR_RETURN(const int32_t end, id("sep"));
    return Surround({begin}, {end});
  }

  absl::Status AddDecoder(const std::string& type, const Json& component) {
    using Kind = DecoderStep::Kind;
    DecoderStep step{.kind = Kind::kReplace, .fused = fused_};
    if (type == "Fuse") {
      fused_ = true;
      return absl::OkStatus();
    }
    if (type == "Replace") {
      const Json& pattern = Member(component, "pattern");
      if (pattern.contains("Regex")) return WithContext(NotSupported(), "a Regex pattern");
      GLYD_ASSIGN_OR_RETURN(step.pattern, StringMember(pattern, "String"));
      GLYD_ASSIGN_OR_RETURN(step.content, StringMember(component, "content"));
      if (step.pattern.empty()) return WithContext(NotSupported(), "an empty pattern");
      GLYD_RETURN_IF_ERROR(CheckLimit("bytes", step.pattern.size(), kMaxAddedTokenBytes));
      growth_ *= std::max<size_t>(
          1, (step.content.size() + step.pattern.size() - 1) / step.pattern.size());
      GLYD_RETURN_IF_ERROR(CheckLimit("times as much text", growth_, kMaxGrowth));
    } else if (type == "Metaspace") {
      GLYD_ASSIGN_OR_RETURN(step.pattern, CharacterMember(component, "replacement"));
      GLYD_ASSIGN_OR_RETURN(const PrependScheme scheme, PrependSchemeOf(component));
      // Once fused, the whole text is the first token.
      const bool prefixed = scheme != PrependScheme::kNever;
      if (!prefixed || !fused_) step.content += ' ';
      if (prefixed && !fused_) step.kind = Kind::kMetaspace;
    } else if (type == "Strip") {
      step.kind = Kind::kStrip;
      GLYD_ASSIGN_OR_RETURN(step.pattern, CharacterMember(component, "content"));
      GLYD_ASSIGN_OR_RETURN(step.leading, WholeNumber(Member(component, "start"), "start"));
      GLYD_ASSIGN_OR_RETURN(step.trailing, WholeNumber(Member(component, "stop"), "stop"));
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

absl::StatusOr<Pipeline> ReadPipeline(const Json& tokenizer) {
  return PipelineReader().Read(tokenizer);
}

}  // namespace glyd
