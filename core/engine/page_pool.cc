#include "core/engine/page_pool.h"

#include <algorithm>
#include <utility>

#include "core/engine/guard.h"

namespace glyd {

absl::Status PagePool::Prepare(Cache& cache, int begin, int end) {
  auto& pages = cache.pages;
  const size_t first_written = begin / kPagePositions;
  const size_t needed = PagesFor(end);
  if (pages.capacity() < needed) pages.reserve(2 * needed);

  // Pinning comes first, so that making room for one page does not evict the next. A page that is
  // to be copied stays unpinned: the original need not fit on the device beside its copy.
  const auto must_copy = [&](size_t i) { return i >= first_written && pages[i]->owners > 1; };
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

  for (; cache.pinned < needed; ++cache.pinned) {
    if (cache.pinned == pages.size()) {
      GLYD_ASSIGN_OR_RETURN(const PageRef page, NewPinnedPage(nullptr));
      pages.push_back(page);
    } else {
      GLYD_ASSIGN_OR_RETURN(const PageRef copy, NewPinnedPage(&*pages[cache.pinned]));
      Disown(std::exchange(pages[cache.pinned], copy));
    }
  }
  return absl::OkStatus();
}

void PagePool::Release(Cache& cache, int positions) {
  while (cache.pinned > 0) AddPins(cache.pages[--cache.pinned], -1);
  for (; cache.pages.size() > PagesFor(positions); cache.pages.pop_back()) {
    Disown(cache.pages.back());
  }
}

void PagePool::Share(const Cache& from, int positions, Cache& to) {
  to.pages = from.pages;
  to.pages.resize(PagesFor(positions));
  for (const PageRef page : to.pages) ++page->owners;
}

void PagePool::Adopt(std::vector<HostBuffer<Bf16>> pages, Cache& to) {
  to.pages.reserve(pages.size());
  for (HostBuffer<Bf16>& values : pages) {
    to.pages.push_back(
        parked_.insert(parked_.end(), Page{.parked = std::move(values), .shelf = &parked_}));
    ++counts_.on_host;
  }
}

absl::Status PagePool::Read(const Page& page, absl::Span<Bf16> values) {
  if (page.id) return executor_.ReadPage(*page.id, values);
  std::copy_n(page.parked.data(), page_values_, values.data());
  return absl::OkStatus();
}

absl::Status PagePool::Shrink() {
  GLYD_ASSIGN_OR_RETURN(const PageId id, Evict());
  Free(id);
  return absl::OkStatus();
}

absl::StatusOr<PageId> PagePool::Allocate() {
  absl::StatusOr<PageId> id = executor_.AllocatePage();
  if (id.ok()) ++counts_.on_device;
  return absl::IsResourceExhausted(id.status()) && has_idle_page() ? Evict() : id;
}

absl::StatusOr<PageId> PagePool::Evict() {
  const auto page = idle_.begin();
  GLYD_ASSIGN_OR_RETURN(auto values, HostBuffer<Bf16>::Allocate(page_values_));
  GLYD_RETURN_IF_ERROR(Read(*page, values.span()));
  page->parked = std::move(values);
  const PageId id = *std::exchange(page->id, std::nullopt);
  AddPins(page, 0);
  ++counts_.on_host;
  ++counts_.evictions;
  return id;
}

void PagePool::Free(PageId id) {
  executor_.FreePage(id);
  --counts_.on_device;
}

absl::Status PagePool::Fetch(Page& page) {
  if (page.id) return absl::OkStatus();
  GLYD_ASSIGN_OR_RETURN(const PageId id, Allocate());
  absl::Status written = Guarded([&] { return executor_.WritePage(id, page.parked.span()); });
  if (!written.ok()) {
    Free(id);
    return written;
  }
  page.id = id;
  page.parked = {};
  --counts_.on_host;
  return absl::OkStatus();
}

absl::StatusOr<PagePool::PageRef> PagePool::NewPinnedPage(const Page* original) {
  GLYD_ASSIGN_OR_RETURN(const PageId id, Allocate());
  absl::Status made = Guarded([&] {
    if (original != nullptr) {
      GLYD_RETURN_IF_ERROR(original->id ? executor_.CopyPage(*original->id, id)
                                        : executor_.WritePage(id, original->parked.span()));
    }
    pinned_.push_front({.id = id, .pins = 1, .shelf = &pinned_});
    return absl::OkStatus();
  });
  if (made.ok()) return pinned_.begin();
  Free(id);
  return made;
}

// Also moves the page to the end of the shelf where it now belongs.
void PagePool::AddPins(PageRef page, int pins) {
  page->pins += pins;
  std::list<Page>& shelf = page->pins > 0 ? pinned_ : page->id ? idle_ : parked_;
  shelf.splice(shelf.end(), *std::exchange(page->shelf, &shelf), page);
}

void PagePool::Disown(PageRef page) {
  if (--page->owners > 0) return;
  if (page->id) {
    Free(*page->id);
  } else {
    --counts_.on_host;
  }
  page->shelf->erase(page);
}

}  // namespace glyd
