// Runs of neighbours that belong together, such as the tokens of one sequence in a batch.
#pragma once

#include <iterator>

#include "absl/types/span.h"

namespace glyd::cpu {

// One past the run that begins at `first`. `continues(a, b)` says whether b goes on a's run.
template <typename Item>
int EndOfRun(absl::Span<Item> items, int first, auto continues) {
  int end = first + 1;
  while (end < std::ssize(items) && continues(items[end - 1], items[end])) ++end;
  return end;
}

}  // namespace glyd::cpu
