// The two ways in which a vocabulary, which is text, spells raw bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace glyd {

// Byte-level vocabularies give every byte a printable character: a space is "Ġ".
void AppendByteLevel(std::string_view bytes, std::string& spelling);

// The reverse. A token with any other character, as an added one may have, stands for itself.
std::string FromByteLevel(std::string_view token);

// Vocabularies with byte fallback have a token for each byte: a newline is "<0x0A>".
std::string ByteToken(uint8_t byte);
std::optional<char> FromByteToken(std::string_view token);

}  // namespace glyd
