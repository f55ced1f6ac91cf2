// Which of the recurrent states that the slots hold may be used. They only save replaying a
// trailing page, and are of no use once their sequence has left the slot or been taken back.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "graphs/executor.h"

namespace glyd {

class StateLedger {
 public:
  // The page is new, or has been given other bytes.
  void NoteContents(PageId page);
  void NoteCopy(PageId from, PageId to) { versions_[to] = versions_[from]; }
  // As in Executor::SetPages, for trailing pages.
  void NoteTable(int slot, int first, absl::Span<const PageId> pages);
  void Forget(int slot) { slots_[slot].states_end = 0; }

  // Before computing the positions [first, end). If the slot's states can be used, it gives the
  // position that they stand before: `first`, or an earlier one after the start of the page of
  // first - 1.
  std::optional<int> BeginWriting(int slot, int first, int end);
  // The slot's states now stand before `position`. If the work fails, this is left out.
  void EndWriting(int slot, int position);

 private:
  struct Slot {
    std::vector<PageId> pages;
    // The states follow this many positions, the last of which is in a page of that version.
    int states_end = 0;
    uint64_t states_version = 0;
  };

  std::vector<uint64_t> versions_;  // by page; no two contents of any pages have the same
  uint64_t latest_version_ = 0;
  std::array<Slot, kMaxRows> slots_;
};

}  // namespace glyd
