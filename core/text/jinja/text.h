// A template's string: valid UTF-8 in which every byte has an author.
#pragma once

#include <string>
#include <string_view>

#include "core/base/marked_text.h"
#include "core/text/jinja/budget.h"
#include "core/text/jinja/unicode.h"

namespace glyd::jinja {

inline constexpr size_t kNowhere = std::string_view::npos;

class Text {
 public:
  Text() = default;
  explicit Text(std::string_view bytes, Author author = Author::kTemplate) {
    Append(bytes, author);
  }

  std::string_view view() const { return bytes_; }
  size_t size() const { return bytes_.size(); }
  Author AuthorAt(size_t offset) const { return RunAt(offset)->author; }

  void Reserve(size_t bytes) { bytes_.reserve(bytes); }
  void Append(std::string_view bytes, Author author = Author::kTemplate);
  // Bytes `begin` to `end` of another text, with their authors.
  void Append(const Text& other, size_t begin = 0, size_t end = kNowhere);
  void AppendRepeated(const Text& other, int64_t times);

  // Appends `other`, with each code point for which `rewrite(code_point, replacement)` is true
  // replaced. A replacement has the author of what it replaces.
  template <class Rewrite>
  void AppendRewritten(const Text& other, Rewrite rewrite);

  Text Slice(size_t begin, size_t end = kNowhere) const;
  MarkedText Marked() const;

 private:
  Vector<MarkedText::Run>::const_iterator RunAt(size_t offset) const;

  std::basic_string<char, std::char_traits<char>, Metered<char>> bytes_;
  Vector<MarkedText::Run> runs_;
};

// As string_view's find and rfind, but charged to the budget: their worst case is quadratic.
size_t Find(std::string_view text, std::string_view part, size_t from = 0);
size_t FindLast(std::string_view text, std::string_view part);

template <class Rewrite>
void Text::AppendRewritten(const Text& other, Rewrite rewrite) {
  Budget::Spend(other.size() / 8);
  size_t copied = 0;
  std::string replacement;
  for (size_t next = 0; next < other.size();) {
    const size_t start = next;
    if (!rewrite(Next(other.view(), next), replacement)) continue;
    Append(other, copied, start);
    Append(replacement, other.AuthorAt(start));
    copied = next;
  }
  Append(other, copied);
}

}  // namespace glyd::jinja
