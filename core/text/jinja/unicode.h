// Code points in valid UTF-8, classified as Python classifies them. Offsets are in bytes.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace glyd::jinja {

// The code point that starts at `offset`, which moves past it.
char32_t Next(std::string_view text, size_t& offset);
// The code point that ends at `offset`, which moves to its start.
char32_t Previous(std::string_view text, size_t& offset);
// The offset `count` code points further on, or the end.
size_t Advance(std::string_view text, size_t offset, size_t count);
size_t CountCodePoints(std::string_view text);
std::string Encode(char32_t c);

bool IsSpace(char32_t c);
bool IsLineBreak(char32_t c);
bool IsLetter(char32_t c);
bool IsDigit(char32_t c);
bool IsLetterOrNumber(char32_t c);
bool IsLower(char32_t c);
bool IsUpper(char32_t c);
bool IsPrintable(char32_t c);
std::string Lower(char32_t c);
std::string Upper(char32_t c);

// The first offset from `offset` on, or the last one up to it, that has no white space beyond it.
size_t SkipSpace(std::string_view text, size_t offset);
size_t SkipSpaceBack(std::string_view text, size_t offset);

}  // namespace glyd::jinja
