// Cache pages: shared between forks, copied before a write, and parked in host memory when the
// device is full.
#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <vector>

#include "graphs/executor.h"
#include "kernels/support/host_buffer.h"

namespace glyd {

struct Page {
  std::optional<PageId> id;  // on the device,
  HostBuffer<Bf16> parked;   // or else here
  int owners = 1;
  int pins = 0;
  std::list<Page>* shelf = nullptr;
};

// One sequence's pages. The sequence itself knows how many of their positions are valid.
struct Cache {
  std::vector<std::list<Page>::iterator> pages;
  size_t pinned = 0;  // the first so many pages may not leave the device
};

struct PageCounts {
  int64_t on_device = 0;
  int64_t on_host = 0;
  int64_t evictions = 0;
};

inline size_t PagesFor(int positions) { return CeilDiv(positions, kPagePositions); }

// The functions that return nothing do not allocate, except Share and Adopt.
class PagePool {
 public:
  PagePool(Executor& executor, size_t page_values)
      : executor_(executor), page_values_(page_values) {}

  // Pins pages on the device for positions up to `end`, such that those from `begin` on can be
  // written without another cache seeing it. A failure leaves the contents as they were.
  absl::Status Prepare(Cache& cache, int begin, int end);

  // Unpins the cache, and drops the pages that its first `positions` do not need.
  void Release(Cache& cache, int positions);

  // These two fill an empty cache.
  void Share(const Cache& from, int positions, Cache& to);
  void Adopt(std::vector<HostBuffer<Bf16>> pages, Cache& to);

  absl::Status Read(const Page& page, absl::Span<Bf16> values);

  // Gives the executor back the memory of one page that is not pinned.
  absl::Status Shrink();

  bool has_idle_page() const { return !idle_.empty(); }
  PageCounts counts() const { return counts_; }

 private:
  using PageRef = std::list<Page>::iterator;

  absl::StatusOr<PageId> Allocate();
  absl::StatusOr<PageId> Evict();
  void Free(PageId id);
  absl::Status Fetch(Page& page);
  absl::StatusOr<PageRef> NewPinnedPage(const Page* original);
  void AddPins(PageRef page, int pins);
  void Disown(PageRef page);

  Executor& executor_;
  const size_t page_values_;
  PageCounts counts_;

  // Every page is on one shelf.
  std::list<Page> pinned_;
  std::list<Page> idle_;  // on the device, the longest unused first
  std::list<Page> parked_;
};

}  // namespace glyd
