#include "core/cache/page_pool.h"

#include <algorithm>
#include <utility>

#include "core/base/guard.h"

namespace glyd {
namespace {

size_t FirstDropped(const Cache& cache) {
  size_t index = cache.pinned;
  while (index < cache.pages.size() && !cache.pages[index]->dropped()) ++index;
  return index;
}

int PositionsIn(size_t pages) { return static_cast<int>(pages) * kPagePositions; }

// Among its first `count`, none of which is dropped. They come before any that are not offered.
size_t OfferedPages(const Cache& cache, size_t count) {
  while (count > 0 && cache.pages[count - 1]->prefix == nullptr) --count;
  return count;
}

const Prefix* PrefixBefore(const Cache& cache, size_t page) {
  return page > 0 ? cache.pages[page - 1]->prefix : nullptr;
}

}  // namespace

int Cache::ResumePoint(int limit) const {
  return std::min({limit, positions, PositionsIn(FirstDropped(*this))});
}

absl::Status PagePool::Prepare(Cache& cache, int& computed, int end) {
  auto& pages = cache.pages;
  Shorten(cache, FirstDropped(cache));
  computed = std::min(computed, PositionsIn(pages.size()));
  const size_t first_written = computed / kPagePositions;
  const size_t needed = PagesFor(end);
  if (pages.capacity() < needed) pages.reserve(2 * needed);

  // Pinning comes first, so that making room for one page does not evict the next. A page that is
  // to be copied stays unpinned: the original need not fit on the device beside its copy.
  const auto must_copy = [&](size_t i) {
    return i >= first_written && (pages[i]->owners > 1 || pages[i]->prefix != nullptr);
  };
  const size_t already_pinned = cache.pinned;
  for (; cache.pinned < pages.size() && !must_copy(cache.pinned); ++cache.pinned) {
    AddPins(pages[cache.pinned], 1);
  }
  for (size_t i = already_pinned; i < cache.pinned; ++i) {
    if (absl::Status fetched = Guarded([&] { return Fetch(*pages[i]); }); !fetched.ok()) {
      while (cache.pinned > i) AddPins(pages[--cache.pinned], -1);
      return fetched;
    }
  }

  while (cache.pinned < needed) GLYD_RETURN_IF_ERROR(PinFreshPage(cache, computed));
  return absl::OkStatus();
}

void PagePool::Release(Cache& cache, int positions) {
  while (cache.pinned > 0) AddPins(cache.pages[--cache.pinned], -1);
  Shorten(cache, PagesFor(positions));
  Unhold(cache, 0);
  while (counts_.on_host > options_.max_parked && !parked_.empty()) DropParked();
  cache.positions = positions;
}

void PagePool::Hold(Cache& cache) {
  if (options_.max_parked == 0) return;
  for (cache.held = 0; cache.held < cache.pages.size(); ++cache.held)
    ++cache.pages[cache.held]->holds;
  for (size_t i = cache.held; i-- > 0;) AddPins(cache.pages[i], 0);
}

void PagePool::Unhold(Cache& cache, size_t pages) {
  while (cache.held > pages) {
    --cache.pages[--cache.held]->holds;
    AddPins(cache.pages[cache.held], 0);
  }
}

void PagePool::Shorten(Cache& cache, size_t pages) {
  Unhold(cache, pages);
  for (; cache.pages.size() > pages; cache.pages.pop_back()) Disown(cache.pages.back());
}

void PagePool::Share(const Cache& from, Cache& to) {
  to.scope = from.scope;
  to.pages = from.pages;
  to.positions = from.positions;
  for (const PageRef page : to.pages) ++page->owners;
}

void PagePool::Offer(Cache& cache, absl::Span<const int32_t> tokens) {
  if (cache.scope.empty()) return;
  const size_t whole = std::min(tokens.size() / kPagePositions, cache.pinned);
  for (size_t i = OfferedPages(cache, whole); i < whole; ++i) {
    const PageRef page = cache.pages[i];
    index_.Add(cache.scope, PrefixBefore(cache, i), tokens.subspan(PositionsIn(i)), page);
    // A page is kept only while it has no twin.
    if (const PageRef twin = page->prefix->pages.front(); twin->owners == 0) Erase(twin);
  }
}

int PagePool::Borrow(Cache& cache, const std::string& scope, absl::Span<const int32_t> tokens) {
  const int own = cache.ResumePoint(cache.positions);
  const bool in_scope = cache.scope == scope;
  const size_t first = in_scope ? OfferedPages(cache, own / kPagePositions) : 0;
  std::vector<PageRef> found;
  const Prefix* prefix = PrefixBefore(cache, first);
  for (size_t i = first; i < tokens.size() / kPagePositions; ++i) {
    prefix = index_.Find(scope, prefix, tokens.subspan(PositionsIn(i)));
    if (prefix == nullptr) break;
    found.push_back(prefix->pages.front());
  }
  // Being in the scope is worth computing part of a page again.
  const int reached = PositionsIn(first + found.size());
  if (in_scope ? reached <= own : reached + kPagePositions <= own) return own;

  cache.pages.reserve(first + found.size());
  cache.scope = scope;
  for (auto page = found.rbegin(); page != found.rend(); ++page) {
    ++(*page)->owners;
    AddPins(*page, 0);
  }
  Shorten(cache, first);
  cache.pages.insert(cache.pages.end(), found.begin(), found.end());
  return cache.positions = reached;
}

absl::StatusOr<bool> PagePool::Adopt(absl::Span<const std::byte> bytes, int positions, Cache& to) {
  std::list<Page>& shelf = options_.max_parked > 0 ? parked_ : idle_;
  std::list<Page> made(1);
  Page& page = made.front();
  if (to.pages.size() == to.pages.capacity()) to.pages.reserve(2 * to.pages.size() + 1);
  if (options_.max_parked > 0) {
    GLYD_ASSIGN_OR_RETURN(page.parked, ParkingPlace(false));
    if (page.dropped()) return false;
    std::copy(bytes.begin(), bytes.end(), page.parked.data());
    ++counts_.on_host;
  } else {
    const absl::StatusOr<PageId> id = Upload(bytes);
    if (errors::IsOutOfMemory(id.status())) return false;
    GLYD_ASSIGN_OR_RETURN(page.id, id);
  }
  const bool follows = !to.pages.empty() && to.pages.back()->shelf == &shelf;
  const bool useful = follows || to.pages.empty();
  page.shelf = &shelf;
  const auto added = made.begin();
  shelf.splice(follows ? to.pages.back() : shelf.end(), made);
  to.pages.push_back(added);
  to.positions += positions;
  if (!useful) Release(to, to.ResumePoint(to.positions));
  return useful;
}

absl::StatusOr<bool> PagePool::Read(const Page& page, absl::Span<std::byte> bytes) {
  if (page.id) GLYD_RETURN_IF_ERROR(executor_.ReadPage(*page.id, bytes));
  std::copy_n(page.parked.data(), page.parked.size(), bytes.data());
  return !page.dropped();
}

absl::Status PagePool::Shrink() {
  GLYD_ASSIGN_OR_RETURN(const PageId id, Evict());
  Free(id);
  return absl::OkStatus();
}

absl::Status PagePool::ExplainShortage(const Cache& cache, int tokens,
                                       const absl::Status& failure) const {
  if (cache.pinned >= PagesFor(tokens) || failure.message().empty()) return failure;
  const int64_t needed = static_cast<int64_t>(PagesFor(tokens)) * options_.bytes;
  const int64_t available = counts_.on_device * options_.bytes;
  return NoRoom(
      absl::StrCat("the cache of ", tokens, " tokens needs ", needed,
                   " bytes, and the device has room for ", available, ": ", failure.message()),
      needed, available);
}

PageCounts PagePool::counts() const {
  PageCounts counts = counts_;
  counts.pinned = std::ssize(pinned_);
  counts.kept = std::ssize(kept_);
  return counts;
}

absl::StatusOr<PageId> PagePool::Allocate() {
  if (std::ssize(idle_) + std::ssize(kept_) > options_.max_idle) return Evict();
  absl::StatusOr<PageId> id = executor_.AllocatePage(PageKind::kLasting);
  if (id.ok()) ++counts_.on_device;
  return errors::IsOutOfMemory(id.status()) && has_idle_page() ? Evict() : id;
}

absl::StatusOr<PageId> PagePool::Evict() {
  if (!kept_.empty()) {
    const PageId id = *std::exchange(kept_.front().id, std::nullopt);
    Erase(kept_.begin());
    return id;
  }
  const auto page = idle_.begin();
  GLYD_ASSIGN_OR_RETURN(auto place, ParkingPlace(page->holds > 0));
  const bool parks = place.size() > 0;
  if (parks) GLYD_RETURN_IF_ERROR(Read(*page, place.span()).status());
  page->parked = std::move(place);
  const PageId id = *std::exchange(page->id, std::nullopt);
  AddPins(page, 0);
  ++(parks ? counts_.on_host : counts_.drops);
  ++counts_.evictions;
  return id;
}

// At the limit, or once the host is short, it is that of the longest unused page. Failing that it
// is empty, unless it is `required`.
absl::StatusOr<HostBuffer<std::byte>> PagePool::ParkingPlace(bool required) {
  if (counts_.on_host >= options_.max_parked || !host_room_.Claim(options_.bytes).ok()) {
    if (!parked_.empty()) return DropParked();
    if (!required) return HostBuffer<std::byte>();
    GLYD_RETURN_IF_ERROR(host_room_.Claim(options_.bytes));
  }
  return HostBuffer<std::byte>::Allocate(options_.bytes, From::kSystem);
}

HostBuffer<std::byte> PagePool::DropParked() {
  HostBuffer<std::byte> place = std::exchange(parked_.front().parked, {});
  AddPins(parked_.begin(), 0);
  --counts_.on_host;
  ++counts_.drops;
  return place;
}

void PagePool::Free(PageId id) {
  executor_.FreePage(id);
  --counts_.on_device;
}

absl::StatusOr<PageId> PagePool::Upload(absl::Span<const std::byte> bytes) {
  GLYD_ASSIGN_OR_RETURN(const PageId id, Allocate());
  absl::Status written = Guarded([&] { return executor_.WritePage(id, bytes); });
  if (written.ok()) return id;
  Free(id);
  return written;
}

absl::Status PagePool::Fetch(Page& page) {
  if (page.id) return absl::OkStatus();
  GLYD_ASSIGN_OR_RETURN(page.id, Upload(page.parked.span()));
  page.parked = {};
  --counts_.on_host;
  return absl::OkStatus();
}

// The first page that is not pinned: a new one, or a copy of one that others may read.
absl::Status PagePool::PinFreshPage(Cache& cache, int& computed) {
  const Page* original = cache.pinned < cache.pages.size() ? &*cache.pages[cache.pinned] : nullptr;
  const std::optional<PageId> former = original ? original->id : std::nullopt;
  GLYD_ASSIGN_OR_RETURN(const PageId id, Allocate());
  absl::Status made = Guarded([&] {
    // Where the original itself has made room, its bytes are still in place.
    if (original != nullptr && former != id) {
      if (original->dropped()) {
        computed = std::min(computed, PositionsIn(cache.pinned));
      } else {
        GLYD_RETURN_IF_ERROR(original->id ? executor_.CopyPage(*original->id, id)
                                          : executor_.WritePage(id, original->parked.span()));
      }
    }
    pinned_.push_front({.id = id, .pins = 1, .shelf = &pinned_});
    return absl::OkStatus();
  });
  if (!made.ok()) {
    Free(id);
    return made;
  }
  Shorten(cache, cache.pinned++);
  cache.pages.push_back(pinned_.begin());
  return absl::OkStatus();
}

// Also moves the page to the end of the shelf where it now belongs.
void PagePool::AddPins(PageRef page, int pins) {
  page->pins += pins;
  if (page->dropped()) index_.Remove(page);
  std::list<Page>& shelf = page->pins > 0      ? pinned_
                           : page->owners == 0 ? kept_
                           : page->id          ? idle_
                           : page->dropped()   ? dropped_
                           : page->holds > 0   ? held_
                                               : parked_;
  shelf.splice(shelf.end(), *std::exchange(page->shelf, &shelf), page);
}

void PagePool::Disown(PageRef page) {
  if (--page->owners > 0) return;
  if (!page->id || page->prefix == nullptr || page->prefix->pages.size() > 1) return Erase(page);
  AddPins(page, 0);
  if (std::ssize(kept_) > options_.max_kept) Erase(kept_.begin());
}

void PagePool::Erase(PageRef page) {
  index_.Remove(page);
  if (page->id) {
    Free(*page->id);
  } else if (!page->dropped()) {
    --counts_.on_host;
  }
  page->shelf->erase(page);
}

}  // namespace glyd
