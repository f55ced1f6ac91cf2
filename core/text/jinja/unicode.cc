#include "core/text/jinja/unicode.h"

#include <utf8proc.h>

#include <algorithm>

#include "core/base/utf8.h"

namespace glyd::jinja {
namespace {

bool InCategories(char32_t c, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(static_cast<int32_t>(c));
  return first <= category && category <= last;
}

}  // namespace

char32_t Next(std::string_view text, size_t& offset) {
  int32_t c;
  const auto size = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()) + offset,
                                     static_cast<utf8proc_ssize_t>(text.size() - offset), &c);
  offset += std::max<utf8proc_ssize_t>(1, size);
  return c;
}

char32_t Previous(std::string_view text, size_t& offset) {
  do --offset;
  while (offset > 0 && IsContinuationByte(text[offset]));
  size_t start = offset;
  return Next(text, start);
}

size_t Advance(std::string_view text, size_t offset, size_t count) {
  for (; offset < text.size(); ++offset) {
    if (!IsContinuationByte(text[offset]) && count-- == 0) break;
  }
  return offset;
}

size_t CountCodePoints(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return !IsContinuationByte(byte); });
}

std::string Encode(char32_t c) {
  uint8_t bytes[4];
  return std::string(bytes, bytes + utf8proc_encode_char(static_cast<int32_t>(c), bytes));
}

bool IsSpace(char32_t c) {
  if (c < 0x80) return (c >= '\t' && c <= '\r') || (c >= 0x1c && c <= ' ');
  return c == 0x85 || InCategories(c, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool IsLineBreak(char32_t c) {
  return (c >= '\n' && c <= '\r') || (c >= 0x1c && c <= 0x1e) || c == 0x85 || c == 0x2028 ||
         c == 0x2029;
}

bool IsLetter(char32_t c) { return InCategories(c, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO); }
bool IsDigit(char32_t c) { return InCategories(c, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_ND); }
bool IsLower(char32_t c) { return InCategories(c, UTF8PROC_CATEGORY_LL, UTF8PROC_CATEGORY_LL); }
bool IsUpper(char32_t c) { return InCategories(c, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LU); }

bool IsLetterOrNumber(char32_t c) {
  return IsLetter(c) || InCategories(c, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO);
}

bool IsPrintable(char32_t c) {
  return c == ' ' || InCategories(c, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_SO);
}

std::string Lower(char32_t c) { return Encode(utf8proc_tolower(static_cast<int32_t>(c))); }

std::string Upper(char32_t c) {
  return c == U'ß' ? "SS" : Encode(utf8proc_toupper(static_cast<int32_t>(c)));
}

size_t SkipSpace(std::string_view text, size_t offset) {
  for (size_t next = offset; next < text.size() && IsSpace(Next(text, next));) offset = next;
  return offset;
}

size_t SkipSpaceBack(std::string_view text, size_t offset) {
  for (size_t next = offset; next > 0 && IsSpace(Previous(text, next));) offset = next;
  return offset;
}

}  // namespace glyd::jinja
