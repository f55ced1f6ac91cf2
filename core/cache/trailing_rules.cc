#include "core/cache/trailing_rules.h"

#include <algorithm>

#include "core/cache/page.h"

namespace glyd {
namespace {

// A template may rewrite up to this many tokens at the end of a prompt, such as "<think>\n".
constexpr int kRewrittenTokens = 32;

// A chunk may be as long as the window, and this long in any case.
constexpr size_t kLeastChunkPages = 4;

int StartOfPage(int position) { return std::max(position, 0) / kPagePositions * kPagePositions; }

}  // namespace

void Marks::NotePrompt(int end) {
  if (prompt_end == 0) opening = end;
  prompt_end = end;
  shared = 0;
}

void Marks::NoteRewind(int position) {
  reader = 0;
  if (position + 1 >= prompt_end) return;  // a prompt's last token is often computed again
  divergence = position;
  prompt_end = opening = shared = 0;
}

int Marks::BeforePromptEnd() const { return StartOfPage(prompt_end - kRewrittenTokens); }

TrailingUse TrailingChoice::UseOf(size_t page) const {
  const auto has_it = [page](PageRange range) { return range.contains(page); };
  return std::ranges::any_of(required_, has_it) ? TrailingUse::kRequired
         : std::ranges::any_of(marked_, has_it) ? TrailingUse::kMarked
         : std::ranges::any_of(spare_, has_it)  ? TrailingUse::kSpare
                                                : TrailingUse::kNone;
}

TrailingRules::TrailingRules(const TrailingPages& pages)
    : reach_(std::max(pages.reach, 1)),
      skips_(pages.skips),
      behind_(pages.bytes > 0 ? PagesFor(reach_ + 1) : 0),
      chunk_pages_(skips_ ? 1
                          : std::max({behind_, kLeastChunkPages, PagesFor(pages.least_chunk)})) {}

size_t TrailingRules::pages_to_resume() const { return any() ? PagesFor(reach_) : 0; }

size_t TrailingRules::MostPinned(bool in_prompt) const {
  if (!any()) return 0;
  if (!in_prompt) return behind_ + 1;
  return skips_ ? most_pages() : behind_ + chunk_pages_ + 1;
}

int TrailingRules::longest_chunk() const {
  return any() && !skips_ ? std::min(PositionsIn(chunk_pages_), kMaxChunk) : kMaxChunk;
}

PageRange TrailingRules::Taken(int first, int end) const {
  if (!any()) return {};
  return {static_cast<size_t>(std::max(first - reach_, 0) / kPagePositions), PagesFor(end)};
}

PageRange TrailingRules::Behind(int position) const { return Taken(position - 1, position); }

int TrailingRules::ResumePoint(int limit, Has has) const {
  for (size_t page = Taken(limit, limit).end; page-- > Taken(limit, limit).first;) {
    if (!has(page)) limit = PositionsIn(page);
  }
  return limit;
}

TrailingChoice TrailingRules::Choose(const Marks& marks, int first, int end, Has has) const {
  TrailingChoice choice;
  const PageRange taken = Taken(first, end);
  const size_t fresh = PagesFor(first);  // from here on, pages are yet to be computed
  const size_t skipped = skips_ && taken.end > fresh ? taken.end - 1 - fresh : 0;
  choice.required_ = {{{taken.first, fresh}, {fresh + skipped, taken.end}}};
  size_t count = taken.end - taken.first - skipped;

  // False if a page is gone. Part of a mark is of no use, so all of it has to fit.
  auto marked = choice.marked_.begin();
  const auto mark = [&](int position) {
    PageRange range = Behind(position);
    range.end = std::min(range.end, taken.end);
    size_t with_it = count;
    for (size_t page = range.first; page < range.end; ++page) {
      if (page < fresh && !has(page)) return false;
      with_it += choice.UseOf(page) == TrailingUse::kNone;
    }
    if (with_it > most_pages()) return true;
    *marked++ = range;
    count = with_it;
    return true;
  };
  // A scope shares only whole pages, so a mark is at the start of one where it can be.
  const auto mark_page = [&](int position) {
    if (!mark(StartOfPage(position))) mark(StartOfPage(position) + kPagePositions);
  };
  if (first + 1 >= marks.prompt_end) mark(StartOfPage(first));
  mark_page(marks.BeforePromptEnd());
  mark_page(marks.prompt_end - 1);
  mark(marks.shared);
  mark_page(marks.opening - kRewrittenTokens);
  mark(marks.reader);
  mark_page(marks.divergence);

  // The latest pages fill what is left. A chunk writes none that the prompt's end would displace.
  const size_t tail = std::max(PagesFor(marks.prompt_end), most_pages()) - most_pages();
  size_t page = taken.end;
  while (page > 0 && count < most_pages()) {
    --page;
    count += choice.UseOf(page) == TrailingUse::kNone && (page < fresh ? has(page) : page >= tail);
  }
  choice.spare_ = {{{page, fresh}, {std::max({page, fresh, tail}), taken.end}}};
  return choice;
}

}  // namespace glyd
