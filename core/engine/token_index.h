// A model's tokens, sorted by what a guide needs to know of them.
#pragma once

#include <cstdint>
#include <vector>

#include "core/engine/spelling.h"
#include "core/text/schema/constraint.h"

namespace glyd {

struct TokenIndex {
  // `size` counts the model's padding rows too.
  TokenIndex(const Tokenizer& tokenizer, const ReplyForm& form, int size);

  schema::Vocabulary vocabulary;
  std::vector<int32_t> blanks;  // a character or two of white space
  // Those that might end the marker that closes thinking, and go on past it.
  std::vector<int32_t> overruns;
  // [n]: the token that spells most of that marker after its first n bytes, or -1.
  std::vector<int32_t> closing;
};

}  // namespace glyd
