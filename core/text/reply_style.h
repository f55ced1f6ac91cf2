// How a model writes its turn of a chat, by what its template does and what tokens it has.
#pragma once

#include <cstdint>
#include <vector>

#include "core/text/chat_template.h"
#include "core/text/tokenizer/tokenizer.h"

namespace glyd {

struct ReplyStyle {
  ReplyForm form;
  std::vector<int32_t> turn_ends;  // they end the model's turn, or start another's
  bool supports_tools = false;
};

// `tokenizer` may be null.
ReplyStyle ReplyStyleOf(const ChatTemplate& chat_template, const Tokenizer* tokenizer);

}  // namespace glyd
