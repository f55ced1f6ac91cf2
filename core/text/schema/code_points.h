// Sets of Unicode code points, and of other things.
#pragma once

#include <algorithm>
#include <compare>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace glyd::schema {

// Sets are sorted vectors.
template <class T>
void SortDistinct(std::vector<T>& items) {
  std::sort(items.begin(), items.end());
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

template <class T>
bool Contains(const std::vector<T>& sorted, const T& item) {
  return std::binary_search(sorted.begin(), sorted.end(), item);
}

// Inclusive. The default is empty.
struct CodePoints {
  bool empty() const { return first > last; }
  bool Has(char32_t code) const { return code >= first && code <= last; }
  auto operator<=>(const CodePoints&) const = default;

  char32_t first = 1;
  char32_t last = 0;
};

inline constexpr char32_t kLastCodePoint = 0x10ffff;
inline constexpr CodePoints kSurrogates = {0xd800, 0xdfff};

// In order, and apart from one another.
using CodeSet = std::vector<CodePoints>;

CodeSet Joined(std::vector<CodePoints> ranges);
CodeSet Complement(const CodeSet& set);
bool Has(const CodeSet& set, char32_t code);

// ECMA-262's \s and \w.
CodeSet WhiteSpace();
CodeSet WordCharacters();

// A general category by its short or long name, such as Lu or Letter.
std::optional<CodeSet> GeneralCategory(std::string_view name);

// `utf8` is well formed.
std::u32string Decoded(std::string_view utf8);

}  // namespace glyd::schema
