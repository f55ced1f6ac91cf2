// A model's tokens, sorted by what constrained decoding needs to know of them.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "core/text/schema/constraint.h"
#include "core/text/spelling.h"

namespace glyd {

struct TokenIndex {
  struct Token {
    std::string_view bytes;
    int32_t id;
  };

  // `size` counts the model's padding rows too.
  TokenIndex(const Tokenizer& tokenizer, const ReplyForm& form, int size);

  schema::Vocabulary vocabulary;
  std::vector<Token> by_bytes;  // all that add text
  // Those that hold the whole of a marker after which the text may be constrained.
  std::vector<Token> with_marker;
  bool overruns_marker = false;  // one of them is more than the marker
  // Those that might end a call's arguments, and go on past them.
  std::vector<Token> past_arguments;
  // [n]: the token that spells most of thinking's closing marker after its first n bytes, or -1.
  std::vector<int32_t> closing;
};

}  // namespace glyd
