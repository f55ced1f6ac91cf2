// The string operations that methods and filters share. Results keep their authors.
#pragma once

#include "core/text/jinja/value.h"

namespace glyd::jinja {

enum class Ends { kLeft, kRight, kBoth };

enum class Case {
  kLower,
  kUpper,
  kCapitalized,
  kTitle,       // str.title(): a word starts after anything but a cased letter
  kJinjaTitle,  // the filter: a word starts after white space, a hyphen or an opening bracket
};

// Without `characters` or `separator`, these go by white space. A negative count means all.
Value Strip(const Text& text, const Value& characters, Ends ends);
Value Split(const Text& text, const Value& separator, int64_t max_splits, bool from_right);
Value SplitLines(const Text& text, bool keep_ends);
Value Replace(const Text& text, std::string_view old, const Text& replacement, int64_t count);
Value Join(const Text& separator, const Value& items);
Value ChangeCase(const Text& text, Case wanted);
// Pads the given ends of a string to `width` code points.
Value Pad(const Value& string, int64_t width, const Text& fill, Ends ends);
// Whether it has cased letters, all of them kLower or all kUpper.
bool HasCase(std::string_view text, Case wanted);

}  // namespace glyd::jinja
