#include "core/text/tokenizer/byte_spelling.h"

#include <array>
#include <charconv>

#include "core/text/tokenizer/unicode.h"

namespace glyd {
namespace {

// Latin-1's 188 visible characters stand for themselves; the other 68 bytes, in order, take the
// characters from U+0100 on.
struct Alphabet {
  static constexpr int kEnd = 256 + 68;

  constexpr Alphabet() {
    bytes.fill(-1);
    int spare = 256;
    for (int byte = 0; byte < 256; ++byte) {
      const bool visible = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
      code_points[byte] = visible ? byte : spare++;
      bytes[code_points[byte]] = byte;
    }
  }

  std::array<int, 256> code_points{};
  std::array<int, kEnd> bytes{};
};

constexpr Alphabet kAlphabet;

}  // namespace

void AppendByteLevel(std::string_view bytes, std::string& spelling) {
  for (const char byte : bytes) {
    const int code_point = kAlphabet.code_points[static_cast<uint8_t>(byte)];
    if (code_point < 0x80) {
      spelling += byte;
    } else {
      AppendCodePoint(code_point, spelling);
    }
  }
}

std::string FromByteLevel(std::string_view token) {
  std::string bytes;
  for (std::string_view rest = token; !rest.empty();) {
    const Character next = FirstCharacter(rest);
    const int byte = next.code_point < Alphabet::kEnd ? kAlphabet.bytes[next.code_point] : -1;
    if (byte < 0) return std::string(token);
    bytes += static_cast<char>(byte);
    rest.remove_prefix(next.size);
  }
  return bytes;
}

std::string ByteToken(uint8_t byte) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  return {'<', '0', 'x', kDigits[byte >> 4], kDigits[byte & 15], '>'};
}

std::optional<char> FromByteToken(std::string_view token) {
  if (token.size() != 6 || !token.starts_with("<0x") || !token.ends_with('>')) return std::nullopt;
  uint8_t byte = 0;
  if (std::from_chars(&token[3], &token[5], byte, 16).ptr != &token[5]) return std::nullopt;
  return static_cast<char>(byte);
}

}  // namespace glyd
