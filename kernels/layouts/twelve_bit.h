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
// The padding is any finite value.
#pragma once

#include <cstdint>

#include "kernels/layouts/packed.h"

namespace glyd::twelve_bit {

inline constexpr int kTileBytes = 1536;
inline constexpr int kCodesOffset = 1024;
inline constexpr int kWindow = 8;        // high bytes that a row's codes can name
inline constexpr int kMagnitudes = 128;  // high bytes there are, less the sign
inline constexpr uint32_t kCodeMask = 0x87878787;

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
  return FullestWindow<kMagnitudes, kWindow>(counts);
}

// A patch's own bits:   unused (3)   index (10)   Miss() (8)
GLYD_HOST_DEVICE constexpr Patch MakePatch(int tile, int row, int place, uint32_t miss) {
  return static_cast<Patch>(tile) << kPatchOwnBits | row << 14 | place << 8 | miss;
}
GLYD_HOST_DEVICE constexpr int PatchIndex(Patch patch) { return patch >> 8 & 1023; }
GLYD_HOST_DEVICE constexpr uint8_t PatchMiss(Patch patch) { return patch & 0xff; }

}  // namespace glyd::twelve_bit
