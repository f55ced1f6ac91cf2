#include "core/cache/page_pool.h"

#include <algorithm>
#include <utility>

#include "core/base/guard.h"

namespace glyd {
namespace {

// A scope may keep one sequence's worth of trailing pages for every so many kept tokens.
constexpr int kTokensOfAKeptSequence = 4096;

PageOptions ForShelves(const PoolOptions& options, const TrailingRules& rules) {
  const int64_t lasting = options.kept_tokens / kPagePositions;
  const int64_t sequences = CeilDiv<int64_t>(options.kept_tokens, kTokensOfAKeptSequence);
  const int64_t trailing = std::min(lasting, sequences * static_cast<int64_t>(rules.most_pages()));
  return {
      options.parking_bytes, options.idle_bytes, {{lasting, trailing}}, rules.pages_to_resume()};
}

size_t FirstDropped(const Cache& cache) {
  size_t index = cache.pinned;
  while (index < cache.pages.size() && !cache.pages[index]->dropped()) ++index;
  return index;
}

auto TrailingOf(const Cache& cache) {
  return [&cache](size_t index) {
    const auto own = cache.trailing.find(index);
    return own != cache.trailing.end() && !own->second.page->dropped();
  };
}

// Among its first `count`, none of which is dropped. They come before any that are not offered.
size_t OfferedPages(const Cache& cache, size_t count) {
  while (count > 0 && cache.pages[count - 1]->prefix == nullptr) --count;
  return count;
}

const Prefix* PrefixBefore(const Cache& cache, size_t page) {
  return page > 0 ? cache.pages[page - 1]->prefix : nullptr;
}

bool MustCopy(const Page& page, size_t index, int computed) {
  return PositionsIn(index + 1) > computed && page.read_only();
}

}  // namespace

PagePool::PagePool(Executor& executor, const PoolOptions& options)
    : rules_(executor.cache().trailing()), shelves_(executor, ForShelves(options, rules_)) {}

int PagePool::ResumePoint(const Cache& cache, int limit) const {
  return rules_.ResumePoint(std::min({limit, cache.positions, PositionsIn(FirstDropped(cache))}),
                            TrailingOf(cache));
}

absl::Status PagePool::Prepare(Cache& cache, int& computed, int count, int end) {
  const size_t needed = PagesFor(end);
  if (cache.pages.capacity() < needed) cache.pages.reserve(2 * needed);
  TrailingChoice choice;
  for (bool intact = false; !intact;) {
    FallBack(cache, computed);
    choice = Choose(cache, cache.marks, computed, computed + count);
    Trim(cache, choice);
    GLYD_RETURN_IF_ERROR(PinOwnPages(cache, computed, choice));
    GLYD_ASSIGN_OR_RETURN(intact, CopyWrittenPages(cache, computed));
  }
  for (; cache.pinned < needed; ++cache.pinned) {
    GLYD_ASSIGN_OR_RETURN(const PageRef page, shelves_.NewPage(PageKind::kLasting));
    cache.pages.push_back(page);
  }
  GLYD_RETURN_IF_ERROR(
      AddTrailingPages(cache, {PagesFor(computed), PagesFor(computed + count)}, choice));
  for (const auto& [index, own] : cache.trailing) {
    if (rules_.Behind(cache.marks.shared).contains(index)) shelves_.Seek(own.page);
  }
  return absl::OkStatus();
}

// Goes back to where the cache can go on, and frees the pages that were not pinned after there.
void PagePool::FallBack(Cache& cache, int& computed) {
  const int resume =
      rules_.ResumePoint(std::min(computed, PositionsIn(FirstDropped(cache))), TrailingOf(cache));
  // A pinned page that others read may be the one to write now.
  if (resume < computed && cache.pinned > size_t(resume) / kPagePositions) Unpin(cache);
  computed = resume;
  Shorten(cache, std::max(cache.pinned, PagesFor(computed)));
  ShortenTrailing(cache, PagesFor(computed));
}

// Pinning comes first, so that making room for one page does not evict the next. A page that is to
// be copied stays unpinned: the original need not fit on the device beside its copy.
absl::Status PagePool::PinOwnPages(Cache& cache, int computed, const TrailingChoice& choice) {
  auto& pages = cache.pages;
  const size_t already_pinned = cache.pinned;
  while (cache.pinned < pages.size() && !MustCopy(*pages[cache.pinned], cache.pinned, computed)) {
    AddPins(pages[cache.pinned++], 1);
  }
  for (auto own = cache.trailing.rbegin(); own != cache.trailing.rend(); ++own) {
    const bool required = choice.UseOf(own->first) == TrailingUse::kRequired;
    Set(own->second, required && !MustCopy(*own->second.page, own->first, computed),
        required && own->second.held);
  }

  for (size_t i = already_pinned; i < cache.pinned; ++i) {
    if (absl::Status fetched = Guarded([&] { return shelves_.Fetch(*pages[i]); }); !fetched.ok()) {
      while (cache.pinned > i) AddPins(pages[--cache.pinned], -1);
      return fetched;
    }
  }
  for (auto& [index, own] : cache.trailing) {
    if (own.pinned) GLYD_RETURN_IF_ERROR(shelves_.Fetch(*own.page));
  }
  return absl::OkStatus();
}

// Those that PinOwnPages left. False if one has been dropped meanwhile, which lowers `computed`.
absl::StatusOr<bool> PagePool::CopyWrittenPages(Cache& cache, int& computed) {
  const size_t index = computed / kPagePositions;
  bool intact = true;
  if (cache.pinned < cache.pages.size()) {
    GLYD_ASSIGN_OR_RETURN(const PageRef copy, shelves_.Copy(*cache.pages[index], intact));
    Unhold(cache, index);
    shelves_.Disown(std::exchange(cache.pages[cache.pinned++], copy));
  }
  const auto own = cache.trailing.find(index);
  if (intact && own != cache.trailing.end() && !own->second.pinned) {
    GLYD_ASSIGN_OR_RETURN(const PageRef copy, shelves_.Copy(*own->second.page, intact));
    Disown(own->second);
    own->second = {.page = copy, .pinned = true};
  }
  if (!intact) computed = PositionsIn(index);
  return intact;
}

// The work can do without those that are not required, so they never fail it for lack of memory.
absl::Status PagePool::AddTrailingPages(Cache& cache, PageRange fresh,
                                        const TrailingChoice& choice) {
  for (const auto use : {TrailingUse::kRequired, TrailingUse::kMarked, TrailingUse::kSpare}) {
    for (size_t index = fresh.end; index-- > fresh.first;) {
      if (choice.UseOf(index) != use) continue;
      absl::Status added = Guarded([&]() -> absl::Status {
        std::map<size_t, TrailingPage> made = {{index, {.pinned = true}}};
        GLYD_ASSIGN_OR_RETURN(made[index].page,
                              shelves_.NewPage(PageKind::kTrailing, use != TrailingUse::kSpare));
        cache.trailing.merge(made);
        return absl::OkStatus();
      });
      if (added.ok()) continue;
      return use == TrailingUse::kRequired || !errors::IsOutOfMemory(added) ? added
                                                                            : absl::OkStatus();
    }
  }
  return absl::OkStatus();
}

TrailingChoice PagePool::Choose(const Cache& cache, const Marks& marks, int first, int end) const {
  return rules_.any() ? rules_.Choose(marks, first, end, TrailingOf(cache)) : TrailingChoice();
}

// Lets go of the trailing pages that have no use, and notes which of the others are spare.
void PagePool::Trim(Cache& cache, const TrailingChoice& choice) {
  for (auto own = cache.trailing.begin(); own != cache.trailing.end();) {
    const PageRef page = own->second.page;
    const TrailingUse use = choice.UseOf(own->first);
    page->passed = PositionsIn(own->first + 1) < cache.marks.BeforePromptEnd();
    // Only its one owner can tell that nobody needs it.
    const bool spare =
        use <= TrailingUse::kSpare && !page->sought && (page->spare || page->owners == 1);
    if (std::exchange(page->spare, spare) != spare) shelves_.Shelve(page);
    if (use == TrailingUse::kNone || page->dropped()) {
      Disown(own->second);
      own = cache.trailing.erase(own);
    } else {
      ++own;
    }
  }
  shelves_.LimitKeptMarks();
}

void PagePool::Release(Cache& cache, int positions, bool hold) {
  Unpin(cache);
  Shorten(cache, PagesFor(positions));
  Unhold(cache, 0);
  for (auto& [index, own] : cache.trailing) {
    if (own.held) Set(own, false, false);
  }
  Trim(cache, Choose(cache, cache.marks, positions, positions));
  cache.positions = positions;
  if (hold && shelves_.parks()) Hold(cache);
  shelves_.DropExcess();
}

void PagePool::Hold(Cache& cache) {
  const PageRange required = rules_.Taken(cache.positions, cache.positions);
  for (auto& [index, own] : cache.trailing) {
    if (required.contains(index)) Set(own, false, true);
  }
  for (cache.held = 0; cache.held < cache.pages.size(); ++cache.held)
    ++cache.pages[cache.held]->holds;
  for (size_t i = cache.held; i-- > 0;) shelves_.Shelve(cache.pages[i]);
}

void PagePool::Share(const Cache& from, Cache& to) {
  Cache copy = {
      .pages = from.pages, .marks = from.marks, .positions = from.positions, .scope = from.scope};
  copy.trailing = from.trailing;
  to = std::move(copy);
  for (const PageRef page : to.pages) ++page->owners;
  for (const auto& [index, own] : to.trailing) ++own.page->owners;
}

void PagePool::Offer(Cache& cache, absl::Span<const int32_t> tokens) {
  if (cache.scope.empty()) return;
  const size_t whole = std::min(tokens.size() / kPagePositions, cache.pinned);
  const auto offer = [&](size_t index, PageRef page) {
    shelves_.Offer(cache.scope, PrefixBefore(cache, index), tokens.subspan(PositionsIn(index)),
                   page);
  };
  for (size_t i = OfferedPages(cache, whole); i < whole; ++i) offer(i, cache.pages[i]);
  for (const auto& [index, own] : cache.trailing) {
    if (index < whole && own.page->prefix == nullptr && !own.page->dropped()) {
      offer(index, own.page);
    }
  }
}

int PagePool::Borrow(Cache& cache, const std::string& scope, absl::Span<const int32_t> tokens) {
  const int own = ResumePoint(cache, cache.positions);
  const bool in_scope = cache.scope == scope;
  const size_t first = in_scope ? OfferedPages(cache, own / kPagePositions) : 0;
  std::vector<PageRef> found;
  const Prefix* prefix = PrefixBefore(cache, first);
  for (size_t i = first; i < tokens.size() / kPagePositions; ++i) {
    prefix = shelves_.index().Find(scope, prefix, tokens.subspan(PositionsIn(i)));
    if (prefix == nullptr) break;
    found.push_back(prefix->pages[PageKind::kLasting].front());
  }
  const auto offered = [&](size_t i) -> const std::vector<PageRef>& {
    return (i < first ? cache.pages[i] : found[i - first])->prefix->pages[PageKind::kTrailing];
  };
  const int known = PositionsIn(first + found.size());
  const int reached = rules_.ResumePoint(known, [&](size_t i) { return !offered(i).empty(); });
  // A run that waits borrows again and again, but counts once.
  if (known > own && std::exchange(cache.marks.shared, known) != known &&
      std::cmp_greater_equal(tokens.size(), known + kPagePositions)) {
    int& partings = found.back()->prefix->partings;
    partings = std::min(partings + 1, 2);
  }
  // Being in the scope is worth computing part of a page again.
  if (in_scope ? reached <= own : reached + kPagePositions <= own) return own;

  std::map<size_t, TrailingPage> trailing;
  const PageRange required = rules_.Taken(reached, reached);
  for (size_t i = required.first; i < required.end; ++i) trailing[i].page = offered(i).front();
  found.resize(PagesFor(reached) - first);
  cache.pages.reserve(first + found.size());
  cache.scope = scope;
  const auto take = [&](PageRef page) {
    page->sought |= page->owners++ == 0;
    page->spare = false;
    shelves_.Shelve(page);
  };
  for (const auto& [index, borrowed] : trailing) take(borrowed.page);
  std::for_each(found.rbegin(), found.rend(), take);
  Shorten(cache, first);
  ShortenTrailing(cache, required.first);
  cache.pages.insert(cache.pages.end(), found.begin(), found.end());
  cache.trailing.merge(trailing);
  Trim(cache, Choose(cache, cache.marks, reached, reached));
  return cache.positions = reached;
}

// A restored cache knows of no mark but its last prompt's end.
CacheExtent PagePool::ExtentOf(const Cache& cache, int limit) const {
  CacheExtent extent{.positions = ResumePoint(cache, limit)};
  const Marks marks{.prompt_end = std::min(cache.marks.prompt_end, extent.positions)};
  const TrailingChoice choice = Choose(cache, marks, extent.positions, extent.positions);
  for (const auto& [index, own] : cache.trailing) {
    if (choice.UseOf(index) >= TrailingUse::kMarked) extent.trailing.push_back(index);
  }
  return extent;
}

absl::StatusOr<bool> PagePool::Read(const Cache& cache, PageKind kind, size_t index,
                                    absl::Span<std::byte> bytes) {
  const bool lasting = kind == PageKind::kLasting;
  return shelves_.Read(lasting ? *cache.pages.at(index) : *cache.trailing.at(index).page, bytes);
}

absl::StatusOr<bool> PagePool::Adopt(PageKind kind, absl::Span<const std::byte> bytes,
                                     int positions, Cache& to) {
  if (to.pages.size() == to.pages.capacity()) to.pages.reserve(2 * to.pages.size() + 1);
  std::map<size_t, TrailingPage> made;
  if (kind == PageKind::kTrailing) made[to.pages.size() - 1];

  std::optional<PageRef> newest;
  if (!to.pages.empty() && shelves_.page_bytes(PageKind::kLasting) > 0) newest = to.pages.back();
  if (!to.trailing.empty() && (!newest || to.trailing.contains(to.pages.size() - 1))) {
    newest = to.trailing.rbegin()->second.page;
  }
  GLYD_ASSIGN_OR_RETURN(const std::optional<PageRef> page, shelves_.Adopt(kind, bytes, newest));
  if (!page) {
    Release(to, ResumePoint(to, to.positions));
  } else if (kind == PageKind::kLasting) {
    to.pages.push_back(*page);
    to.positions += positions;
  } else {
    made.begin()->second.page = *page;
    to.trailing.merge(made);
  }
  return page.has_value();
}

int64_t PagePool::BytesToRun(int positions, bool in_prompt) const {
  const size_t pages = PagesFor(positions);
  return static_cast<int64_t>(pages * shelves_.page_bytes(PageKind::kLasting) +
                              std::min(pages, rules_.MostPinned(in_prompt)) *
                                  shelves_.page_bytes(PageKind::kTrailing));
}

int64_t PagePool::BytesPinned(const Cache& cache) const {
  const auto is_pinned = [](const auto& own) { return own.second.pinned; };
  return std::ssize(cache.pages) * shelves_.page_bytes(PageKind::kLasting) +
         std::ranges::count_if(cache.trailing, is_pinned) *
             shelves_.page_bytes(PageKind::kTrailing);
}

absl::Status PagePool::ExplainShortage(const Cache& cache, int tokens, bool in_prompt,
                                       const absl::Status& failure) const {
  const int64_t needed = BytesToRun(tokens, in_prompt);
  const int64_t available = shelves_.device_bytes();
  const bool has_pages = cache.pinned >= PagesFor(tokens) && needed <= available;
  if (has_pages || failure.message().empty()) return failure;
  return NoRoom(
      absl::StrCat("the cache of ", tokens, " tokens needs ", needed,
                   " bytes, and the device has room for ", available, ": ", failure.message()),
      needed, available);
}

// From last to first, which is then the order in which they leave the device.
void PagePool::Unpin(Cache& cache) {
  for (auto own = cache.trailing.rbegin(); own != cache.trailing.rend(); ++own) {
    while (cache.pinned > own->first + 1) AddPins(cache.pages[--cache.pinned], -1);
    if (cache.pinned > 0 || own->second.pinned) Set(own->second, false, own->second.held);
  }
  while (cache.pinned > 0) AddPins(cache.pages[--cache.pinned], -1);
}

void PagePool::Unhold(Cache& cache, size_t pages) {
  while (cache.held > pages) {
    --cache.pages[--cache.held]->holds;
    shelves_.Shelve(cache.pages[cache.held]);
  }
}

// No lasting page from there on is pinned.
void PagePool::Shorten(Cache& cache, size_t pages) {
  Unhold(cache, pages);
  for (; cache.pages.size() > pages; cache.pages.pop_back()) {
    ShortenTrailing(cache, cache.pages.size() - 1);
    shelves_.Disown(cache.pages.back());
  }
}

void PagePool::ShortenTrailing(Cache& cache, size_t pages) {
  while (!cache.trailing.empty() && cache.trailing.rbegin()->first >= pages) {
    Disown(cache.trailing.rbegin()->second);
    cache.trailing.erase(std::prev(cache.trailing.end()));
  }
}

void PagePool::AddPins(PageRef page, int pins) {
  page->pins += pins;
  shelves_.Shelve(page);
}

void PagePool::Set(TrailingPage& own, bool pinned, bool held) {
  own.page->holds += int{held} - int{std::exchange(own.held, held)};
  AddPins(own.page, int{pinned} - int{std::exchange(own.pinned, pinned)});
}

void PagePool::Disown(TrailingPage& own) {
  if (own.pinned || own.held) Set(own, false, false);
  shelves_.Disown(own.page);
}

}  // namespace glyd
