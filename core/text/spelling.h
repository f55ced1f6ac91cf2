// Which tokens add to a reply's text. Its reader and its masker must agree on that.
#pragma once

#include <cstdint>

#include "core/text/replies/splitter.h"
#include "core/text/tokenizer/tokenizer.h"

namespace glyd {

struct Spelling {
  bool Shows(int32_t token) const {
    return !skip_special || !tokenizer->IsSpecial(token) ||
           form.IsMarker(tokenizer->TokenBytes(token));
  }

  Stretch StretchOf(int32_t token) const {
    if (!Shows(token)) return {};
    const std::string_view bytes = tokenizer->TokenBytes(token);
    return {bytes, form.IsMarker(bytes) ? bytes.size() : 0};
  }

  const Tokenizer* tokenizer = nullptr;
  ReplyForm form = {};  // its markers are spelt even where they are special tokens
  bool skip_special = true;
};

}  // namespace glyd
