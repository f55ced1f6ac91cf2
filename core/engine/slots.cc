#include "core/engine/slots.h"

namespace glyd {

Slots::Slots(Executor& executor, PagePool& pages) : executor_(executor), pages_(pages) {
  for (int slot = kMaxRows; slot-- > 0;) free_.push_back(slot);
}

void Slots::Assign(Run& run) noexcept {
  run.slot = Slot{free_.back()};
  has_state_[free_.back()] = false;
  free_.pop_back();
}

void Slots::Release(Run& run, bool paused) noexcept {
  if (run.slot && run.has_drawn()) run.cache().marks.reader = run.job->reader();
  pages_.Release(run.cache(), run.computed, paused);
  if (!run.slot) return;
  stale_[run.slot->index] = true;
  has_state_[run.slot->index] = executor_.cache().state_values() > 0;
  free_.push_back(run.slot->index);
  run.slot.reset();
}

absl::Status Slots::Equip(Run& run, int count) {
  Slot& slot = *run.slot;
  const Request& request = run.request();
  GLYD_RETURN_IF_ERROR(MapPages(run, count));
  if (slot.has_sampling) return absl::OkStatus();
  const size_t history = request.sampling.penalises() ? run.computed : 0;
  GLYD_RETURN_IF_ERROR(executor_.SetSampling(slot.index, request.sampling, request.bias,
                                             {run.tokens.data(), history}));
  if (!request.mask.empty()) GLYD_RETURN_IF_ERROR(executor_.SetMask(slot.index, request.mask));
  slot.has_sampling = true;
  stale_[slot.index] = false;
  return absl::OkStatus();
}

absl::Status Slots::MapPages(Run& run, int count) {
  Slot& slot = *run.slot;
  Cache& cache = run.cache();
  const int end = std::max(run.length(), run.computed + count);
  const auto taken = [&] { return pages_.rules().Taken(run.computed, run.computed + count); };
  if (slot.mapped_pages >= PagesFor(end) && slot.mapped_trailing == taken())
    return absl::OkStatus();

  slot.mapped_trailing.reset();
  if (run.has_drawn()) cache.marks.reader = run.job->reader();
  GLYD_RETURN_IF_ERROR(pages_.Prepare(cache, run.computed, count, end));
  if (!run.has_drawn()) run.job->LimitReused(run.computed);
  std::vector<PageId> ids;
  for (size_t i = slot.mapped_pages; i < cache.pinned; ++i) ids.push_back(*cache.pages[i]->id);
  if (!ids.empty()) {
    GLYD_RETURN_IF_ERROR(executor_.SetPages(slot.index, PageKind::kLasting,
                                            static_cast<int>(slot.mapped_pages), ids));
  }
  slot.mapped_pages = cache.pinned;

  const PageRange range = taken();
  if (pages_.rules().any()) {
    // Even before the first chunk there is an entry, so that the slot gets its recurrent state
    // then.
    ids.assign(std::max<size_t>(range.end - range.first, 1), kNoPage);
    for (const auto& [index, own] : cache.trailing) {
      if (own.pinned) ids[index - range.first] = *own.page->id;
    }
    GLYD_RETURN_IF_ERROR(
        executor_.SetPages(slot.index, PageKind::kTrailing, static_cast<int>(range.first), ids));
  }
  slot.mapped_trailing = range;
  return absl::OkStatus();
}

absl::Status Slots::UpdateMask(Run& run) {
  if (!run.request().masker) return absl::OkStatus();
  GLYD_RETURN_IF_ERROR(run.request().masker->FillMask(next_mask_));
  if (next_mask_ == run.slot->mask) return absl::OkStatus();
  GLYD_RETURN_IF_ERROR(executor_.SetMask(run.slot->index, next_mask_));
  run.slot->mask.swap(next_mask_);
  return absl::OkStatus();
}

absl::Status Slots::FreeStates() {
  if (has_state_.count() <= 1) return absl::OkStatus();
  for (const int slot : absl::MakeConstSpan(free_).first(free_.size() - 1)) {
    GLYD_RETURN_IF_ERROR(FreeState(slot));
  }
  return absl::OkStatus();
}

absl::Status Slots::FreeState(int slot) {
  if (has_state_[slot]) GLYD_RETURN_IF_ERROR(executor_.SetPages(slot, PageKind::kTrailing, 0, {}));
  has_state_[slot] = false;
  return absl::OkStatus();
}

absl::Status Slots::Reclaim() {
  if (stale_.none()) return pages_.shelves().Shrink();
  for (int slot = 0; slot < kMaxRows; ++slot) {
    GLYD_RETURN_IF_ERROR(FreeState(slot));
    if (stale_[slot]) GLYD_RETURN_IF_ERROR(executor_.SetSampling(slot, {}, {}, {}));
    stale_[slot] = false;
  }
  return absl::OkStatus();
}

}  // namespace glyd
