// UTF-8, and the classes of character that the tokenizers library uses.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace glyd {

inline constexpr std::string_view kReplacementCharacter = "\xef\xbf\xbd";

inline bool IsContinuationByte(char byte) { return (byte & 0xc0) == 0x80; }

// The length of the longest start of `bytes` that is UTF-8.
size_t ValidUtf8Prefix(std::string_view bytes);

// Moves `bytes` to `text`, one U+FFFD for each ill-formed part, as Unicode recommends. Unless this
// is the `last` call, a character that more bytes could finish stays in `bytes`.
void MoveAsUtf8(std::string& bytes, bool last, std::string& text);

void AppendCodePoint(int32_t code_point, std::string& text);

// The rest take valid UTF-8.

struct Character {
  int32_t code_point;
  size_t size;  // in bytes
};

Character FirstCharacter(std::string_view text);
Character LastCharacter(std::string_view text);

// The bytes of white space at either end.
size_t LeadingSpace(std::string_view text);
size_t TrailingSpace(std::string_view text);

// `\w`, as Unicode's regular expressions define it.
bool IsWordCharacter(int32_t code_point);

}  // namespace glyd
