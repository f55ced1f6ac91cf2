#include "core/cache/kept_marks.h"

#include <algorithm>
#include <climits>

#include "core/cache/prefix_index.h"

namespace glyd {
namespace {

// A conversation is taken to go on this many times for each time that it goes back.
constexpr int kOddsOfGoingOn = 8;

// The order in which marks claim the pages before them.
enum class Rank { kCommon, kLatest, kPassed };

Rank RankOf(const Page& page) {
  return page.prefix->partings > 1 ? Rank::kCommon : page.passed ? Rank::kPassed : Rank::kLatest;
}

void ForTrailingFromNewest(std::list<Page>& kept, auto visit) {
  for (auto page = kept.rbegin(); page != kept.rend(); ++page) {
    if (page->kind == PageKind::kTrailing) visit(*page);
  }
}

}  // namespace

int KeptMarks::Appraise(std::list<Page>& kept) {
  ++appraisals_;
  ForTrailingFromNewest(kept, [](Page& page) { page.worth = 0; });
  for (const Rank rank : {Rank::kCommon, Rank::kLatest, Rank::kPassed}) {
    ForTrailingFromNewest(kept, [&](const Page& last) {
      if (RankOf(last) != rank || !IsMark(*last.prefix)) return;
      const int worth = ClaimWorth(*last.prefix);
      const Prefix* prefix = last.prefix;
      for (size_t i = 0; i < mark_pages_ && prefix != nullptr; ++i, prefix = prefix->parent) {
        for (const PageRef page : prefix->pages[PageKind::kTrailing]) {
          page->worth = std::max(page->worth, worth);
        }
      }
    });
  }
  int least = INT_MAX;
  int64_t seen = 0;
  ForTrailingFromNewest(kept, [&](Page& page) {
    if (seen++ < newest_ && page.worth > 0) page.worth = INT_MAX;
    least = std::min(least, page.worth);
  });
  return least;
}

// Whether a prompt can go on from its end. Lasting pages leave from last to first, so one tells.
bool KeptMarks::IsMark(const Prefix& prefix) const {
  const Prefix* behind = &prefix;
  for (size_t i = 0; i < mark_pages_ && behind != nullptr; ++i, behind = behind->parent) {
    if (behind->pages[PageKind::kTrailing].empty()) return false;
  }
  return !prefix.pages[PageKind::kLasting].empty();
}

// Each page counts for the first mark to claim it, so a conversation's length counts once, however
// many marks it has. A mark that finds its own page claimed serves only for going back.
int KeptMarks::ClaimWorth(const Prefix& mark) const {
  int pages = 0;
  const Prefix* prefix = &mark;
  for (; prefix != nullptr && prefix->claimed != appraisals_; prefix = prefix->parent, ++pages) {
    prefix->claimed = appraisals_;
  }
  if (pages > 0) return pages * kOddsOfGoingOn;
  for (prefix = mark.parent; prefix != nullptr && !IsMark(*prefix); prefix = prefix->parent) {
    ++pages;
  }
  return pages + 1;
}

}  // namespace glyd
