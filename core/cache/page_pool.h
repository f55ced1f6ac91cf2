// The KV cache's pages: shared between forks, and copied before a write. When the device is full,
// idle ones are parked in host memory, and past a limit they are dropped, to be computed again.
// What a page's bytes mean is the executor's business.
#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <vector>

#include "graphs/executor.h"
#include "kernels/base/host_buffer.h"
#include "kernels/base/host_room.h"

namespace glyd {

struct Page {
  bool dropped() const { return !id && parked.size() == 0; }

  std::optional<PageId> id;      // on the device,
  HostBuffer<std::byte> parked;  // or else here, or nowhere
  int owners = 1;
  int pins = 0;
  int holds = 0;
  std::list<Page>* shelf = nullptr;
};

// One sequence's pages.
struct Cache {
  // The last position at or before `limit` from which a released cache can go on.
  int ResumePoint(int limit) const;

  std::vector<std::list<Page>::iterator> pages;
  size_t pinned = 0;  // the first so many pages may not leave the device
  size_t held = 0;    // and the first so many may not be dropped
  int positions = 0;  // those that were computed when the cache was last released
};

struct PageCounts {
  int64_t on_device = 0;
  int64_t on_host = 0;
  int64_t evictions = 0;  // from the device
  int64_t drops = 0;
};

struct PageOptions {
  int64_t bytes = 0;  // of one page
  int64_t max_parked = 0;
  int64_t max_idle = INT64_MAX;  // with more on the device, a new page takes the place of one
};

inline size_t PagesFor(int positions) { return CeilDiv(positions, kPagePositions); }

// The functions that return nothing do not allocate, except Share.
class PagePool {
 public:
  PagePool(Executor& executor, PageOptions options) : executor_(executor), options_(options) {}

  // Pins pages on the device for positions up to `end`, such that those from `computed` on can be
  // written without another cache seeing it. Whether or not it fails, it lowers `computed` to the
  // positions that are still there.
  absl::Status Prepare(Cache& cache, int& computed, int end);

  // Unpins the cache, and frees the pages that its first `positions` do not need.
  void Release(Cache& cache, int positions);

  // Keeps a released cache's pages from being dropped, until it is next released. It is for a reply
  // that has paused, whose bits would change if a GPU computed them again as a prompt. Where no
  // page is ever parked, it does nothing.
  void Hold(Cache& cache);

  // Fills an empty cache.
  void Share(const Cache& from, Cache& to);

  // Adds a page with that many positions to a cache of whole pages. False if there is no room for
  // it, short of dropping the cache's own.
  absl::StatusOr<bool> Adopt(absl::Span<const std::byte> bytes, int positions, Cache& to);

  // False if the page has been dropped.
  absl::StatusOr<bool> Read(const Page& page, absl::Span<std::byte> bytes);

  // Gives the executor back the memory of one page that is not pinned.
  absl::Status Shrink();

  // Adds the figures to a `failure` that came of having no room for a cache of that many tokens.
  absl::Status ExplainShortage(const Cache& cache, int tokens, const absl::Status& failure) const;

  bool has_idle_page() const { return !idle_.empty(); }
  PageCounts counts() const { return counts_; }

 private:
  using PageRef = std::list<Page>::iterator;

  absl::StatusOr<PageId> Allocate();
  absl::StatusOr<PageId> Evict();
  absl::StatusOr<HostBuffer<std::byte>> ParkingPlace(bool required);
  HostBuffer<std::byte> DropParked();
  void Free(PageId id);
  absl::StatusOr<PageId> Upload(absl::Span<const std::byte> bytes);
  absl::Status Fetch(Page& page);
  absl::Status PinFreshPage(Cache& cache, int& computed);
  void Unhold(Cache& cache, size_t pages);
  void Shorten(Cache& cache, size_t pages);
  void AddPins(PageRef page, int pins);
  void Disown(PageRef page);

  Executor& executor_;
  const PageOptions options_;
  HostRoom host_room_;
  PageCounts counts_;

  // Every page is on one shelf, the longest unused first. A cache's later pages come before its
  // earlier ones, since only a prefix is of any use.
  std::list<Page> pinned_;
  std::list<Page> idle_;  // on the device
  std::list<Page> parked_;
  std::list<Page> held_;  // parked too
  std::list<Page> dropped_;
};

}  // namespace glyd
