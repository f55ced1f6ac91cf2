// The smallest layout, defined once for the host and the device.
//
// Three neighbouring octaves hold three weights in four. So a weight keeps its sign and mantissa in
// a byte, and sends its exponent in two bits: one of those three, or an escape. An escape takes
// three more bits, which name the octave above or one of the seven below. No code's length depends
// on another's value, so a warp decodes a tile in parallel, from one running count of the escapes.
//
// Octaves are counted from the row's base, which is subtracted from the weight's bits first. It
// moves in quarters of an octave, to wherever the three hold the most.
//
//   exponent   0 1 2 3 4 5 6   7 8 9   10   any other
//   mark       3 3 3 3 3 3 3   0 1 2    3   3
//   escape     0 1 2 3 4 5 6            7   a patch
//
// A tile is 1,376 bytes:
//
//      0  signs and mantissas   a byte for each index
//   1024  marks                 2 bits for each index
//   1280  escapes               the first 256, by index: see EscapePlaneWord()
//
// Further escapes go in patches, four to each. The padding is any finite value.
#pragma once

#include <cstdint>

#include "kernels/layouts/packed.h"

namespace glyd::smallest {

inline constexpr int kTileBytes = 1376;
inline constexpr int kMarksOffset = 1024;
inline constexpr int kEscapesOffset = 1280;
inline constexpr int kTileEscapes = 256;

inline constexpr uint32_t kFirstMarked = 7;  // the exponent of mark 0
inline constexpr uint32_t kEscapeMark = 3;
inline constexpr uint32_t kAboveMarked = kFirstMarked + kEscapeMark;

GLYD_HOST_DEVICE constexpr uint32_t MarkOf(uint32_t exponent) {
  return exponent - kFirstMarked < kEscapeMark ? exponent - kFirstMarked : kEscapeMark;
}

// Of 16 marks, the low bit of each that is an escape.
GLYD_HOST_DEVICE constexpr uint32_t EscapeFlags(uint32_t marks) {
  return marks & marks >> 1 & 0x55555555;
}

// ---- Bases

inline constexpr int kBinShift = 5;  // a bin is a quarter of an octave
inline constexpr int kBins = 0x8000 >> kBinShift;

GLYD_HOST_DEVICE constexpr int BinOf(Bf16 weight) { return (weight & 0x7fff) >> kBinShift; }

// From how many of a row's weights each bin holds.
GLYD_HOST_DEVICE inline int ChooseBase(const uint32_t* counts) {
  constexpr int kOctave = 128;
  const int first = FullestWindow<kBins, (kEscapeMark * kOctave >> kBinShift)>(counts);
  return (first << kBinShift) - static_cast<int>(kFirstMarked) * kOctave;
}

// The least weight with mark 0. It is finite, and costs no escape.
GLYD_HOST_DEVICE constexpr Bf16 Padding(int base) {
  return static_cast<Bf16>(base + (kFirstMarked << 7));
}

// ---- Pairs
//
// Neighbouring weights are stored together. One subtraction takes the base from both, and one
// rotation makes whole bytes of their exponents:
//
//   byte 3       2                      1            0
//   exponent 1   mantissa 1, sign 0     exponent 0   mantissa 0, sign 1
//
// Both steps are undone exactly, whatever they carry from one weight into the other.

GLYD_HOST_DEVICE constexpr uint32_t PairOfBases(int base) {
  return static_cast<uint32_t>(base) * 0x10001;
}
GLYD_HOST_DEVICE constexpr uint32_t StorePair(uint32_t weights, uint32_t bases) {
  return (weights - bases) << 1 | (weights - bases) >> 31;
}
GLYD_HOST_DEVICE constexpr uint32_t RestorePair(uint32_t stored, uint32_t bases) {
  return (stored >> 1 | stored << 31) + bases;
}

// ---- Escapes

// The exponents of escapes 0 to 3, and 4 to 7, a byte each.
inline constexpr uint32_t kLowEscapes = 0x03020100;
inline constexpr uint32_t kHighEscapes = kAboveMarked << 24 | 0x060504;

// The exponents of four escapes, which stand a nibble each.
GLYD_HOST_DEVICE inline uint32_t ExponentsOf(uint32_t escapes) {
#ifdef __CUDA_ARCH__
  uint32_t exponents;
  asm("prmt.b32 %0, %1, %2, %3;"
      : "=r"(exponents)
      : "r"(kLowEscapes), "r"(kHighEscapes), "r"(escapes));
  return exponents;
#else
  uint32_t bytes = (escapes & 0xff) | (escapes & 0xff00) << 8;
  bytes = (bytes | bytes << 4) & 0x07070707;
  return bytes + ((bytes + 0x01010101) >> 3 & 0x01010101) * (kAboveMarked - 7);
#endif
}

// An octet is eight escapes, a nibble each, and a tile has 32. Sixteen words hold the nibbles' two
// low bits, two octets to a word. Eight more hold their top bits, four octets to a word.
inline constexpr int kOctets = kTileEscapes / 8;
inline constexpr int kEscapeWords = 24;

GLYD_HOST_DEVICE inline uint32_t EscapePlaneWord(const uint32_t* octets, int word) {
  if (word < 16) return (octets[2 * word] & 0x33333333) | (octets[2 * word + 1] & 0x33333333) << 2;
  uint32_t tops = 0;
  for (int i = 0; i < 4; ++i) tops |= (octets[4 * (word - 16) + i] >> 2 & 0x11111111) << i;
  return tops;
}

GLYD_HOST_DEVICE inline uint32_t ReadOctet(const uint32_t* words, int octet) {
  const uint32_t tops = words[16 + octet / 4];
  const int turn = (octet % 4 - 2) & 31;
  return (words[octet / 2] >> octet % 2 * 2 & 0x33333333) |
         ((tops >> turn | tops << (-turn & 31)) & 0x44444444);
}

// ---- Patches
//
// A patch writes to the tile's list of its escapes' exponents. No two write the same entry.
//
//   one exponent   0   entry (10)      unused (2)   exponent (8)
//   four escapes   1   entry / 4 (8)   4 x escape (3)

inline constexpr Patch kFourEscapes = 1 << 20;

struct ListWrite {
  bool four;  // or else the low byte alone
  uint32_t entry;
  uint32_t exponents;
};

GLYD_HOST_DEVICE inline ListWrite WriteOf(Patch patch) {
  const bool four = patch & kFourEscapes;
  const uint32_t halves = (patch & 0x3f) | (patch << 2 & 0x3f00);
  const uint32_t exponents = ExponentsOf((halves & 0x0707) | (halves << 1 & 0x7070));
  return {four, patch >> 10 & (four ? 1020 : 1023), four ? exponents : patch};
}

// The nibbles for entries 4 x quad onwards of a tile's list. `add` is given the patches they need.
template <class AddPatch>
GLYD_HOST_DEVICE uint32_t EncodeEscapes(int tile, int quad, uint32_t exponents, AddPatch add) {
  const Patch in_tile = static_cast<Patch>(tile) << kPatchOwnBits;
  uint32_t nibbles = 0, threes = 0, misses = 0;
  for (int i = 0; i < 4; ++i) {
    const uint32_t exponent = exponents >> 8 * i & 0xff;
    const uint32_t escape = exponent < kFirstMarked ? exponent : 7;
    nibbles |= escape << 4 * i;
    threes |= escape << 3 * i;
    if (escape == 7 && exponent != kAboveMarked) misses |= 1 << i;
  }
  if (quad >= kTileEscapes / 4) {
    if (misses == 0) add(in_tile | kFourEscapes | quad << 12 | threes);
    if (misses != 0) misses = 15;
  }
  for (int i = 0; misses >> i != 0; ++i) {
    if (misses >> i & 1) add(in_tile | (4 * quad + i) << 10 | (exponents >> 8 * i & 0xff));
  }
  return nibbles;
}

}  // namespace glyd::smallest
