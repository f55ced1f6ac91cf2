#include "core/text/tokenizer/unicode.h"

#include <utf8proc.h>

namespace glyd {
namespace {

bool IsSpace(int32_t code_point) {
  const utf8proc_category_t category = utf8proc_category(code_point);
  return (code_point >= '\t' && code_point <= '\r') || code_point == 0x85 ||
         (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

}  // namespace

void AppendCodePoint(int32_t code_point, std::string& text) {
  uint8_t bytes[4];
  text.append(bytes, bytes + utf8proc_encode_char(code_point, bytes));
}

Character FirstCharacter(std::string_view text) {
  if (static_cast<uint8_t>(text[0]) < 0x80) return {text[0], 1};
  int32_t code_point = 0;
  const auto size = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()),
                                     static_cast<utf8proc_ssize_t>(text.size()), &code_point);
  return {code_point, static_cast<size_t>(size)};
}

Character LastCharacter(std::string_view text) {
  size_t start = text.size() - 1;
  while (IsContinuationByte(text[start])) --start;
  return FirstCharacter(text.substr(start));
}

size_t LeadingSpace(std::string_view text) {
  size_t size = 0;
  while (size < text.size()) {
    const Character next = FirstCharacter(text.substr(size));
    if (!IsSpace(next.code_point)) break;
    size += next.size;
  }
  return size;
}

size_t TrailingSpace(std::string_view text) {
  std::string_view rest = text;
  while (!rest.empty()) {
    const Character last = LastCharacter(rest);
    if (!IsSpace(last.code_point)) break;
    rest.remove_suffix(last.size);
  }
  return text.size() - rest.size();
}

bool IsWordCharacter(int32_t code_point) {
  const auto in = [code_point](int32_t low, int32_t high) {
    return code_point >= low && code_point <= high;
  };
  const bool joiner = in(0x200c, 0x200d);
  const bool enclosed_letter =
      in(0x24b6, 0x24e9) || in(0x1f130, 0x1f149) || in(0x1f150, 0x1f169) || in(0x1f170, 0x1f189);
  const utf8proc_category_t category = utf8proc_category(code_point);
  // Letters, marks, digits and letter-like numbers are numbered together.
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) ||
         category == UTF8PROC_CATEGORY_PC || joiner || enclosed_letter;
}

}  // namespace glyd
