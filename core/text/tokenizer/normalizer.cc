#include "core/text/tokenizer/normalizer.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "core/text/tokenizer/limits.h"
#include "core/text/tokenizer/unicode.h"

namespace glyd {
namespace {

using Kind = NormalizerStep::Kind;

int CombiningClass(int32_t code_point) {
  return utf8proc_get_property(code_point)->combining_class;
}

// utf8proc_map would do all of this, but its sort of combining marks takes quadratic time.
std::string ToNormalForm(std::string_view text, Kind form) {
  const auto decompose = static_cast<utf8proc_option_t>(
      UTF8PROC_DECOMPOSE | (form == Kind::kNfkc || form == Kind::kNfkd ? UTF8PROC_COMPAT : 0));
  std::vector<int32_t> points;
  points.reserve(text.size());
  while (!text.empty()) {
    const Character next = FirstCharacter(text);
    int32_t parts[32];  // U+FDFA has the most, 18
    const auto count = utf8proc_decompose_char(next.code_point, parts, 32, decompose, nullptr);
    points.insert(points.end(), parts, parts + count);
    text.remove_prefix(next.size);
  }

  for (auto marks = points.begin(); marks != points.end();) {
    marks = std::find_if(marks, points.end(), CombiningClass);
    const auto end = std::find_if_not(marks, points.end(), CombiningClass);
    std::stable_sort(marks, end,
                     [](int32_t a, int32_t b) { return CombiningClass(a) < CombiningClass(b); });
    marks = end;
  }

  std::string normal;
  for (auto start = points.begin(); start != points.end();) {
    // Nothing composes with U+11A7, but some versions of utf8proc drop it after a Hangul syllable.
    const auto end = std::find(start + 1, points.end(), 0x11a7);
    auto count = end - start;
    if (form == Kind::kNfc || form == Kind::kNfkc) {
      constexpr auto kCompose = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
      count = utf8proc_normalize_utf32(&*start, count, kCompose);
    }
    std::for_each(start, start + count, [&](int32_t point) { AppendCodePoint(point, normal); });
    start = end;
  }
  return normal;
}

// Appends `after`, which is `before` rewritten. What the two share at either end keeps its flags.
void AppendRewritten(TracedView before, std::string_view after, TracedText& out) {
  const std::string_view text = before.text;
  const size_t head = std::ranges::mismatch(text, after).in1 - text.begin();
  const size_t tail =
      std::mismatch(text.rbegin(), text.rend() - head, after.rbegin(), after.rend() - head).first -
      text.rbegin();
  const bool only_inserted = head + tail == text.size();
  const TracedView changed = only_inserted ? before : before.Slice(head, text.size() - tail);
  out.Append(before.Slice(0, head));
  if (head + tail < after.size()) {
    out.Append(after.substr(head, after.size() - head - tail), changed.AllFlags());
  }
  out.Append(before.Slice(text.size() - tail, text.size()));
  // A character that was composed from the first one is still the first.
  if (!(before.flags[0] & kAfterStart)) out.flags[out.flags.size() - after.size()] &= ~kAfterStart;
}

// ASCII is already normal and never combines with what precedes it, so most text is just copied.
void AppendNormalForm(TracedView input, Kind form, TracedText& out) {
  const std::string_view text = input.text;
  for (size_t done = 0; done < text.size();) {
    size_t start = done;
    while (start < text.size() && absl::ascii_isascii(text[start])) ++start;
    size_t end = start;
    while (end < text.size() && !absl::ascii_isascii(text[end])) ++end;
    if (start > done) --start;
    out.Append(input.Slice(done, start));
    const TracedView stretch = input.Slice(start, end);
    AppendRewritten(stretch, ToNormalForm(stretch.text, form), out);
    done = end;
  }
}

void AppendLowercase(TracedView input, TracedText& out) {
  for (size_t at = 0; at < input.text.size();) {
    const Character next = FirstCharacter(input.text.substr(at));
    AppendCodePoint(utf8proc_tolower(next.code_point), out.text);
    if (next.code_point == 0x130) AppendCodePoint(0x307, out.text);  // "İ" keeps its dot
    out.flags.resize(out.text.size(), input.flags[at]);
    at += next.size;
  }
}

absl::Status CheckGrowth(const TracedText& out, size_t limit) {
  return CheckLimit("bytes of normalized text", out.text.size(), limit);
}

absl::Status AppendReplaced(const NormalizerStep& step, TracedView input, size_t limit,
                            RegexSearcher& searcher, TracedText& out) {
  size_t done = 0;
  const auto replace = [&](size_t start, size_t end) {
    out.Append(input.Slice(done, start));
    // An empty match takes after its neighbour.
    const TracedView source = start < end ? input.Slice(start, end)
                              : end > 0   ? input.Slice(end - 1, end)
                                          : input.Slice(0, 1);
    out.Append(step.content, source.AllFlags());
    done = end;
    return CheckGrowth(out, limit);
  };
  GLYD_RETURN_IF_ERROR(searcher.ForEachMatch(*step.pattern, input.text, replace));
  out.Append(input.Slice(done, input.text.size()));
  return absl::OkStatus();
}

}  // namespace

char TracedView::AllFlags() const {
  char all = 0;
  for (const char one : flags) all = static_cast<char>(all | one);
  return all;
}

void TracedText::Append(TracedView more) {
  text += more.text;
  flags += more.flags;
}

void TracedText::Append(std::string_view more, char their_flags) {
  text += more;
  flags.append(more.size(), their_flags);
}

absl::StatusOr<TracedText> Normalize(const Normalizer& normalizer, TracedView input,
                                     RegexSearcher& searcher) {
  const size_t limit = kMaxGrowth * (input.text.size() + 1);
  TracedText current;
  current.Append(input);
  for (const NormalizerStep& step : normalizer) {
    if (current.text.empty()) break;
    const TracedView in = current.view();
    TracedText out;
    switch (step.kind) {
      case Kind::kLowercase:
        AppendLowercase(in, out);
        break;
      case Kind::kStrip: {
        const size_t end = in.text.size() - (step.right ? TrailingSpace(in.text) : 0);
        out.Append(in.Slice(step.left ? LeadingSpace(in.text.substr(0, end)) : 0, end));
        break;
      }
      case Kind::kPrepend:
        out.Append(step.content, in.flags[0]);
        out.Append(in);
        break;
      case Kind::kReplace:
        GLYD_RETURN_IF_ERROR(AppendReplaced(step, in, limit, searcher, out));
        break;
      default:
        AppendNormalForm(in, step.kind, out);
    }
    GLYD_RETURN_IF_ERROR(CheckGrowth(out, limit));
    current = std::move(out);
  }
  return current;
}

}  // namespace glyd
