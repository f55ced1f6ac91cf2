// Which tokens add to a reply's text. Its reader and its guide must agree on that.
#pragma once

#include <cstdint>

#include "core/text/replies/form.h"
#include "core/text/tokenizer/tokenizer.h"

namespace glyd {

struct Spelling {
  bool Shows(int32_t token) const {
    return !skip_special || !tokenizer->IsSpecial(token) ||
           form.IsMarker(tokenizer->TokenBytes(token));
  }

  const Tokenizer* tokenizer = nullptr;
  ReplyForm form = {};  // its markers are spelt even where they are special tokens
  bool skip_special = true;
};

}  // namespace glyd
