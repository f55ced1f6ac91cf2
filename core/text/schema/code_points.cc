#include "core/text/schema/code_points.h"

#include <utf8proc.h>

#include <algorithm>
#include <map>
#include <utility>

namespace glyd::schema {
namespace {

using Categories = std::map<std::string_view, CodeSet>;

Categories ListCategories() {
  Categories categories;
  const auto category = [](char32_t code) {
    return utf8proc_category(static_cast<utf8proc_int32_t>(code));
  };
  for (char32_t first = 0, last = 0; first <= kLastCodePoint; first = ++last) {
    const utf8proc_category_t run = category(first);
    while (last < kLastCodePoint && category(last + 1) == run) ++last;
    categories[utf8proc_category_string(static_cast<utf8proc_int32_t>(first))].push_back(
        {first, last});
  }
  return categories;
}

std::string_view ShortName(std::string_view name) {
  constexpr std::pair<std::string_view, std::string_view> kNames[] = {{"Letter", "L"},
                                                                      {"Uppercase_Letter", "Lu"},
                                                                      {"Lowercase_Letter", "Ll"},
                                                                      {"Mark", "M"},
                                                                      {"Number", "N"},
                                                                      {"Decimal_Number", "Nd"},
                                                                      {"digit", "Nd"},
                                                                      {"Punctuation", "P"},
                                                                      {"Symbol", "S"},
                                                                      {"Separator", "Z"},
                                                                      {"Control", "Cc"},
                                                                      {"Other", "C"}};
  for (const auto& [full, brief] : kNames) {
    if (name == full) return brief;
  }
  return name;
}

}  // namespace

CodeSet Joined(std::vector<CodePoints> ranges) {
  std::sort(ranges.begin(), ranges.end());
  CodeSet set;
  for (const CodePoints range : ranges) {
    if (set.empty() || range.first > set.back().last + 1) set.push_back(range);
    set.back().last = std::max(set.back().last, range.last);
  }
  return set;
}

CodeSet Complement(const CodeSet& set) {
  CodeSet others;
  char32_t next = 0;
  for (const CodePoints range : set) {
    if (range.first > next) others.push_back({next, range.first - 1});
    next = range.last + 1;
  }
  if (next <= kLastCodePoint) others.push_back({next, kLastCodePoint});
  return others;
}

bool Has(const CodeSet& set, char32_t code) {
  const auto found = std::ranges::lower_bound(set, code, {}, &CodePoints::last);
  return found != set.end() && found->Has(code);
}

CodeSet WhiteSpace() {
  return {{'\t', '\r'},     {' ', ' '},       {0xa0, 0xa0},     {0x1680, 0x1680}, {0x2000, 0x200a},
          {0x2028, 0x2029}, {0x202f, 0x202f}, {0x205f, 0x205f}, {0x3000, 0x3000}, {0xfeff, 0xfeff}};
}

CodeSet WordCharacters() { return {{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}}; }

std::optional<CodeSet> GeneralCategory(std::string_view name) {
  static const Categories& categories = *new Categories(ListCategories());
  name = ShortName(name);
  std::vector<CodePoints> ranges;
  for (const auto& [category, set] : categories) {
    if (category.starts_with(name)) ranges.insert(ranges.end(), set.begin(), set.end());
  }
  if (name.empty() || ranges.empty()) return std::nullopt;
  return Joined(std::move(ranges));
}

std::u32string Decoded(std::string_view utf8) {
  std::u32string text;
  while (!utf8.empty()) {
    utf8proc_int32_t character = 0;
    utf8.remove_prefix(utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(utf8.data()),
                                        std::ssize(utf8), &character));
    text.push_back(character);
  }
  return text;
}

}  // namespace glyd::schema
