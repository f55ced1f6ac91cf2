// Bytes that may not be UTF-8.
#pragma once

#include <cstddef>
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

}  // namespace glyd
