// Where each page's bytes are. When the device is full, idle pages are parked in host memory, and
// past a limit they are dropped. What the bytes mean is the executor's business.
#pragma once

#include <cstdint>
#include <list>
#include <optional>

#include "core/cache/kept_marks.h"
#include "core/cache/prefix_index.h"
#include "kernels/base/host_room.h"

namespace glyd {

// They are of both kinds, and leave out pages that have no bytes.
struct PageCounts {
  int64_t on_device = 0;
  int64_t trailing = 0;  // of those
  int64_t on_host = 0;
  int64_t kept = 0;
  int64_t evictions = 0;  // from the device
  int64_t drops = 0;
};

struct PageOptions {
  int64_t parking_bytes = 0;
  int64_t idle_bytes = INT64_MAX;  // with more on the device, a new page takes their place
  ByPageKind<int64_t> max_kept;    // offered pages that no cache owns
  size_t mark_pages = 0;           // the trailing pages for going on from the start of a page
};

// The longest unused page is first.
struct Shelf {
  std::list<Page> pages;
  ByPageKind<int64_t> counts;
};

// The functions that return nothing do not allocate.
class PageShelves {
 public:
  PageShelves(Executor& executor, PageOptions options);

  int64_t page_bytes(PageKind kind) const { return page_bytes_[kind]; }
  bool parks() const;

  // A new page, pinned once. Unless it `may_evict`, it takes only memory that is free.
  absl::StatusOr<PageRef> NewPage(PageKind kind, bool may_evict = true);
  // The same, as a copy. It is not `intact` if the original has been dropped, even to make room.
  absl::StatusOr<PageRef> Copy(const Page& original, bool& intact);
  // A new page that is not pinned, and will leave just before `next`. There is none if there is no
  // room for it, short of evicting or dropping `next`.
  absl::StatusOr<std::optional<PageRef>> Adopt(PageKind kind, absl::Span<const std::byte> bytes,
                                               std::optional<PageRef> next);

  // Brings a pinned page to the device, if it is parked.
  absl::Status Fetch(Page& page);
  // False if the page has been dropped.
  absl::StatusOr<bool> Read(const Page& page, absl::Span<std::byte> bytes);

  // Moves the page to the end of the shelf where it now belongs. It follows any change to a page.
  void Shelve(PageRef page);
  // It may leave too many trailing pages kept, until LimitKeptMarks.
  void Disown(PageRef page);
  void LimitKeptMarks();
  // Offers the page as the last of `tokens`, as in PrefixIndex::Add, which may throw.
  void Offer(std::string_view scope, const Prefix* parent, absl::Span<const int32_t> tokens,
             PageRef page);
  // Notes that the page's scope has a use for it.
  void Seek(PageRef page);
  const PrefixIndex& index() const { return index_; }

  // Drops parked pages down to their limit, which held ones may have passed.
  void DropExcess();
  // Gives the executor back the memory of one page that is not pinned.
  absl::Status Shrink();
  bool has_idle_page() const;

  int64_t pinned_bytes() const { return BytesOf(pinned_.counts); }
  int64_t device_bytes() const { return BytesOf(on_device_); }
  PageCounts counts() const;

 private:
  int64_t BytesOf(const ByPageKind<int64_t>& counts) const;
  int64_t PagesOf(const ByPageKind<int64_t>& counts) const;
  PageRef Insert(std::list<Page>& made, Shelf& shelf, PageRef next);
  absl::StatusOr<PageId> Allocate(PageKind kind, bool may_evict);
  PageRef NextToLeave();
  absl::StatusOr<PageId> Evict(PageRef page);
  absl::StatusOr<HostBuffer<std::byte>> ParkingPlace(PageKind kind, bool required);
  HostBuffer<std::byte> DropParked();
  void Free(PageKind kind, PageId id);
  absl::StatusOr<PageId> Upload(PageKind kind, absl::Span<const std::byte> bytes);
  void Erase(PageRef page);

  Executor& executor_;
  const PageOptions options_;
  ByPageKind<int64_t> page_bytes_;
  HostRoom host_room_;
  ByPageKind<int64_t> on_device_;
  ByPageKind<int64_t> on_host_;
  int64_t evictions_ = 0;
  int64_t drops_ = 0;
  PrefixIndex index_;
  KeptMarks marks_;

  // Every page is on one shelf. A cache's later pages come before its earlier ones, since only a
  // prefix is of any use.
  Shelf pinned_;
  Shelf idle_;   // on the device
  Shelf kept_;   // there too
  Shelf spare_;  // there too
  Shelf empty_;  // idle, but without bytes, as in a model whose every layer has a window
  Shelf parked_;
  Shelf held_;  // parked too
  Shelf dropped_;
};

}  // namespace glyd
