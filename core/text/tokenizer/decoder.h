// Turns the spellings of tokens into text, a token at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace glyd {

struct DecoderStep {
  enum class Kind {
    kReplace,       // `pattern` with `content`
    kMetaspace,     // the same, but with nothing in the first token
    kStrip,         // up to `leading` and `trailing` of the character `pattern`
    kByteLevel,     // characters to the bytes that they spell
    kByteFallback,  // runs of tokens such as <0x0A> to their bytes
    kSeparate,      // a space between tokens
  };

  Kind kind;
  bool fused = false;  // an earlier step has joined the tokens, so this one sees the text as one
  std::string pattern;
  std::string content;
  size_t leading = 0;
  size_t trailing = 0;
};

using Decoder = std::vector<DecoderStep>;

// The bytes that `token` stands for when it is neither first nor last.
std::string DecodeAlone(const Decoder& decoder, std::string token);

class Tokenizer;

struct StreamOptions {
  bool skip_special = true;
  bool continues_text = false;  // tokens came before these, so a leading space is kept
};

// One text on its way through a tokenizer's decoder. Each step holds back what later tokens could
// change. Every piece is whole UTF-8, and the pieces join to Tokenizer::Decode's text.
class StreamDecoder {
 public:
  // `tokenizer` outlives the decoder.
  explicit StreamDecoder(const Tokenizer& tokenizer, StreamOptions options = {});

  // The text that `id` settles, which may be none.
  std::string Push(int32_t id);

  // What was held back, after the last token.
  std::string Flush();

 private:
  struct Progress {
    std::string held;
    bool at_start = true;
    size_t stripped = 0;
  };

  void Feed(size_t index, const std::string& piece, std::string& text);
  void Release(size_t index, std::string& text);

  const Tokenizer& tokenizer_;
  bool skip_special_;
  const Decoder& steps_;
  std::vector<Progress> progress_;
};

}  // namespace glyd
