// Turns the spellings of tokens into text, a token at a time.
#pragma once

#include <cstddef>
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

// One text on its way through a decoder. Each step holds back what later tokens could change.
class DecoderRun {
 public:
  DecoderRun(const Decoder& decoder, bool continues_text);

  // Both append whole UTF-8 to `text`.
  void Push(const std::string& token, std::string& text) { Feed(0, token, text); }
  void Flush(std::string& text);

 private:
  struct Progress {
    std::string held;
    bool at_start = true;
    size_t stripped = 0;
  };

  void Feed(size_t index, const std::string& piece, std::string& text);
  void Release(size_t index, std::string& text);

  const Decoder& steps_;
  std::vector<Progress> progress_;
};

}  // namespace glyd
