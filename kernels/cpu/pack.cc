#include "kernels/cpu/pack.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/cpu/matrix.h"

namespace glyd::cpu {
namespace {

// One row of a tile, in the order of its places.
void PlaceRow(const Strip& strip, int tile, int row, Bf16 padding, Bf16* placed) {
  const int first = tile * kTileColumns;
  Bf16 values[kTileColumns];
  std::fill_n(values, kTileColumns, padding);
  if (row < strip.shape.rows) {
    std::copy_n(strip.values + row * strip.shape.columns + first,
                std::min(kTileColumns, strip.shape.columns - first), values);
  }
  // Neighbouring columns stay neighbours, so they move two at a time.
#pragma GCC unroll 32
  for (int place = 0; place < kTileColumns; place += 2) {
    std::memcpy(placed + place, values + ColumnAt(place), 2 * sizeof(Bf16));
  }
}

void SplitRow(const Bf16* placed, uint8_t* __restrict low, uint8_t* __restrict high) {
  for (int place = 0; place < kTileColumns; ++place) {
    low[place] = placed[place] & 0xff;
    high[place] = placed[place] >> 8;
  }
}

// Padding has its row's base for a high byte: inside the window, finite and not negative.
void SplitTile(const Strip& strip, int tile, const int16_t* bases, uint8_t* low, uint8_t* high) {
  for (int row = 0; row < kTileRows; ++row) {
    Bf16 placed[kTileColumns];
    PlaceRow(strip, tile, row, static_cast<Bf16>(bases[row] << 8), placed);
    SplitRow(placed, low + row * kTileColumns, high + row * kTileColumns);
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

// The Code() of the four high bytes from `index` on.
inline uint32_t CodeWord(const uint8_t* high, int index, uint32_t base, int tile,
                         std::vector<Patch>& patches) {
  constexpr uint32_t kSigns = 0x80 * kEveryByte;
  uint32_t word;
  std::memcpy(&word, high + index, sizeof word);
  // A byte's top bit is borrowed where its magnitude lies below the base.
  const uint32_t offsets = ((word | kSigns) - base * kEveryByte) ^ kSigns;
  if ((offsets & ~((twelve_bit::kWindow - 1) * kEveryByte)) == 0) return (word & kSigns) | offsets;

  uint32_t codes = 0;
  for (int i = 0; i < 4; ++i, ++index) {
    codes |= twelve_bit::Code(high[index], base) << 8 * i;
    if (const uint32_t miss = twelve_bit::Miss(high[index], base); miss != 0) {
      patches.push_back(
          twelve_bit::MakePatch(tile, index / kTileColumns, index % kTileColumns, miss));
    }
  }
  return codes;
}

void PackTwelveBitTile(const Strip& strip, int tile, const int16_t* bases, uint8_t* out,
                       std::vector<Patch>& patches) {
  constexpr int kHalf = kPlaneBytes / 2;
  uint8_t high[kPlaneBytes];
  SplitTile(strip, tile, bases, out, high);
  for (int index = 0; index < kHalf; index += 4) {
    const int16_t* base = bases + index / kTileColumns;
    const uint32_t upper = CodeWord(high, index, base[0], tile, patches);
    const uint32_t lower = CodeWord(high, kHalf + index, base[kTileRows / 2], tile, patches);
    const uint32_t codes = twelve_bit::JoinCodes(upper, lower);
    std::memcpy(out + twelve_bit::kCodesOffset + index, &codes, sizeof codes);
  }
}

void PackSmallestTile(const Strip& strip, int tile, const int16_t* bases, uint8_t* out,
                      std::vector<Patch>& patches) {
  uint8_t exponents[kTileWeights];
  for (int row = 0; row < kTileRows; ++row) {
    Bf16 placed[kTileColumns];
    uint32_t pairs[kTileColumns / 2];
    PlaceRow(strip, tile, row, smallest::Padding(bases[row]), placed);
    std::memcpy(pairs, placed, sizeof pairs);
    for (uint32_t& pair : pairs)
      pair = smallest::StorePair(pair, smallest::PairOfBases(bases[row]));
    std::memcpy(placed, pairs, sizeof pairs);
    SplitRow(placed, out + row * kTileColumns, exponents + row * kTileColumns);
  }

  // Every exponent is written, and only an escape's is kept, so that nothing branches.
  uint8_t list[kTileWeights + 4] = {};
  int escapes = 0;
  for (int index = 0; index < kTileWeights; index += 4) {
    uint32_t marks = 0;
    for (int i = 0; i < 4; ++i) {
      const uint32_t mark = smallest::MarkOf(exponents[index + i]);
      marks |= mark << 2 * i;
      list[escapes] = exponents[index + i];
      escapes += mark == smallest::kEscapeMark;
    }
    out[smallest::kMarksOffset + index / 4] = marks;
  }
  list[escapes] = 0;

  uint32_t octets[smallest::kOctets] = {};
  for (int quad = 0; 4 * quad < escapes; ++quad) {
    uint32_t four;
    std::memcpy(&four, list + 4 * quad, sizeof four);
    const uint32_t nibbles =
        smallest::EncodeEscapes(tile, quad, four, [&](Patch patch) { patches.push_back(patch); });
    if (quad / 2 < smallest::kOctets) octets[quad / 2] |= nibbles << quad % 2 * 16;
  }
  uint32_t words[smallest::kEscapeWords];
  for (int word = 0; word < smallest::kEscapeWords; ++word)
    words[word] = smallest::EscapePlaneWord(octets, word);
  std::memcpy(out + smallest::kEscapesOffset, words, sizeof words);
}

}  // namespace

void SplitStrip(const Strip& strip, uint8_t* tiles) {
  constexpr std::array<int16_t, kTileRows> kNoBases{};
  for (int tile = 0; tile < strip.shape.tiles_per_strip(); ++tile, tiles += 2 * kPlaneBytes) {
    SplitTile(strip, tile, kNoBases.data(), tiles, tiles + kPlaneBytes);
  }
}

void PackStrip(const Strip& strip, Layout layout, uint8_t* tiles, int16_t* bases,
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
      pack_tile(strip, tile, bases, tiles + tile * TileBytes(layout), patches);
    }
    patch_counts[segment] = static_cast<uint32_t>(patches.size() - before);
  }
}

}  // namespace glyd::cpu
