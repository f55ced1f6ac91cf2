// What the packed layouts share: tiles of a fixed size, a base for each row, and patches for what a
// tile cannot hold.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/layouts/layout.h"

namespace glyd {

inline constexpr Layout kPackedLayouts[] = {Layout::kTwelveBit, Layout::kSmallest};

// A patch, in 32 bits:   tile in the strip (11)   the layout's own (21)
using Patch = uint32_t;
inline constexpr int kPatchOwnBits = 21;
inline constexpr Patch kNoPatch = 0xffffffff;

GLYD_HOST_DEVICE constexpr int PatchTile(Patch patch) {
  return static_cast<int>(patch >> kPatchOwnBits);
}

struct PackedView {
  const uint8_t* tiles = nullptr;  // strip by strip
  const int16_t* bases = nullptr;  // one for each padded row
  // Segment s of strip r owns patches from index patch_starts[r * kSegments + s] up to the next
  // entry, in the order of their tiles.
  const uint32_t* patch_starts = nullptr;
  const Patch* patches = nullptr;
};

inline size_t PatchStartCount(MatrixShape shape) { return size_t(shape.strips()) * kSegments + 1; }

// A tile's places are its columns in the order that tensor cores take them: lane 4g + q of a warp
// finds its operands in places 16q to 16q + 15 of rows g and g + 8. Place 16q + 4j + 2h + i holds
// column 16j + 8h + 2q + i. A weight's index in its tile is row x 64 + place.
GLYD_HOST_DEVICE constexpr int ColumnAt(int place) {
  return (place & 12) << 2 | (place & 2) << 2 | (place & 48) >> 3 | (place & 1);
}
GLYD_HOST_DEVICE constexpr int PlaceOf(int column) {
  return (column & 6) << 3 | (column & 48) >> 2 | (column & 8) >> 2 | (column & 1);
}

inline constexpr int kTileWeights = kTileRows * kTileColumns;

// The lowest run of kWidth bins that holds most of a histogram.
template <int kBins, int kWidth>
GLYD_HOST_DEVICE int FullestWindow(const uint32_t* counts) {
  int best = 0;
  uint32_t most = 0;
  uint32_t inside = 0;
  for (int top = 0; top < kBins; ++top) {
    inside += counts[top] - (top >= kWidth ? counts[top - kWidth] : 0);
    if (top >= kWidth - 1 && inside > most) {
      most = inside;
      best = top - (kWidth - 1);
    }
  }
  return best;
}

}  // namespace glyd
