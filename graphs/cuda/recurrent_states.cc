#include "graphs/cuda/recurrent_states.h"

namespace glyd::cuda {

absl::Status RecurrentStates::SetPages(int slot, int first, absl::Span<const PageId> pages) {
  if (!any()) return absl::OkStatus();
  if (pages.empty() && first == 0) {
    states_[slot].reset();
    ledger_.Forget(slot);
  } else if (!states_[slot]) {
    GLYD_RETURN_IF_ERROR(device_.Allocate(states_[slot], workspace_.cache.state_values()));
  }
  ledger_.NoteTable(slot, first, pages);
  return absl::OkStatus();
}

absl::Status RecurrentStates::Begin(absl::Span<const Row> rows, bool in_step) {
  if (!any()) return absl::OkStatus();
  Runs runs;
  for (int index = 0, first = 0, end = 0; first < std::ssize(rows); ++index, first = end) {
    const Row& row = rows[first];
    while (end < std::ssize(rows) && rows[end].slot == row.slot) ++end;
    const int tokens = end - first;
    const auto states_end = ledger_.BeginWriting(row.slot, row.position, row.position + tokens);
    // A step's later rows are draft tokens. With the states kept from before them, the next step
    // replays those that were right, and not the whole page if one was wrong.
    runs[index] = {.states = states_[row.slot].get(),
                   .slot = row.slot,
                   .first_token = first,
                   .tokens = tokens,
                   .lag = states_end ? row.position - *states_end : kFromPage,
                   .kept = in_step ? 1 : tokens};
  }
  if (runs == runs_on_device_) return absl::OkStatus();
  GLYD_RETURN_IF_ERROR(device_.Copy(workspace_.recurrent_runs, runs.data(), runs.size()));
  runs_on_device_ = runs;
  return absl::OkStatus();
}

void RecurrentStates::End(absl::Span<const Row> rows) {
  for (const RecurrentRun& run : runs_on_device_) {
    if (run.tokens == 0) return;
    ledger_.EndWriting(run.slot, rows[run.first_token].position + run.kept);
  }
}

}  // namespace glyd::cuda
