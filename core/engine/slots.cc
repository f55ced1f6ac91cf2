#include "core/engine/slots.h"

namespace glyd {

Slots::Slots(Executor& executor, PagePool& pages) : executor_(executor), pages_(pages) {
  for (int slot = kMaxRows; slot-- > 0;) free_.push_back(slot);
}

void Slots::Assign(Run& run) noexcept {
  run.slot = Slot{free_.back()};
  free_.pop_back();
}

void Slots::Release(Run& run) noexcept {
  pages_.Release(run.cache(), run.computed);
  if (!run.slot) return;
  stale_[run.slot->index] = true;
  free_.push_back(run.slot->index);
  run.slot.reset();
}

absl::Status Slots::Equip(Run& run, int end) {
  Slot& slot = *run.slot;
  const Request& request = run.request();
  if (slot.mapped_pages < PagesFor(end)) {
    Cache& cache = run.cache();
    GLYD_RETURN_IF_ERROR(pages_.Prepare(cache, run.computed, end));
    if (!run.has_drawn()) run.job->LimitReused(run.computed);
    std::vector<PageId> ids;
    for (size_t i = slot.mapped_pages; i < cache.pinned; ++i) ids.push_back(*cache.pages[i]->id);
    GLYD_RETURN_IF_ERROR(executor_.SetPages(slot.index, PageKind::kLasting,
                                            static_cast<int>(slot.mapped_pages), ids));
    slot.mapped_pages = cache.pinned;
  }
  if (slot.has_sampling) return absl::OkStatus();
  const size_t history = request.sampling.penalises() ? run.computed : 0;
  GLYD_RETURN_IF_ERROR(executor_.SetSampling(slot.index, request.sampling, request.bias,
                                             {run.tokens.data(), history}));
  if (!request.mask.empty()) GLYD_RETURN_IF_ERROR(executor_.SetMask(slot.index, request.mask));
  slot.has_sampling = true;
  stale_[slot.index] = false;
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

absl::Status Slots::Reclaim() {
  if (stale_.none()) return pages_.Shrink();
  for (int slot = 0; slot < kMaxRows; ++slot) {
    if (stale_[slot]) GLYD_RETURN_IF_ERROR(executor_.SetSampling(slot, {}, {}, {}));
    stale_[slot] = false;
  }
  return absl::OkStatus();
}

}  // namespace glyd
