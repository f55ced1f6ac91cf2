// The executor's slots: which are free, and giving each the pages, sampler and mask of its run.
#pragma once

#include <bitset>
#include <vector>

#include "core/engine/run.h"

namespace glyd {

class Slots {
 public:
  Slots(Executor& executor, PagePool& pages);

  bool all_taken() const { return free_.empty(); }
  void Assign(Run& run) noexcept;
  // Unpins the run's pages, and frees its slot if it has one.
  void Release(Run& run) noexcept;

  // Gives the run's slot its sampler, and pages for the positions before `end`. It lowers
  // `run.computed` if pages have been dropped. After a failure, the next call does what is left.
  absl::Status Equip(Run& run, int end);
  // For a run whose earlier draws have all been collected.
  absl::Status UpdateMask(Run& run);

  // Frees device memory that no run is using: the samplers of former runs, or else one idle page.
  bool can_reclaim() const { return stale_.any() || pages_.has_idle_page(); }
  absl::Status Reclaim();

 private:
  Executor& executor_;
  PagePool& pages_;
  std::vector<int> free_;
  std::bitset<kMaxRows> stale_;  // their last run's sampler may still hold device memory
  TokenMask next_mask_;
};

}  // namespace glyd
