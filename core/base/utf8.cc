#include "core/base/utf8.h"

#include <cstdint>

namespace glyd {
namespace {

// The first bytes of a string: a whole character, or as much as could have been the start of one.
struct Sequence {
  size_t size;
  bool whole;
  bool cut_short;
};

// Follows the table of well-formed byte sequences in chapter 3 of the Unicode standard.
Sequence FirstSequence(std::string_view bytes) {
  const auto lead = static_cast<uint8_t>(bytes[0]);
  if (lead < 0xc2 || lead > 0xf4) return {1, lead < 0x80, false};
  const size_t size = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  uint8_t low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  uint8_t high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  for (size_t i = 1; i < size; ++i, low = 0x80, high = 0xbf) {
    if (i == bytes.size()) return {i, false, true};
    const auto byte = static_cast<uint8_t>(bytes[i]);
    if (byte < low || byte > high) return {i, false, false};
  }
  return {size, true, false};
}

}  // namespace

size_t ValidUtf8Prefix(std::string_view bytes) {
  size_t valid = 0;
  while (valid < bytes.size()) {
    const Sequence next = FirstSequence(bytes.substr(valid));
    if (!next.whole) break;
    valid += next.size;
  }
  return valid;
}

void MoveAsUtf8(std::string& bytes, bool last, std::string& text) {
  std::string_view rest = bytes;
  while (!rest.empty()) {
    const Sequence next = FirstSequence(rest);
    if (next.cut_short && !last) break;
    text += next.whole ? rest.substr(0, next.size) : kReplacementCharacter;
    rest.remove_prefix(next.size);
  }
  bytes.erase(0, bytes.size() - rest.size());
}

}  // namespace glyd
