// The KV cache's pages: shared between forks and within a scope, and copied before a write. When
// the device is full, idle ones are parked in host memory, and past a limit they are dropped, to be
// computed again. What a page's bytes mean is the executor's business.
#pragma once

#include <cstdint>
#include <list>
#include <string>
#include <vector>

#include "core/cache/prefix_index.h"
#include "kernels/base/host_room.h"

namespace glyd {

// One sequence's pages.
struct Cache {
  // The last position at or before `limit` from which a released cache can go on.
  int ResumePoint(int limit) const;

  std::vector<PageRef> pages;
  size_t pinned = 0;  // the first so many pages may not leave the device
  size_t held = 0;    // and the first so many may not be dropped
  int positions = 0;  // those that were computed when the cache was last released
  std::string scope;  // if every position was computed in this one; otherwise empty
};

struct PageCounts {
  int64_t on_device = 0;
  int64_t on_host = 0;
  int64_t pinned = 0;
  int64_t kept = 0;
  int64_t evictions = 0;  // from the device
  int64_t drops = 0;
};

struct PageOptions {
  int64_t bytes = 0;  // of one page
  int64_t max_parked = 0;
  int64_t max_idle = INT64_MAX;  // with more on the device, a new page takes the place of one
  int64_t max_kept = 0;          // offered pages that no cache owns
};

inline size_t PagesFor(int positions) { return CeilDiv(positions, kPagePositions); }

// The functions that return nothing do not allocate, except Share and Offer.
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

  // Offers the whole pages of a pinned cache to its scope, if it has one. The work for `tokens` has
  // been queued, and will not be undone.
  void Offer(Cache& cache, absl::Span<const int32_t> tokens);

  // Gives a released cache the pages of `scope` for the start of `tokens`, if they reach further
  // than its own, which are for those tokens too. Returns its resume point.
  int Borrow(Cache& cache, const std::string& scope, absl::Span<const int32_t> tokens);

  // Adds a page with that many positions to a cache of whole pages. False if there is no room for
  // it, short of dropping the cache's own.
  absl::StatusOr<bool> Adopt(absl::Span<const std::byte> bytes, int positions, Cache& to);

  // False if the page has been dropped.
  absl::StatusOr<bool> Read(const Page& page, absl::Span<std::byte> bytes);

  // Gives the executor back the memory of one page that is not pinned.
  absl::Status Shrink();

  // Adds the figures to a `failure` that came of having no room for a cache of that many tokens.
  absl::Status ExplainShortage(const Cache& cache, int tokens, const absl::Status& failure) const;

  bool has_idle_page() const { return !idle_.empty() || !kept_.empty(); }
  PageCounts counts() const;

 private:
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
  void Erase(PageRef page);

  Executor& executor_;
  const PageOptions options_;
  HostRoom host_room_;
  PageCounts counts_;  // but for those that are a shelf's size
  PrefixIndex index_;

  // Every page is on one shelf, the longest unused first. A cache's later pages come before its
  // earlier ones, since only a prefix is of any use.
  std::list<Page> pinned_;
  std::list<Page> idle_;  // on the device
  std::list<Page> kept_;  // there too
  std::list<Page> parked_;
  std::list<Page> held_;  // parked too
  std::list<Page> dropped_;
};

}  // namespace glyd
