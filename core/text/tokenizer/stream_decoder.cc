#include "core/text/tokenizer/stream_decoder.h"

#include "core/text/tokenizer/tokenizer_parts.h"

namespace glyd {

struct StreamDecoder::State {
  const Tokenizer& tokenizer;
  bool skip_special;
  DecoderRun run;
};

StreamDecoder::StreamDecoder(const Tokenizer& tokenizer, StreamOptions options)
    : state_(new State{tokenizer, options.skip_special,
                       DecoderRun(tokenizer.parts_->pipeline.decoder, options.continues_text)}) {}

StreamDecoder::StreamDecoder(StreamDecoder&&) noexcept = default;
StreamDecoder& StreamDecoder::operator=(StreamDecoder&&) noexcept = default;
StreamDecoder::~StreamDecoder() = default;

std::string StreamDecoder::Push(int32_t id) {
  std::string text;
  const Tokenizer::Parts::Token* token = state_->tokenizer.parts_->token(id);
  if (token != nullptr && !(state_->skip_special && state_->tokenizer.IsSpecial(id))) {
    state_->run.Push(token->spelling, text);
  }
  return text;
}

std::string StreamDecoder::Flush() {
  std::string text;
  state_->run.Flush(text);
  return text;
}

}  // namespace glyd
