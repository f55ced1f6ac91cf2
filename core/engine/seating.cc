#include "core/engine/seating.h"

#include <algorithm>

namespace glyd {
namespace {

// With the page that its next step writes.
int64_t BytesWanted(const Run& run, const PagePool& pool) {
  return pool.BytesToRun(std::max(run.length(), run.computed + 1), run.in_prompt());
}

// The lasting pages that it shares with a running run, and would only read.
int64_t BytesPinnedFor(const Run& run, const PagePool& pool) {
  const auto pages = absl::MakeConstSpan(run.cache().pages).first(run.computed / kPagePositions);
  return std::count_if(pages.begin(), pages.end(), [](PageRef page) { return page->pins > 0; }) *
         pool.shelves().page_bytes(PageKind::kLasting);
}

}  // namespace

bool NextPageIsComing(const Run& run, const std::list<Run>& running) {
  const int page = run.computed / kPagePositions;
  const int end = (page + 1) * kPagePositions;
  if (run.request().scope.empty() || end >= run.length()) return false;
  return std::any_of(running.begin(), running.end(), [&](const Run& other) {
    return other.in_prompt() && other.computed / kPagePositions == page && end <= other.length() &&
           other.cache().scope == run.request().scope &&
           std::equal(run.tokens.begin(), run.tokens.begin() + end, other.tokens.begin());
  });
}

bool Fits(const Run& run, const std::list<Run>& running, const PagePool& pool, int64_t room) {
  if (running.empty() || Outranks(run, running.front())) return true;
  int64_t with_higher = BytesWanted(run, pool);  // it counts shared pages more than once
  int64_t with_all = pool.shelves().pinned_bytes() + with_higher - BytesPinnedFor(run, pool);
  for (const Run& other : running) {
    const int64_t has = pool.BytesPinned(other.cache());
    const int64_t wanted = std::max(BytesWanted(other, pool), has);
    with_all += wanted - has;
    if (Outranks(other, run)) with_higher += wanted;
  }
  // Exactly `room` was too many, if it was not a page that could not be had.
  return std::min(with_all, with_higher) < room;
}

}  // namespace glyd
