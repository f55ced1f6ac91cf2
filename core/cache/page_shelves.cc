#include "core/cache/page_shelves.h"

#include <algorithm>
#include <utility>

#include "core/base/guard.h"

namespace glyd {

PageShelves::PageShelves(Executor& executor, PageOptions options)
    : executor_(executor),
      options_(options),
      marks_(options.mark_pages, options.max_kept[PageKind::kTrailing] / 4) {
  for (const PageKind kind : kPageKinds) {
    page_bytes_[kind] = static_cast<int64_t>(executor.cache().page_bytes(kind));
  }
}

bool PageShelves::parks() const { return options_.parking_bytes >= BytesOf({{1, 1}}); }

absl::StatusOr<PageRef> PageShelves::NewPage(PageKind kind, bool may_evict) {
  std::list<Page> made;
  Page& page = made.emplace_back(Page{.kind = kind, .pins = 1});
  GLYD_ASSIGN_OR_RETURN(page.id, Allocate(kind, may_evict));
  return Insert(made, pinned_, pinned_.pages.end());
}

absl::StatusOr<PageRef> PageShelves::Copy(const Page& original, bool& intact) {
  const std::optional<PageId> former = original.id;
  GLYD_ASSIGN_OR_RETURN(const PageRef copy, NewPage(original.kind));
  // Where the original itself has made room, its bytes are still in place.
  intact = former == copy->id || !original.dropped();
  if (former == copy->id || !intact) return copy;
  absl::Status copied = Guarded([&] {
    return original.id ? executor_.CopyPage(*original.id, *copy->id)
                       : executor_.WritePage(*copy->id, original.parked.span());
  });
  if (copied.ok()) return copy;
  Erase(copy);
  return copied;
}

absl::StatusOr<std::optional<PageRef>> PageShelves::Adopt(PageKind kind,
                                                          absl::Span<const std::byte> bytes,
                                                          std::optional<PageRef> next) {
  std::list<Page> made;
  Page& page = made.emplace_back(Page{.kind = kind});
  if (page_bytes_[kind] == 0) {
    page.id = kNoPage;
    return Insert(made, empty_, empty_.pages.end());
  }
  if (parks()) {
    GLYD_ASSIGN_OR_RETURN(page.parked, ParkingPlace(kind, false));
    if (page.dropped()) return std::nullopt;
    std::copy(bytes.begin(), bytes.end(), page.parked.data());
    ++on_host_[kind];
  } else {
    const absl::StatusOr<PageId> id = Upload(kind, bytes);
    if (errors::IsOutOfMemory(id.status())) return std::nullopt;
    GLYD_ASSIGN_OR_RETURN(page.id, id);
  }
  Shelf& shelf = parks() ? parked_ : idle_;
  if (!next) return Insert(made, shelf, shelf.pages.end());
  if ((*next)->shelf == &shelf) return Insert(made, shelf, *next);
  Erase(Insert(made, shelf, shelf.pages.end()));
  return std::nullopt;
}

absl::Status PageShelves::Fetch(Page& page) {
  if (page.id) return absl::OkStatus();
  GLYD_ASSIGN_OR_RETURN(page.id, Upload(page.kind, page.parked.span()));
  page.parked = {};
  --on_host_[page.kind];
  return absl::OkStatus();
}

absl::StatusOr<bool> PageShelves::Read(const Page& page, absl::Span<std::byte> bytes) {
  if (page.id && page.id != kNoPage) GLYD_RETURN_IF_ERROR(executor_.ReadPage(*page.id, bytes));
  std::copy_n(page.parked.data(), page.parked.size(), bytes.data());
  return !page.dropped();
}

void PageShelves::Shelve(PageRef page) {
  if (page->dropped()) index_.Remove(page);
  Shelf& shelf = page->pins > 0        ? pinned_
                 : page->owners == 0   ? kept_
                 : page->id == kNoPage ? empty_
                 : page->id            ? (page->spare ? spare_ : idle_)
                 : page->dropped()     ? dropped_
                 : page->holds > 0     ? held_
                                       : parked_;
  Shelf& former = *std::exchange(page->shelf, &shelf);
  --former.counts[page->kind];
  ++shelf.counts[page->kind];
  shelf.pages.splice(shelf.pages.end(), former.pages, page);
}

void PageShelves::Disown(PageRef page) {
  if (--page->owners > 0) return;
  if (!page->id || page->spare || page->prefix == nullptr) return Erase(page);
  const PageKind kind = page->kind;
  // A page is kept only while it has no twin.
  if (const std::vector<PageRef>& twins = page->prefix->pages[kind]; twins.size() > 1) {
    Seek(twins[twins.front() == page ? 1 : 0]);
    return Erase(page);
  }
  Shelve(page);
  if (kind == PageKind::kTrailing || kept_.counts[kind] <= options_.max_kept[kind]) return;
  Erase(std::ranges::find(kept_.pages, kind, &Page::kind));
}

// Of equals the newest goes: where chats take turns, the oldest is the next to be wanted.
void PageShelves::LimitKeptMarks() {
  constexpr PageKind kKind = PageKind::kTrailing;
  const auto too_many = [&] { return kept_.counts[kKind] > options_.max_kept[kKind]; };
  while (too_many()) {
    const int least = marks_.Appraise(kept_.pages);
    for (auto next = kept_.pages.end(); next != kept_.pages.begin() && too_many();) {
      const auto page = std::prev(next);
      if (page->kind == kKind && page->worth == least) {
        Erase(page);
      } else {
        next = page;
      }
    }
  }
}

void PageShelves::Offer(std::string_view scope, const Prefix* parent,
                        absl::Span<const int32_t> tokens, PageRef page) {
  index_.Add(scope, parent, tokens, page);
  const PageRef twin = page->prefix->pages[page->kind].front();
  if (twin->owners > 0) return;
  Erase(twin);
  Seek(page);
}

void PageShelves::Seek(PageRef page) {
  page->sought = true;
  if (std::exchange(page->spare, false)) Shelve(page);
}

void PageShelves::DropExcess() {
  while (BytesOf(on_host_) > options_.parking_bytes && !parked_.pages.empty()) DropParked();
}

absl::Status PageShelves::Shrink() {
  const PageRef page = NextToLeave();
  const PageKind kind = page->kind;
  GLYD_ASSIGN_OR_RETURN(const PageId id, Evict(page));
  Free(kind, id);
  return absl::OkStatus();
}

bool PageShelves::has_idle_page() const {
  return !spare_.pages.empty() || !kept_.pages.empty() || !idle_.pages.empty();
}

PageCounts PageShelves::counts() const {
  return {.on_device = PagesOf(on_device_),
          .trailing = on_device_[PageKind::kTrailing],
          .on_host = PagesOf(on_host_),
          .kept = PagesOf(kept_.counts),
          .evictions = evictions_,
          .drops = drops_};
}

int64_t PageShelves::BytesOf(const ByPageKind<int64_t>& counts) const {
  int64_t bytes = 0;
  for (const PageKind kind : kPageKinds) bytes += counts[kind] * page_bytes_[kind];
  return bytes;
}

int64_t PageShelves::PagesOf(const ByPageKind<int64_t>& counts) const {
  int64_t pages = 0;
  for (const PageKind kind : kPageKinds) pages += page_bytes_[kind] > 0 ? counts[kind] : 0;
  return pages;
}

PageRef PageShelves::Insert(std::list<Page>& made, Shelf& shelf, PageRef next) {
  const auto page = made.begin();
  page->shelf = &shelf;
  ++shelf.counts[page->kind];
  shelf.pages.splice(next, made);
  return page;
}

// An evicted page of the same kind is not freed, but hands over its memory as it is.
absl::StatusOr<PageId> PageShelves::Allocate(PageKind kind, bool may_evict) {
  if (page_bytes_[kind] == 0) return kNoPage;
  for (;;) {
    if (BytesOf(spare_.counts) + BytesOf(kept_.counts) + BytesOf(idle_.counts) <=
        options_.idle_bytes) {
      absl::StatusOr<PageId> id = executor_.AllocatePage(kind);
      if (id.ok()) ++on_device_[kind];
      if (!errors::IsOutOfMemory(id.status()) || !has_idle_page()) return id;
    }
    if (!may_evict) return errors::OutOfMemory("no memory is free");
    const PageRef leaving = NextToLeave();
    const PageKind its_kind = leaving->kind;
    GLYD_ASSIGN_OR_RETURN(const PageId id, Evict(leaving));
    if (its_kind == kind) return id;
    Free(its_kind, id);
  }
}

PageRef PageShelves::NextToLeave() {
  return (!spare_.pages.empty() ? spare_ : !kept_.pages.empty() ? kept_ : idle_).pages.begin();
}

absl::StatusOr<PageId> PageShelves::Evict(PageRef page) {
  const PageId id = *page->id;
  if (page->shelf == &idle_) {
    GLYD_ASSIGN_OR_RETURN(auto place, ParkingPlace(page->kind, page->holds > 0));
    const bool parked = place.size() > 0;
    if (parked) GLYD_RETURN_IF_ERROR(Read(*page, place.span()).status());
    page->parked = std::move(place);
    ++(parked ? on_host_[page->kind] : drops_);
    ++evictions_;
  }
  page->id.reset();
  if (page->owners == 0) {
    Erase(page);
  } else {
    Shelve(page);
  }
  return id;
}

// At the limit, or once the host is short, it takes the place of the longest unused pages. Failing
// that it is empty, unless it is `required`.
absl::StatusOr<HostBuffer<std::byte>> PageShelves::ParkingPlace(PageKind kind, bool required) {
  const int64_t bytes = page_bytes_[kind];
  while (!parks() || BytesOf(on_host_) + bytes > options_.parking_bytes ||
         !host_room_.Claim(bytes).ok()) {
    if (parked_.pages.empty()) {
      if (!required) return HostBuffer<std::byte>();
      GLYD_RETURN_IF_ERROR(host_room_.Claim(bytes));
      break;
    }
    if (auto place = DropParked(); std::cmp_equal(place.size(), bytes)) return place;
  }
  return HostBuffer<std::byte>::Allocate(bytes, From::kSystem);
}

HostBuffer<std::byte> PageShelves::DropParked() {
  const auto page = parked_.pages.begin();
  HostBuffer<std::byte> place = std::exchange(page->parked, {});
  Shelve(page);
  --on_host_[page->kind];
  ++drops_;
  return place;
}

void PageShelves::Free(PageKind kind, PageId id) {
  if (id == kNoPage) return;
  executor_.FreePage(id);
  --on_device_[kind];
}

absl::StatusOr<PageId> PageShelves::Upload(PageKind kind, absl::Span<const std::byte> bytes) {
  GLYD_ASSIGN_OR_RETURN(const PageId id, Allocate(kind, true));
  absl::Status written = Guarded([&] { return executor_.WritePage(id, bytes); });
  if (written.ok()) return id;
  Free(kind, id);
  return written;
}

void PageShelves::Erase(PageRef page) {
  index_.Remove(page);
  if (page->id) {
    Free(page->kind, *page->id);
  } else if (!page->dropped()) {
    --on_host_[page->kind];
  }
  --page->shelf->counts[page->kind];
  page->shelf->pages.erase(page);
}

}  // namespace glyd
