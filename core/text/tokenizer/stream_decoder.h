// Decodes a reply token by token.
#pragma once

#include <cstdint>
#include <string>

#include "core/text/tokenizer/decoder.h"
#include "core/text/tokenizer/tokenizer.h"

namespace glyd {

struct StreamOptions {
  bool skip_special = true;
  bool continues_text = false;  // tokens came before these, so a leading space is kept
};

// Every piece is whole UTF-8, and the pieces join to Tokenizer::Decode's text.
class StreamDecoder {
 public:
  // `tokenizer` outlives the decoder.
  explicit StreamDecoder(const Tokenizer& tokenizer, StreamOptions options = {});

  // The text that `id` settles, which may be none.
  std::string Push(int32_t id);

  // What was held back, after the last token.
  std::string Flush();

 private:
  const Tokenizer& tokenizer_;
  bool skip_special_;
  DecoderRun run_;
};

}  // namespace glyd
