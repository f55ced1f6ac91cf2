// How a weight matrix is stored, and the tiles that every layout is cut into.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/base/bf16.h"

namespace glyd {

enum class Layout { kBf16, kTwelveBit, kSmallest };

inline constexpr Layout kLayouts[] = {Layout::kBf16, Layout::kTwelveBit, Layout::kSmallest};

inline const char* LayoutName(Layout layout) {
  constexpr const char* kNames[] = {"bf16", "12bit", "smallest"};
  return kNames[static_cast<int>(layout)];
}

// A matrix is padded to whole tiles. A strip is a row of tiles.
inline constexpr int kTileRows = 16;
inline constexpr int kTileColumns = 64;

// A strip's tiles fall into segments, some of them empty in a narrow matrix. Each segment's patches
// can be found, so a GPU's work may be cut between any two.
inline constexpr int kSegments = 8;

struct MatrixShape {
  int rows = 0;
  int columns = 0;

  GLYD_HOST_DEVICE int strips() const { return CeilDiv(rows, kTileRows); }
  GLYD_HOST_DEVICE int tiles_per_strip() const { return CeilDiv(columns, kTileColumns); }
  GLYD_HOST_DEVICE size_t tiles() const { return size_t(strips()) * tiles_per_strip(); }
  GLYD_HOST_DEVICE int padded_rows() const { return strips() * kTileRows; }
  GLYD_HOST_DEVICE int padded_columns() const { return tiles_per_strip() * kTileColumns; }
  GLYD_HOST_DEVICE size_t bf16_bytes() const {
    return tiles() * kTileRows * kTileColumns * sizeof(Bf16);
  }

  // The first tile of a segment; for kSegments, the end of the strip.
  GLYD_HOST_DEVICE int SegmentStart(int segment) const {
    return segment * tiles_per_strip() / kSegments;
  }

  // The order in which a GPU adds, for any number of tokens. A strip is 1, 2, 4 or 8 chains of
  // consecutive segments. Each is summed from zero, tile after tile, and then the chains' sums are
  // added from first to last. Chains can be summed side by side, but a long prompt pays for each
  // with an addition, so a matrix has only as many as it takes to fill a large card.
  GLYD_HOST_DEVICE int chains() const {
    constexpr int kEnough = 896;
    int count = 1;
    while (count < kSegments && strips() * count < kEnough) count *= 2;
    return count;
  }
};

}  // namespace glyd
