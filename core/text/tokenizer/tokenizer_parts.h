// The inside of a Tokenizer.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/text/tokenizer/description.h"
#include "core/text/tokenizer/tokenizer.h"

namespace glyd {

struct Tokenizer::Parts : TokenizerDescription {
  struct Token {
    bool exists = false;
    const AddedToken* added = nullptr;
    std::string spelling;  // what the decoder is given
    std::string bytes;     // and what it makes of it
  };

  static absl::StatusOr<std::unique_ptr<Tokenizer>> Build(const TokenizerFiles& files);

  // Null where `id` names none.
  const Token* token(int32_t id) const {
    return id >= 0 && id < size && tokens[id].exists ? &tokens[id] : nullptr;
  }

  absl::Status IndexTokens();

  // Appends the ids of `input`.
  absl::Status Encode(TracedView input, bool parse_special, AddedTokenFinder::Filter counts,
                      std::vector<int32_t>& ids) const;

  std::vector<Token> tokens;  // by id
  AddedTokenFinder in_raw_text;
  AddedTokenFinder in_normalized_text;
};

}  // namespace glyd
