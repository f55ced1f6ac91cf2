// Whether a waiting run should get a slot now. `running` is in the order of rank.
#pragma once

#include <cstdint>
#include <list>

#include "core/engine/run.h"

namespace glyd {

// Runs that are being read come first, and then the oldest.
inline bool Outranks(const Run& a, const Run& b) {
  return a.attended != b.attended ? a.attended : a.arrival < b.arrival;
}

// Whether a running prompt is about to compute the page that `run` needs next, and to offer it.
bool NextPageIsComing(const Run& run, const std::list<Run>& running);

// Whether it would fit where memory ran out with `room` bytes pinned: beside
// all that are running, or at least beside those that outrank it. It is false for a run that has
// just been preempted, and true for one that nothing outranks.
bool Fits(const Run& run, const std::list<Run>& running, const PagePool& pool, int64_t room);

}  // namespace glyd
