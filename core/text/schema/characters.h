// Reads the inside of a string a byte at a time: UTF-8, and JSON's escapes and surrogate pairs.
#pragma once

#include <array>
#include <cstdint>

#include "core/text/schema/code_points.h"

namespace glyd::schema {

class CharacterReader {
 public:
  enum class Event { kInvalid, kPartial, kCharacter, kQuote };

  Event Read(uint8_t byte) {
    if (mode_ != Mode::kBetween || byte >= 0x80 || byte == '\\') return ReadPart(byte);
    code_ = byte;
    return byte == '"' ? Event::kQuote : byte < 0x20 ? Event::kInvalid : Event::kCharacter;
  }

  // For a string with no quotes or escapes.
  Event ReadRaw(uint8_t byte) {
    if (mode_ != Mode::kBetween || byte >= 0x80) return ReadPart(byte);
    code_ = byte;
    return Event::kCharacter;
  }

  bool IsBetweenCharacters() const { return mode_ == Mode::kBetween; }
  bool IsInEscape() const { return mode_ >= Mode::kEscape; }

  // Whether the text so far has the plain spelling, which escapes only what JSON must: with a
  // letter if there is one for it, and else in lower-case hexadecimal.
  bool is_plain() const { return is_plain_; }

  // After kCharacter.
  char32_t character() const { return code_; }

  // After kPartial: what the character may turn out to be, if its spelling is plain.
  std::array<CodePoints, 3> PossibleIfPlain() const;

 private:
  // A surrogate pair goes through the last five in order.
  enum class Mode : uint8_t { kBetween, kUtf8, kEscape, kHex, kPairBackslash, kPairU, kPairHex };

  std::array<CodePoints, 2> Possible() const;
  Event ReadPart(uint8_t byte);
  Event ReadEscape(uint8_t byte);
  Event ReadHex(uint8_t byte);
  Event Expect(Mode mode, int missing, char32_t code);
  Event Finish(char32_t code);

  Mode mode_ = Mode::kBetween;
  bool is_plain_ = true;
  uint8_t missing_ = 0;  // continuation bytes or hexadecimal digits
  uint8_t utf8_size_ = 0;
  char16_t high_surrogate_ = 0;
  char32_t code_ = 0;  // the bits so far
};

}  // namespace glyd::schema
