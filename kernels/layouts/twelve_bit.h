// The 12-bit layout, defined once for the host and the device.
//
// A weight keeps its low byte. Its high byte, the sign and the top seven bits of the exponent,
// shrinks to the sign and a 3-bit offset from a base that its row chooses: a window of 16 octaves.
// The rare weight outside the window gets a patch.
//
// A tile is 1,536 bytes:
//
//      0  low bytes   16 rows x 64 places
//   1024  codes        8 row pairs x 64 places; pair g is rows g and g + 8
//
// A code byte holds one place of both rows:
//
//   bit   7      6 5 4           3         2 1 0
//         sign   offset          sign      offset
//         row g  row g + 8 (*)   row g + 8 row g
//
//   (*) of the next place in its 32-bit word, wrapping round, so that one rotation lines them up.
//
// Places are columns in the order that tensor cores take them: lane 4g + q of a warp finds its
// operands in places 16q to 16q + 15 of rows g and g + 8. The padding is any finite value.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/layouts/layout.h"

namespace glyd::twelve_bit {

inline constexpr int kTileBytes = 1536;
inline constexpr int kCodesOffset = 1024;
inline constexpr int kWindow = 8;        // high bytes that a row's codes can name
inline constexpr int kMagnitudes = 128;  // high bytes there are, less the sign
inline constexpr uint32_t kCodeMask = 0x87878787;

// Place 16q + 4j + 2h + i holds column 16j + 8h + 2q + i.
GLYD_HOST_DEVICE constexpr int ColumnAt(int place) {
  return (place & 12) << 2 | (place & 2) << 2 | (place & 48) >> 3 | (place & 1);
}
GLYD_HOST_DEVICE constexpr int PlaceOf(int column) {
  return (column & 6) << 3 | (column & 48) >> 2 | (column & 8) >> 2 | (column & 1);
}

// The high bytes of four places, from their word of codes. `bases` is the row's base in each byte.
GLYD_HOST_DEVICE inline uint32_t UpperRowHighBytes(uint32_t codes, uint32_t bases) {
  return (codes & kCodeMask) + bases;
}
GLYD_HOST_DEVICE inline uint32_t LowerRowHighBytes(uint32_t codes, uint32_t bases) {
  return ((codes << 4 | codes >> 28) & kCodeMask) + bases;
}

// The word of codes for four places; each byte of the arguments is a Code().
GLYD_HOST_DEVICE inline uint32_t JoinCodes(uint32_t upper_row, uint32_t lower_row) {
  return upper_row | lower_row >> 4 | lower_row << 28;
}

// The sign and the offset; the offset is 0 for a high byte outside the window.
GLYD_HOST_DEVICE inline uint32_t Code(uint32_t high_byte, uint32_t base) {
  const uint32_t offset = (high_byte & 0x7f) - base;
  return (high_byte & 0x80) | (offset < kWindow ? offset : 0);
}

// The bits in which the decoded high byte is wrong: 0 inside the window.
GLYD_HOST_DEVICE inline uint32_t Miss(uint32_t high_byte, uint32_t base) {
  return high_byte ^ (Code(high_byte, base) + base);
}

// The lowest base whose window holds most of a row, from how often each magnitude occurs in it.
GLYD_HOST_DEVICE inline int ChooseBase(const uint32_t* counts) {
  int best = 0;
  uint32_t most = 0;
  uint32_t inside = 0;
  for (int top = 0; top < kMagnitudes; ++top) {
    inside += counts[top] - (top >= kWindow ? counts[top - kWindow] : 0);
    if (top >= kWindow - 1 && inside > most) {
      most = inside;
      best = top - (kWindow - 1);
    }
  }
  return best;
}

// A patch, in 32 bits:   tile in the strip (14)   row x 64 + place (10)   Miss() (8)
using Patch = uint32_t;
inline constexpr Patch kNoPatch = 0xffffffff;

GLYD_HOST_DEVICE constexpr Patch MakePatch(int tile, int row, int place, uint32_t miss) {
  return static_cast<uint32_t>(tile << 18 | row << 14 | place << 8) | miss;
}
GLYD_HOST_DEVICE constexpr int PatchTile(Patch patch) { return static_cast<int>(patch >> 18); }
GLYD_HOST_DEVICE constexpr int PatchIndex(Patch patch) { return patch >> 8 & 1023; }
GLYD_HOST_DEVICE constexpr uint8_t PatchMiss(Patch patch) { return patch & 0xff; }

struct View {
  const uint8_t* tiles = nullptr;  // strip by strip
  const uint8_t* bases = nullptr;  // one for each padded row
  // Segment s of strip r owns patches from index patch_starts[r * kSegments + s] up to the next
  // entry, in the order of their tiles.
  const uint32_t* patch_starts = nullptr;
  const Patch* patches = nullptr;
};

inline size_t PatchStartCount(MatrixShape shape) { return size_t(shape.strips()) * kSegments + 1; }

inline size_t PackedBytes(MatrixShape shape, size_t patches) {
  return shape.tiles() * kTileBytes + shape.padded_rows() +
         PatchStartCount(shape) * sizeof(uint32_t) + patches * sizeof(Patch);
}

// A matrix with too many patches is stored as bf16.
inline bool WorthPacking(MatrixShape shape, size_t patches) {
  return PackedBytes(shape, patches) < shape.bf16_bytes() && patches < kNoPatch / 2;
}

}  // namespace glyd::twelve_bit
