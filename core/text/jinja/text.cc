#include "core/text/jinja/text.h"

#include <algorithm>

namespace glyd::jinja {
namespace {

bool MatchesAt(std::string_view text, size_t offset, std::string_view part) {
  const auto stop =
      std::mismatch(part.begin(), part.end(), text.begin() + offset, text.end()).first;
  Budget::Scan(stop - part.begin());
  return stop == part.end();
}

}  // namespace

void Text::Append(std::string_view bytes, Author author) {
  if (bytes.empty()) return;
  Budget::Spend(1);
  bytes_.append(bytes);
  if (runs_.empty() || runs_.back().author != author) runs_.push_back({0, author});
  runs_.back().end = size();
}

void Text::Append(const Text& other, size_t begin, size_t end) {
  end = std::min(end, other.size());
  for (auto run = other.RunAt(begin); begin < end; begin = run++->end) {
    Append(other.view().substr(begin, std::min(end, run->end) - begin), run->author);
  }
}

void Text::AppendRepeated(const Text& other, int64_t times) {
  for (; times > 0 && other.size() > 0; --times) Append(other);
}

Text Text::Slice(size_t begin, size_t end) const {
  Text slice;
  slice.Append(*this, begin, end);
  return slice;
}

MarkedText Text::Marked() const { return {std::string(view()), {runs_.begin(), runs_.end()}}; }

Vector<MarkedText::Run>::const_iterator Text::RunAt(size_t offset) const {
  return std::ranges::upper_bound(runs_, offset, {}, &MarkedText::Run::end);
}

size_t Find(std::string_view text, std::string_view part, size_t from) {
  if (part.empty()) return text.find(part, from);
  size_t at = text.find(part[0], from);
  while (at != kNowhere && !MatchesAt(text, at, part)) at = text.find(part[0], at + 1);
  return at;
}

size_t FindLast(std::string_view text, std::string_view part) {
  if (part.empty()) return text.size();
  size_t at = text.rfind(part[0]);
  while (at != kNowhere && !MatchesAt(text, at, part)) at = text.substr(0, at).rfind(part[0]);
  return at;
}

}  // namespace glyd::jinja
