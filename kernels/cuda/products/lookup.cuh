// Reads single weights of a matrix in any layout, as an embedding table is read.
#pragma once

#include "kernels/cuda/packing/matrix_view.h"
#include "kernels/cuda/slots.h"

namespace glyd::cuda {

__device__ inline int TokenOf(const Row& row, const SlotState& slots) {
  return row.token == kLastSampled ? slots.last_sampled[row.slot] : row.token;
}

// One tile of a packed matrix, and the patches of its segment.
struct PackedTile {
  __device__ PackedTile(const MatrixView& table, int strip, int tile)
      : words(reinterpret_cast<const uint32_t*>(
            table.packed.tiles +
            (size_t(strip) * table.shape.tiles_per_strip() + tile) * TileBytes(table.layout))),
        tile(tile) {
    int segment = 0;
    while (table.shape.SegmentStart(segment + 1) <= tile) ++segment;
    const uint32_t* starts = table.packed.patch_starts + strip * kSegments + segment;
    patches = table.packed.patches + starts[0];
    patch_count = starts[1] - starts[0];
  }

  template <class Visit>
  __device__ void VisitPatches(Visit visit) const {
#pragma unroll 8
    for (uint32_t i = 0; i < patch_count; ++i) {
      if (PatchTile(patches[i]) == tile) visit(patches[i]);
    }
  }

  const uint32_t* words;
  int tile;
  const Patch* patches;
  uint32_t patch_count;
};

__device__ inline uint32_t ReadTwelveBitPair(const PackedTile& tile, int index, int base) {
  using namespace twelve_bit;
  constexpr int kHalf = kTileWeights / 2;
  const uint32_t codes = tile.words[(kCodesOffset + index % kHalf) / 4];
  const uint32_t bases = base * 0x01010101U;
  uint32_t high = index < kHalf ? UpperRowHighBytes(codes, bases) : LowerRowHighBytes(codes, bases);
  tile.VisitPatches([&](Patch patch) {
    if (PatchIndex(patch) / 4 == index / 4) {
      high ^= uint32_t{PatchMiss(patch)} << PatchIndex(patch) % 4 * 8;
    }
  });
  return __byte_perm(tile.words[index / 4], high, index % 4 == 0 ? 0x5140 : 0x7362);
}

__device__ inline uint32_t ReadEscape(const PackedTile& tile, int entry) {
  using namespace smallest;
  const uint32_t octet = ReadOctet(tile.words + kEscapesOffset / 4, entry / 8 % kOctets);
  uint32_t exponent = ExponentsOf(octet >> entry % 8 * 4);
  tile.VisitPatches([&](Patch patch) {
    const ListWrite write = WriteOf(patch);
    const uint32_t offset = entry - write.entry;
    if (offset < (write.four ? 4 : 1)) exponent = write.exponents >> offset * 8;
  });
  return exponent & 0xff;
}

__device__ inline uint32_t ReadSmallestPair(const PackedTile& tile, int index, int base) {
  using namespace smallest;
  const uint32_t* marks = tile.words + kMarksOffset / 4;
  const uint32_t own = marks[index / 16];
  int entry = __popc(EscapeFlags(own) & ((1U << index % 16 * 2) - 1));
#pragma unroll 16
  for (int word = 0; word < index / 16; ++word) entry += __popc(EscapeFlags(marks[word]));
  uint32_t exponents = 0;
  for (int i = 0; i < 2; ++i) {
    const uint32_t mark = own >> (index % 16 + i) * 2 & 3;
    exponents |= (mark == kEscapeMark ? ReadEscape(tile, entry++) : kFirstMarked + mark) << 8 * i;
  }
  return RestorePair(
      __byte_perm(tile.words[index / 4], exponents, index % 4 == 0 ? 0x5140 : 0x5342),
      PairOfBases(base));
}

// Two neighbouring columns, the first of them even, as a pair of bf16.
__device__ inline uint32_t ReadPair(const MatrixView& table, int row, int column) {
  if (table.layout == Layout::kBf16) {
    const size_t index = size_t(row) * table.shape.padded_columns() + column;
    return *reinterpret_cast<const uint32_t*>(table.plain + index);
  }
  const PackedTile tile(table, row / kTileRows, column / kTileColumns);
  const int index = row % kTileRows * kTileColumns + PlaceOf(column % kTileColumns);
  const int base = table.packed.bases[row];
  return table.layout == Layout::kTwelveBit ? ReadTwelveBitPair(tile, index, base)
                                            : ReadSmallestPair(tile, index, base);
}

}  // namespace glyd::cuda
