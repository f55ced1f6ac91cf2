// Characters in UTF-8, and the classes of them that the tokenizers library uses.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/utf8.h"

namespace glyd {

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
