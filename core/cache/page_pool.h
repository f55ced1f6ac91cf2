// Each sequence's pages of the KV cache: shared between forks and within a scope, copied before a
// write, and computed again where they have been dropped.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/cache/page_shelves.h"
#include "core/cache/trailing_rules.h"

namespace glyd {

struct TrailingPage {
  PageRef page;
  bool pinned = false;
  bool held = false;
};

// One sequence's pages.
struct Cache {
  std::vector<PageRef> pages;               // the lasting ones
  size_t pinned = 0;                        // the first so many of them may not leave the device
  size_t held = 0;                          // and the first so many may not be dropped
  std::map<size_t, TrailingPage> trailing;  // by the index of the lasting page beside each
  Marks marks;
  int positions = 0;  // those that were computed when the cache was last released
  std::string scope;  // if every position was computed in this one; otherwise empty
};

// The start of a cache, as a file has it.
struct CacheExtent {
  int positions = 0;
  std::vector<uint32_t> trailing;  // the indices of its trailing pages, in order
};

struct PoolOptions {
  int64_t parking_bytes = 0;
  int64_t idle_bytes = INT64_MAX;
  int kept_tokens = 0;
};

// The functions that return nothing do not allocate, except Share and Offer.
class PagePool {
 public:
  PagePool(Executor& executor, const PoolOptions& options);

  const TrailingRules& rules() const { return rules_; }
  PageShelves& shelves() { return shelves_; }
  const PageShelves& shelves() const { return shelves_; }

  // The last position at or before `limit` from which a released cache can go on.
  int ResumePoint(const Cache& cache, int limit) const;

  // Pins lasting pages on the device for positions up to `end`, and trailing ones for computing the
  // next `count`, such that those from `computed` on can be written without another cache seeing
  // it. Whether or not it fails, it may lower `computed`, if pages that were not pinned are gone.
  absl::Status Prepare(Cache& cache, int& computed, int count, int end);

  // Unpins the cache, and frees the pages that its first `positions` do not need. With `hold`, what
  // it needs to go on is not dropped until it is next released, unless no page is ever parked. That
  // is for a reply that has paused, which is sure to need them again.
  void Release(Cache& cache, int positions, bool hold = false);

  // Fills an empty cache from a released one.
  void Share(const Cache& from, Cache& to);

  // Offers the whole pages of a pinned cache to its scope, if it has one. The work for `tokens` has
  // been queued, and will not be undone.
  void Offer(Cache& cache, absl::Span<const int32_t> tokens);

  // Gives a released cache the pages of `scope` for the start of `tokens`, if it can go on from
  // further with them than with its own, which are for those tokens too. Returns its resume point.
  int Borrow(Cache& cache, const std::string& scope, absl::Span<const int32_t> tokens);

  // What is worth saving of a released cache's first `limit` positions.
  CacheExtent ExtentOf(const Cache& cache, int limit) const;
  // False if the page has been dropped.
  absl::StatusOr<bool> Read(const Cache& cache, PageKind kind, size_t index,
                            absl::Span<std::byte> bytes);
  // Adds a lasting page with that many positions to a cache of whole pages, or a trailing page
  // beside the last one. False if there is no room for it, short of dropping the cache's own.
  absl::StatusOr<bool> Adopt(PageKind kind, absl::Span<const std::byte> bytes, int positions,
                             Cache& to);

  // The most that a run with that many positions pins, and what a running one has pinned.
  int64_t BytesToRun(int positions, bool in_prompt) const;
  int64_t BytesPinned(const Cache& cache) const;

  // Adds the figures to a `failure` that came of having no room for a cache of that many tokens.
  absl::Status ExplainShortage(const Cache& cache, int tokens, bool in_prompt,
                               const absl::Status& failure) const;

 private:
  void FallBack(Cache& cache, int& computed);
  absl::Status PinOwnPages(Cache& cache, int computed, const TrailingChoice& choice);
  absl::StatusOr<bool> CopyWrittenPages(Cache& cache, int& computed);
  absl::Status AddTrailingPages(Cache& cache, PageRange fresh, const TrailingChoice& choice);
  TrailingChoice Choose(const Cache& cache, const Marks& marks, int first, int end) const;
  void Trim(Cache& cache, const TrailingChoice& choice);
  void Unpin(Cache& cache);
  void Hold(Cache& cache);
  void Unhold(Cache& cache, size_t pages);
  void Shorten(Cache& cache, size_t pages);
  void ShortenTrailing(Cache& cache, size_t pages);
  void AddPins(PageRef page, int pins);
  void Set(TrailingPage& own, bool pinned, bool held);
  void Disown(TrailingPage& own);

  const TrailingRules rules_;
  PageShelves shelves_;
};

}  // namespace glyd
