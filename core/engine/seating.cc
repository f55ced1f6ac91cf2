#include "core/engine/seating.h"

#include <algorithm>

namespace glyd {
namespace {

// With the one that its next step writes.
int64_t PagesWanted(const Run& run) {
  return static_cast<int64_t>(PagesFor(std::max(run.length(), run.computed + 1)));
}

// Those that it shares with a running run, and would only read.
int64_t PagesPinnedFor(const Run& run) {
  const auto pages = absl::MakeConstSpan(run.cache().pages).first(run.computed / kPagePositions);
  return std::count_if(pages.begin(), pages.end(), [](PageRef page) { return page->pins > 0; });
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

bool Fits(const Run& run, const std::list<Run>& running, int64_t pinned, int64_t room) {
  if (running.empty() || Outranks(run, running.front())) return true;
  int64_t with_all = pinned + PagesWanted(run) - PagesPinnedFor(run);
  int64_t with_higher = PagesWanted(run);  // it counts shared pages more than once
  for (const Run& other : running) {
    with_all += std::max<int64_t>(PagesWanted(other) - std::ssize(other.cache().pages), 0);
    if (Outranks(other, run)) {
      with_higher += std::max(PagesWanted(other), std::ssize(other.cache().pages));
    }
  }
  // Exactly `room` was too many, if it was not a page that could not be had.
  return std::min(with_all, with_higher) < room;
}

}  // namespace glyd
