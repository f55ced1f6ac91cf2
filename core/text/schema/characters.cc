#include "core/text/schema/characters.h"

#include <algorithm>
#include <string_view>

namespace glyd::schema {
namespace {

constexpr CodePoints kEverything = {0, 0x10ffff};
constexpr CodePoints kHighSurrogates = {0xd800, 0xdbff};
constexpr CodePoints kLowSurrogates = {0xdc00, 0xdfff};
constexpr CodePoints kOfUtf8Size[] = {{}, {}, {0x80, 0x7ff}, {0x800, 0xffff}, {0x10000, 0x10ffff}};
constexpr std::array<CodePoints, 3> kPlainInHex = {{{0, 7}, {0xb, 0xb}, {0xe, 0x1f}}};

CodePoints Within(CodePoints a, CodePoints b) {
  return {std::max(a.first, b.first), std::min(a.last, b.last)};
}

CodePoints StartingWith(char32_t code, int missing_bits) {
  return {code << missing_bits, ((code + 1) << missing_bits) - 1};
}

// A range that holds other code points on both sides of the surrogates may keep them.
CodePoints LessSurrogates(CodePoints range) {
  return range.last <= kLowSurrogates.last ? Within(range, {0, kHighSurrogates.first - 1}) : range;
}

CodePoints Pairs(CodePoints high, CodePoints low) {
  high = Within(high, kHighSurrogates);
  low = Within(low, kLowSurrogates);
  if (high.empty() || low.empty()) return {};
  const auto join = [](char32_t a, char32_t b) -> char32_t {
    return 0x10000 + ((a & 0x3ff) << 10) + (b & 0x3ff);
  };
  return {join(high.first, low.first), join(high.last, low.last)};
}

}  // namespace

std::array<CodePoints, 2> CharacterReader::Possible() const {
  if (mode_ == Mode::kEscape) return {kEverything};
  if (mode_ == Mode::kUtf8) {
    return {LessSurrogates(Within(StartingWith(code_, 6 * missing_), kOfUtf8Size[utf8_size_]))};
  }
  const CodePoints units = StartingWith(code_, 4 * missing_);
  if (mode_ == Mode::kHex) return {LessSurrogates(units), Pairs(units, kLowSurrogates)};
  return {Pairs({high_surrogate_, high_surrogate_}, units)};
}

std::array<CodePoints, 3> CharacterReader::PossibleIfPlain() const {
  if (mode_ == Mode::kUtf8) return {Possible()[0]};
  if (mode_ == Mode::kEscape) return {{{0, 0x1f}, {'"', '"'}, {'\\', '\\'}}};
  if (mode_ != Mode::kHex) return {};
  std::array<CodePoints, 3> possible = kPlainInHex;
  for (CodePoints& some : possible) some = Within(some, StartingWith(code_, 4 * missing_));
  return possible;
}

CharacterReader::Event CharacterReader::ReadPart(uint8_t byte) {
  switch (mode_) {
    case Mode::kBetween:
      if (byte == '\\') return Expect(Mode::kEscape, 0, 0);
      if (byte < 0xc0 || byte >= 0xf8) return Event::kInvalid;
      utf8_size_ = byte < 0xe0 ? 2 : byte < 0xf0 ? 3 : 4;
      return Expect(Mode::kUtf8, utf8_size_ - 1, byte & (0x7f >> utf8_size_));
    case Mode::kUtf8: {
      if ((byte & 0xc0) != 0x80) return Event::kInvalid;
      const char32_t code = code_ << 6 | (byte & 0x3f);
      return missing_ == 1 ? Finish(code) : Expect(Mode::kUtf8, missing_ - 1, code);
    }
    case Mode::kEscape:
      return ReadEscape(byte);
    case Mode::kPairBackslash:
      return byte == '\\' ? Expect(Mode::kPairU, 4, 0) : Event::kInvalid;
    case Mode::kPairU:
      return byte == 'u' ? Expect(Mode::kPairHex, 4, 0) : Event::kInvalid;
    default:
      return ReadHex(byte);
  }
}

CharacterReader::Event CharacterReader::ReadEscape(uint8_t byte) {
  if (byte == 'u') return Expect(Mode::kHex, 4, 0);
  is_plain_ &= byte != '/';
  const size_t which = std::string_view("\"\\/bfnrt").find(static_cast<char>(byte));
  return which == std::string_view::npos ? Event::kInvalid : Finish(U"\"\\/\b\f\n\r\t"[which]);
}

CharacterReader::Event CharacterReader::ReadHex(uint8_t byte) {
  const int letter = (byte | 0x20) - 'a';
  const bool is_digit = byte >= '0' && byte <= '9';
  if (!is_digit && (letter < 0 || letter > 5)) return Event::kInvalid;
  const char32_t unit = code_ << 4 | (is_digit ? byte - '0' : 10 + letter);
  const CodePoints units = StartingWith(unit, 4 * (missing_ - 1));
  is_plain_ &= (is_digit || byte >= 'a') &&
               std::any_of(kPlainInHex.begin(), kPlainInHex.end(),
                           [&](CodePoints plain) { return !Within(plain, units).empty(); });
  if (missing_ > 1) return Expect(mode_, missing_ - 1, unit);
  if (mode_ == Mode::kPairHex) {
    return Finish(Pairs({high_surrogate_, high_surrogate_}, {unit, unit}).first);
  }
  if (Within({unit, unit}, kHighSurrogates).empty()) return Finish(unit);
  high_surrogate_ = static_cast<char16_t>(unit);
  return Expect(Mode::kPairBackslash, 4, 0);
}

CharacterReader::Event CharacterReader::Expect(Mode mode, int missing, char32_t code) {
  mode_ = mode;
  missing_ = static_cast<uint8_t>(missing);
  code_ = code;
  const auto [some, others] = Possible();
  return some.empty() && others.empty() ? Event::kInvalid : Event::kPartial;
}

CharacterReader::Event CharacterReader::Finish(char32_t code) {
  mode_ = Mode::kBetween;
  code_ = code;
  return Event::kCharacter;
}

}  // namespace glyd::schema
