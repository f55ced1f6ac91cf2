#include "graphs/state_ledger.h"

#include <algorithm>
#include <utility>

namespace glyd {

void StateLedger::NoteContents(PageId page) {
  if (std::ssize(versions_) <= page) versions_.resize(page + 1);
  versions_[page] = ++latest_version_;
}

void StateLedger::NoteTable(int slot, int first, absl::Span<const PageId> pages) {
  std::vector<PageId>& table = slots_[slot].pages;
  table.resize(std::max(table.size(), first + pages.size()), kNoPage);
  std::copy(pages.begin(), pages.end(), table.begin() + first);
}

// A page's version stands for all the tokens up to its end. So states that were left by another
// sequence, or by tokens that have been taken back, are never used.
std::optional<int> StateLedger::BeginWriting(int slot, int first, int end) {
  Slot& own = slots_[slot];
  const int states_end = std::exchange(own.states_end, 0);
  const int last_entry = (first - 1) / kPagePositions;
  const bool usable = states_end > last_entry * kPagePositions && states_end <= first &&
                      versions_[own.pages[last_entry]] == own.states_version;
  for (int entry = first / kPagePositions; entry * kPagePositions < end; ++entry) {
    if (own.pages[entry] != kNoPage) NoteContents(own.pages[entry]);
  }
  return usable ? std::optional(states_end) : std::nullopt;
}

void StateLedger::EndWriting(int slot, int position) {
  Slot& own = slots_[slot];
  own.states_end = position;
  own.states_version = versions_[own.pages[(position - 1) / kPagePositions]];
}

}  // namespace glyd
