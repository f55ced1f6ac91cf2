#include "kernels/cpu/pack.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "absl/types/span.h"

namespace glyd::cpu {
namespace {

using Tile = std::array<Bf16, kTileWeights>;
using Plane = std::array<uint8_t, kTileWeights>;

// padding(row) stands for what lies outside the matrix.
void GatherTile(const Strip& strip, int tile, auto padding, Bf16* out) {
  const int first = tile * kTileColumns;
  for (int row = 0; row < kTileRows; ++row) {
    Bf16 values[kTileColumns];
    std::fill_n(values, kTileColumns, padding(row));
    if (row < strip.shape.rows) {
      std::copy_n(strip.values + row * strip.shape.columns + first,
                  std::min(kTileColumns, strip.shape.columns - first), values);
    }
#pragma GCC unroll 32
    for (int column = 0; column < kTileColumns; column += 2) {
      std::memcpy(out + IndexOf(row, column), values + column, 2 * sizeof(Bf16));
    }
  }
}

void SplitTile(const Tile& tile, uint8_t* __restrict low, uint8_t* __restrict high) {
  constexpr int kNeighbours = 8;
  Tile ordered;
  for (int byte = 0; byte < kTileWeights; byte += kNeighbours) {
    std::memcpy(&ordered[byte], &tile[IndexAtByte(byte)], kNeighbours * sizeof(Bf16));
  }
  for (int byte = 0; byte < kTileWeights; ++byte) {
    low[byte] = ordered[byte] & 0xff;
    high[byte] = ordered[byte] >> 8;
  }
}

int TwelveBitBase(absl::Span<const Bf16> row) {
  // Most weights share two or three magnitudes; apart, their counts do not wait on each other.
  constexpr int kTallies = 4;
  uint32_t counts[kTallies][twelve_bit::kMagnitudes] = {};
  for (size_t column = 0; column < row.size(); ++column) {
    ++counts[column % kTallies][row[column] >> 8 & 0x7f];
  }
  for (int tally = 1; tally < kTallies; ++tally) {
    for (int i = 0; i < twelve_bit::kMagnitudes; ++i) counts[0][i] += counts[tally][i];
  }
  return twelve_bit::ChooseBase(counts[0]);
}

int SmallestBase(absl::Span<const Bf16> row) {
  uint32_t counts[smallest::kBins] = {};
  for (const Bf16 weight : row) ++counts[smallest::BinOf(weight)];
  return smallest::ChooseBase(counts);
}

// The Code() of the four high bytes from `byte` on.
inline uint32_t CodeWord(const Plane& high, int byte, uint32_t bases, int tile,
                         std::vector<Patch>& patches) {
  constexpr uint32_t kEveryByte = 0x01010101;
  constexpr uint32_t kSigns = 0x80 * kEveryByte;
  uint32_t word;
  std::memcpy(&word, &high[byte], sizeof word);
  // A byte's top bit is borrowed where its magnitude lies below the base.
  const uint32_t offsets = ((word | kSigns) - bases) ^ kSigns;
  if ((offsets & ~((twelve_bit::kWindow - 1) * kEveryByte)) == 0) return (word & kSigns) | offsets;

  uint32_t codes = 0;
  for (int i = 0; i < 4; ++i, ++byte, bases >>= 8) {
    codes |= twelve_bit::Code(high[byte], bases & 0xff) << 8 * i;
    if (const uint32_t miss = twelve_bit::Miss(high[byte], bases & 0xff); miss != 0) {
      const int index = IndexAtByte(byte);
      patches.push_back(
          twelve_bit::MakePatch(tile, index / kTileColumns, index % kTileColumns, miss));
    }
  }
  return codes;
}

void PackTwelveBitTile(const Strip& strip, int tile, const int16_t* bases, uint8_t* out,
                       std::vector<Patch>& patches) {
  constexpr int kHalf = kTileWeights / 2;
  // Padding has its row's base for a high byte: inside the window, finite and not negative.
  const auto padding = [&](int row) { return static_cast<Bf16>(bases[row] << 8); };
  Tile weights;
  GatherTile(strip, tile, padding, weights.data());
  Plane high;
  SplitTile(weights, out, high.data());
  const SpreadBases spread(Layout::kTwelveBit, bases);
  for (int byte = 0; byte < kHalf; byte += 4) {
    const uint32_t four_bases = spread.words[byte % kGroupBytes / 4];
    const uint32_t first = CodeWord(high, byte, four_bases, tile, patches);
    const uint32_t second = CodeWord(high, kHalf + byte, four_bases, tile, patches);
    const uint32_t codes = twelve_bit::JoinCodes(first, second);
    std::memcpy(out + twelve_bit::kCodesOffset + byte, &codes, sizeof codes);
  }
}

void WriteMarks(const Plane& exponents, uint8_t* __restrict marks) {
  std::fill_n(marks, kTileMarkBytes, 0);
  for (int group = 0; group < kTileGroups; ++group) {
    for (int byte = 0; byte < kGroupBytes; ++byte) {
      marks[group / kMarksInByte * kGroupBytes + byte] |=
          smallest::MarkOf(exponents[group * kGroupBytes + byte]) << 2 * (group % kMarksInByte);
    }
  }
}

void WriteEscapes(const Plane& exponents, int tile, uint8_t* out, std::vector<Patch>& patches) {
  // Every exponent is written, and only an escape's is kept, so that nothing branches.
  uint8_t list[kTileWeights + 4] = {};
  int count = 0;
  for (const uint8_t exponent : exponents) {
    list[count] = exponent;
    count += smallest::MarkOf(exponent) == smallest::kEscapeMark;
  }
  list[count] = 0;

  uint8_t escapes[kTileWeights] = {};
  for (int entry = 0; entry < count; entry += 4) {
    uint32_t four;
    std::memcpy(&four, list + entry, sizeof four);
    const uint32_t nibbles = smallest::EncodeEscapes(
        tile, entry / 4, four, [&](Patch patch) { patches.push_back(patch); });
    for (int i = 0; i < 4; ++i) escapes[entry + i] = nibbles >> 4 * i & 7;
  }
  std::fill_n(out, kEscapeLowBytes + kEscapeTopBytes, 0);
  for (int entry = 0; entry < smallest::kTileEscapes; ++entry) {
    out[entry % kEscapeLowBytes] |= (escapes[entry] & 3) << 2 * (entry / kEscapeLowBytes);
    out[kEscapeLowBytes + entry % kEscapeTopBytes] |=
        escapes[entry] >> 2 << entry / kEscapeTopBytes;
  }
}

void PackSmallestTile(const Strip& strip, int tile, const int16_t* bases, uint8_t* out,
                      std::vector<Patch>& patches) {
  const auto padding = [&](int row) { return smallest::Padding(bases[row]); };
  Tile weights;
  GatherTile(strip, tile, padding, weights.data());
  uint16_t averaged[kLineWeights];
  for (int i = 0; i < kLineWeights; ++i) averaged[i] = AveragedBase(bases[i / 2]);
  for (int line = 0; line < kTileWeights; line += kLineWeights) {
    for (int i = 0; i < kLineWeights; ++i) {
      weights[line + i] = StoreWeight(weights[line + i], averaged[i]);
    }
  }
  Plane exponents;
  SplitTile(weights, out, exponents.data());
  WriteMarks(exponents, out + smallest::kMarksOffset);
  WriteEscapes(exponents, tile, out + smallest::kEscapesOffset, patches);
}

}  // namespace

void TileStrip(const Strip& strip, StripTiles tiles) {
  const auto padding = [](int) { return Bf16{0}; };
  for (int tile = 0; tile < strip.shape.tiles_per_strip(); ++tile) {
    GatherTile(strip, tile, padding, reinterpret_cast<Bf16*>(tiles[tile]));
  }
}

void PackStrip(const Strip& strip, Layout layout, StripTiles tiles, int16_t* bases,
               uint32_t* patch_counts, std::vector<Patch>& patches) {
  const MatrixShape shape = strip.shape;
  const auto choose_base = layout == Layout::kTwelveBit ? TwelveBitBase : SmallestBase;
  const auto pack_tile = layout == Layout::kTwelveBit ? PackTwelveBitTile : PackSmallestTile;
  for (int row = 0; row < kTileRows; ++row) {
    const auto columns = static_cast<size_t>(shape.columns);
    bases[row] = row < shape.rows ? choose_base({strip.values + row * columns, columns}) : 0;
  }
  for (int segment = 0; segment < kSegments; ++segment) {
    const size_t before = patches.size();
    for (int tile = shape.SegmentStart(segment); tile < shape.SegmentStart(segment + 1); ++tile) {
      pack_tile(strip, tile, bases, tiles[tile], patches);
    }
    patch_counts[segment] = static_cast<uint32_t>(patches.size() - before);
  }
}

}  // namespace glyd::cpu
