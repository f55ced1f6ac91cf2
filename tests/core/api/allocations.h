// Counts this program's host allocations, from operator new and from mimalloc, and fails them.
#pragma once

#include <cstdint>

namespace glyd {

int64_t LiveAllocations();

// After `spared` more allocations on any thread, one fails; or all do, if `lasting`.
void FailAllocation(int64_t spared, bool lasting);

// Returns whether any failed.
bool StopFailingAllocations();

}  // namespace glyd
