#include "core/text/jinja/strings.h"

#include <algorithm>

#include "core/text/jinja/printing.h"

namespace glyd::jinja {
namespace {

struct Span {
  size_t begin;
  size_t end;
};

// The first or last separator in `rest`: the given one, or else a run of white space.
Span FindSeparator(std::string_view text, Span rest, const Value& separator, bool last) {
  const std::string_view part = text.substr(rest.begin, rest.end - rest.begin);
  if (separator.given()) {
    const size_t at = last ? FindLast(part, separator.view()) : Find(part, separator.view());
    if (at != kNowhere) return {rest.begin + at, rest.begin + at + separator.text().size()};
  } else {
    for (size_t at = last ? part.size() : 0; last ? at > 0 : at < part.size();) {
      if (IsSpace(last ? Previous(part, at) : Next(part, at))) {
        return {rest.begin + SkipSpaceBack(part, at), rest.begin + SkipSpace(part, at)};
      }
    }
  }
  return {kNowhere, kNowhere};
}

bool IsCased(char32_t c) { return IsLower(c) || IsUpper(c); }

bool WantsUpper(Case wanted, bool first, char32_t previous) {
  if (wanted == Case::kLower || wanted == Case::kUpper) return wanted == Case::kUpper;
  if (first || wanted == Case::kCapitalized) return first;
  if (wanted == Case::kTitle) return !IsCased(previous);
  return IsSpace(previous) || std::u32string_view(U"-({[<").find(previous) != kNowhere;
}

}  // namespace

Value Strip(const Text& text, const Value& characters, Ends ends) {
  const auto strips = [&](char32_t c) {
    Budget::Scan(characters.given() ? characters.text().size() : 0);
    return characters.given() ? Find(characters.view(), Encode(c)) != kNowhere : IsSpace(c);
  };
  size_t begin = 0, end = text.size();
  if (ends != Ends::kRight) {
    for (size_t at = begin; at < end && strips(Next(text.view(), at));) begin = at;
  }
  if (ends != Ends::kLeft) {
    for (size_t at = end; at > begin && strips(Previous(text.view(), at));) end = at;
  }
  return Value::String(text.Slice(begin, end));
}

Value Split(const Text& text, const Value& separator, int64_t max_splits, bool from_right) {
  if (separator.given() && separator.view().empty()) Reject("the separator is empty");
  if (!separator.given()) Budget::Spend(text.size() / 4);
  Items parts;
  const auto add = [&](size_t begin, size_t end) {
    if (begin < end || separator.given()) parts.push_back(Value::String(text.Slice(begin, end)));
  };
  Span rest{0, text.size()};
  if (!separator.given() && from_right) rest.end = SkipSpaceBack(text.view(), rest.end);
  if (!separator.given() && !from_right) rest.begin = SkipSpace(text.view(), 0);
  while (max_splits < 0 || static_cast<int64_t>(parts.size()) < max_splits) {
    const Span gap = FindSeparator(text.view(), rest, separator, from_right);
    if (gap.begin == kNowhere) break;
    if (from_right) {
      add(gap.end, std::exchange(rest.end, gap.begin));
    } else {
      add(std::exchange(rest.begin, gap.end), gap.begin);
    }
  }
  add(rest.begin, rest.end);
  if (from_right) std::reverse(parts.begin(), parts.end());
  return Value::List(std::move(parts));
}

Value SplitLines(const Text& text, bool keep_ends) {
  Budget::Spend(text.size() / 8);
  Items lines;
  size_t start = 0;
  for (size_t at = 0; at < text.size();) {
    const size_t end = at;
    if (!IsLineBreak(Next(text.view(), at))) continue;
    if (text.view().substr(end, 2) == "\r\n") ++at;
    lines.push_back(Value::String(text.Slice(start, keep_ends ? at : end)));
    start = at;
  }
  if (start < text.size()) lines.push_back(Value::String(text.Slice(start)));
  return Value::List(std::move(lines));
}

Value Replace(const Text& text, std::string_view old, const Text& replacement, int64_t count) {
  Text out;
  size_t copied = 0;
  for (size_t from = 0; count != 0; count -= count > 0) {
    const size_t at = Find(text.view(), old, from);
    if (at == kNowhere) break;
    out.Append(text, copied, at);
    out.Append(replacement);
    copied = at + old.size();
    if (at == text.size()) break;
    from = old.empty() ? Advance(text.view(), at, 1) : copied;
  }
  out.Append(text, copied);
  return Value::String(std::move(out));
}

Value Join(const Text& separator, const Value& items) {
  Text out;
  bool first = true;
  for (const Value& item : items.Walk()) {
    if (!std::exchange(first, false)) out.Append(separator);
    Print(item, out);
  }
  return Value::String(std::move(out));
}

Value ChangeCase(const Text& text, Case wanted) {
  Text out;
  char32_t previous = 0;
  bool first = true;
  out.AppendRewritten(text, [&](char32_t c, std::string& changed) {
    const bool upper = WantsUpper(wanted, std::exchange(first, false), std::exchange(previous, c));
    changed = upper ? Upper(c) : Lower(c);
    return true;
  });
  return Value::String(std::move(out));
}

Value Pad(const Value& string, int64_t width, const Text& fill, Ends ends) {
  const auto length = static_cast<int64_t>(string.length());
  const int64_t spare = std::max(width, length) - length;
  // Python puts an odd space on the left when the width is odd.
  const int64_t left = ends == Ends::kBoth   ? spare / 2 + (spare & width & 1)
                       : ends == Ends::kLeft ? spare
                                             : 0;
  Text out;
  out.AppendRepeated(fill, left);
  out.Append(string.text());
  out.AppendRepeated(fill, spare - left);
  return Value::String(std::move(out));
}

bool HasCase(std::string_view text, Case wanted) {
  Budget::Spend(text.size() / 4);
  bool cased = false;
  for (size_t at = 0; at < text.size();) {
    const char32_t c = Next(text, at);
    if (wanted == Case::kLower ? IsUpper(c) : IsLower(c)) return false;
    cased |= IsCased(c);
  }
  return cased;
}

}  // namespace glyd::jinja
