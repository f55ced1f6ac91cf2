// What a tokenizer's JSON files say.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/files/json_field.h"
#include "core/text/tokenizer/added_tokens.h"
#include "core/text/tokenizer/bpe.h"
#include "core/text/tokenizer/decoder.h"
#include "core/text/tokenizer/normalizer.h"
#include "core/text/tokenizer/pre_tokenizer.h"

namespace glyd {

// The stages that tokenizer.json builds out of components.
struct Pipeline {
  Normalizer normalizer;
  PreTokenizer pre_tokenizer;
  std::vector<int32_t> begin_ids;  // what the post-processor puts around a text
  std::vector<int32_t> end_ids;
  Decoder decoder;
};

struct TokenizerDescription {
  Pipeline pipeline;
  Bpe model;
  std::vector<AddedToken> added_tokens;
  Vocabulary added_places;  // each one's index in `added_tokens`, by content
  int32_t size = 0;
  std::optional<int32_t> end_of_text;
};

struct JsonText {
  std::string name;  // for errors
  std::string text;
};

struct TokenizerFiles {
  JsonText tokenizer;
  JsonText config = {"tokenizer_config.json", "{}"};
  JsonText special_tokens = {"special_tokens_map.json", "{}"};
  JsonText added_tokens = {"added_tokens.json", "{}"};
  JsonText model_config = {"config.json", ""};  // passed over unless it is sound
};

absl::StatusOr<TokenizerDescription> ReadDescription(const TokenizerFiles& files);

// Two of its steps, in components.cc and settings.cc.

// Failures go to the file's status. A component that Glyd does not have is kUnsupported, by name.
Pipeline ReadPipeline(const JsonField& tokenizer);

// Changes the description's pipeline as transformers' AutoTokenizer would for these settings, or
// refuses one by name, as kUnsupported. `model_config` is config.json, and may be null. A
// setting of the wrong type goes to the status of `config`.
absl::Status ApplySettings(const JsonField& tokenizer, const JsonField& config,
                           const JsonField* model_config, TokenizerDescription& description);

}  // namespace glyd
