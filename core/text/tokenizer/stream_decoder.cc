#include "core/text/tokenizer/stream_decoder.h"

#include "core/text/tokenizer/tokenizer_parts.h"

namespace glyd {

StreamDecoder::StreamDecoder(const Tokenizer& tokenizer, StreamOptions options)
    : tokenizer_(tokenizer),
      skip_special_(options.skip_special),
      run_(tokenizer.parts_->pipeline.decoder, options.continues_text) {}

std::string StreamDecoder::Push(int32_t id) {
  std::string text;
  const Tokenizer::Parts::Token* token = tokenizer_.parts_->token(id);
  if (token != nullptr && !(skip_special_ && tokenizer_.IsSpecial(id))) {
    run_.Push(token->spelling, text);
  }
  return text;
}

std::string StreamDecoder::Flush() {
  std::string text;
  run_.Flush(text);
  return text;
}

}  // namespace glyd
