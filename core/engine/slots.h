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
  // Unpins the run's pages, and frees its slot if it has one. Those of a run that is `paused` are
  // held.
  void Release(Run& run, bool paused = false) noexcept;

  // Gives the run's slot its sampler, lasting pages for all of its tokens, and the pages for
  // computing the next `count` positions. Until it first succeeds, it lowers `run.computed` if
  // pages have been dropped. After a failure, the next call does what is left.
  absl::Status Equip(Run& run, int count);
  // For a run whose earlier draws have all been collected.
  absl::Status UpdateMask(Run& run);

  // Frees the recurrent states of former runs, but for that of the slot that is next to be taken.
  absl::Status FreeStates();

  // Frees device memory that no run is using: what former runs left in their slots, or else one
  // idle page.
  bool can_reclaim() const { return stale_.any() || pages_.shelves().has_idle_page(); }
  absl::Status Reclaim();

 private:
  absl::Status MapPages(Run& run, int count);
  absl::Status FreeState(int slot);

  Executor& executor_;
  PagePool& pages_;
  std::vector<int> free_;
  std::bitset<kMaxRows> stale_;      // their last run's sampler may still hold device memory
  std::bitset<kMaxRows> has_state_;  // and so may its recurrent state
  TokenMask next_mask_;
};

}  // namespace glyd
