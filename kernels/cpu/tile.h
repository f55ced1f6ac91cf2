// The order of a tile's weights on the CPU. The layouts keep their fields, sizes and patches here,
// but arrange them for vector registers where a GPU arranges them for tensor cores.
#pragma once

#include <algorithm>

#include "kernels/layouts/sizes.h"

namespace glyd::cpu {

// Up to four strips make a panel, and their tiles at the same columns make a stack. A matrix is
// stored stack by stack, so that a multiplication reads one stream: two or more side by side come
// from memory at two thirds of the speed.
inline constexpr int kPanelStrips = 4;
inline constexpr int kPanelRows = kPanelStrips * kTileRows;
inline constexpr int kStackWeights = kPanelStrips * kTileWeights;

inline int Panels(MatrixShape shape) { return CeilDiv(shape.rows, kPanelRows); }
inline int StripsInPanel(MatrixShape shape, int panel) {
  return std::min(kPanelStrips, shape.strips() - panel * kPanelStrips);
}

// A bf16 tile, which is also what the packed ones decode to, is 32 lines. A line is two
// neighbouring columns of all the rows, so that each 32-bit lane of a vector works for one row:
//
//   line l   row 0: columns 2l, 2l + 1 | row 1: columns 2l, 2l + 1 | ... | row 15
inline constexpr int kLineWeights = 2 * kTileRows;
inline constexpr int kLineBytes = kLineWeights * sizeof(Bf16);
inline constexpr int kTileLines = kTileWeights / kLineWeights;

// A row past the tile's is in a later tile of the stack.
constexpr int IndexOf(int row, int column) {
  return row / kTileRows * kTileWeights + column / 2 * kLineWeights + row % kTileRows * 2 +
         column % 2;
}

// A packed tile has planes with a byte for each weight. A group of 64 bytes serves two lines, eight
// weights from each in turn, because vectors interleave the halves of each 16 bytes apart.
inline constexpr int kGroupBytes = 2 * kLineWeights;
inline constexpr int kTileGroups = kTileWeights / kGroupBytes;

constexpr int IndexAtByte(int byte) {
  return byte / kGroupBytes * kGroupBytes + byte / 8 % 2 * kLineWeights + byte / 16 % 4 * 8 +
         byte % 8;
}
constexpr int RowAtByte(int byte) { return IndexAtByte(byte) % kLineWeights / 2; }

// 12bit: code byte b serves bytes b and b + 512 of the planes. A patch names a weight's index.
//
// smallest: a byte of marks serves the same byte of four groups, the first in its low bits. The
// escapes are listed in the order of the planes' bytes, and entry e of that list is stored as
//
//   its two low bits   at bit 2 x (e / 64) of byte e % 64
//   its top bit        at bit e / 32 of byte 64 + e % 32
inline constexpr int kMarksInByte = 4;
inline constexpr int kTileMarkBytes = kTileWeights / kMarksInByte;
inline constexpr int kEscapeLowBytes = smallest::kTileEscapes / 4;
inline constexpr int kEscapeTopBytes = smallest::kTileEscapes / 8;

// smallest stores a weight less its base as: exponent (8), mantissa (7), sign. Vectors can average
// two numbers, which adds the base and shifts in one instruction. Its carry lands on the sign, so
// the stored sign is chosen to undo that.
constexpr uint16_t AveragedBase(int base) { return static_cast<uint16_t>(2 * base - 1); }
constexpr Bf16 RestoreWeight(uint16_t stored, uint16_t averaged_base) {
  return static_cast<Bf16>((stored + averaged_base + 1) >> 1 ^ stored << 15);
}
constexpr uint16_t StoreWeight(Bf16 weight, uint16_t averaged_base) {
  const auto magnitude = static_cast<uint16_t>(2 * weight - averaged_base - 1);
  return magnitude | (RestoreWeight(magnitude, averaged_base) ^ weight) >> 15;
}

// A strip's bases, spread out as a decoder adds them: to a group's high bytes for 12bit, and to a
// line for smallest.
struct SpreadBases {
  SpreadBases() = default;
  SpreadBases(Layout layout, const int16_t* bases);

  alignas(64) uint32_t words[kTileRows];
};

}  // namespace glyd::cpu
