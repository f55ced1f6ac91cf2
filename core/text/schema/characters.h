// Reads the inside of a JSON string a byte at a time: UTF-8, escapes and surrogate pairs.
#pragma once

#include <array>
#include <cstdint>

namespace glyd::schema {

// Inclusive. The default is empty.
struct CodePoints {
  bool empty() const { return first > last; }

  char32_t first = 1;
  char32_t last = 0;
};

class CharacterReader {
 public:
  enum class Event { kInvalid, kPartial, kCharacter, kQuote };

  Event Read(uint8_t byte) {
    if (mode_ != Mode::kBetween || byte >= 0x80 || byte == '\\') return ReadPart(byte);
    code_ = byte;
    return byte == '"' ? Event::kQuote : byte < 0x20 ? Event::kInvalid : Event::kCharacter;
  }

  bool IsBetweenCharacters() const { return mode_ == Mode::kBetween; }

  // After kCharacter.
  char32_t character() const { return code_; }

  // After kPartial: what the character may turn out to be.
  std::array<CodePoints, 2> Possible() const;

 private:
  // A surrogate pair goes through the last five in order.
  enum class Mode : uint8_t { kBetween, kUtf8, kEscape, kHex, kPairBackslash, kPairU, kPairHex };

  Event ReadPart(uint8_t byte);
  Event ReadEscape(uint8_t byte);
  Event ReadHex(uint8_t byte);
  Event Expect(Mode mode, int missing, char32_t code);
  Event Finish(char32_t code);

  Mode mode_ = Mode::kBetween;
  uint8_t missing_ = 0;  // continuation bytes or hexadecimal digits
  uint8_t utf8_size_ = 0;
  char16_t high_surrogate_ = 0;
  char32_t code_ = 0;  // the bits so far
};

}  // namespace glyd::schema
