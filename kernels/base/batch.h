// The tokens that a step works on.
#pragma once

#include <cstdint>

namespace glyd {

inline constexpr int kMaxRows = 64;    // in a decode step; and there are as many slots
inline constexpr int kMaxPending = 2;  // steps queued and not yet collected
inline constexpr int kPagePositions = 64;

// In place of a token: the one last sampled for the slot, which the host need not know yet.
inline constexpr int32_t kLastSampled = -1;

// One token of a decode step. Rows of one slot stand together, at consecutive positions.
struct Row {
  int32_t slot;
  int32_t position;
  int32_t token;

  bool operator==(const Row&) const = default;
};

}  // namespace glyd
