#include "kernels/cpu/pack.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/cpu/matrix.h"

namespace glyd::cpu {
namespace {

using twelve_bit::Patch;

// Padding has its row's base for a high byte: inside the window, finite and not negative.
void SplitTile(const Strip& strip, int tile, const uint8_t* bases, uint8_t* __restrict low,
               uint8_t* __restrict high) {
  const int first = tile * kTileColumns;
  const int columns = std::min(kTileColumns, strip.shape.columns - first);
  for (int row = 0; row < kTileRows; ++row) {
    Bf16 values[kTileColumns];
    std::fill_n(values, kTileColumns, static_cast<Bf16>(bases[row] << 8));
    if (row < strip.shape.rows) {
      std::copy_n(strip.values + row * strip.shape.columns + first, columns, values);
    }
    // Neighbouring columns stay neighbours, so they move two at a time.
    Bf16 placed[kTileColumns];
#pragma GCC unroll 32
    for (int place = 0; place < kTileColumns; place += 2) {
      std::memcpy(placed + place, values + twelve_bit::ColumnAt(place), 2 * sizeof(Bf16));
    }
    for (int place = 0; place < kTileColumns; ++place) {
      *low++ = placed[place] & 0xff;
      *high++ = placed[place] >> 8;
    }
  }
}

uint8_t RowBase(const Bf16* row, int columns) {
  // Most weights share two or three magnitudes; apart, their counts do not wait on each other.
  constexpr int kTallies = 4;
  uint32_t counts[kTallies][twelve_bit::kMagnitudes] = {};
  for (unsigned column = 0; column < unsigned(columns); ++column) {
    ++counts[column % kTallies][row[column] >> 8 & 0x7f];
  }
  for (int tally = 1; tally < kTallies; ++tally) {
    for (int i = 0; i < twelve_bit::kMagnitudes; ++i) counts[0][i] += counts[tally][i];
  }
  return twelve_bit::ChooseBase(counts[0]);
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

void PackTile(const Strip& strip, int tile, const uint8_t* bases, uint8_t* out,
              std::vector<Patch>& patches) {
  constexpr int kHalf = kPlaneBytes / 2;
  uint8_t high[kPlaneBytes];
  SplitTile(strip, tile, bases, out, high);
  for (int index = 0; index < kHalf; index += 4) {
    const uint8_t* base = bases + index / kTileColumns;
    const uint32_t upper = CodeWord(high, index, base[0], tile, patches);
    const uint32_t lower = CodeWord(high, kHalf + index, base[kTileRows / 2], tile, patches);
    const uint32_t codes = twelve_bit::JoinCodes(upper, lower);
    std::memcpy(out + twelve_bit::kCodesOffset + index, &codes, sizeof codes);
  }
}

}  // namespace

void SplitStrip(const Strip& strip, uint8_t* tiles) {
  constexpr std::array<uint8_t, kTileRows> kNoBases{};
  for (int tile = 0; tile < strip.shape.tiles_per_strip(); ++tile, tiles += 2 * kPlaneBytes) {
    SplitTile(strip, tile, kNoBases.data(), tiles, tiles + kPlaneBytes);
  }
}

void PackStrip(const Strip& strip, uint8_t* tiles, uint8_t* bases, uint32_t* patch_counts,
               std::vector<Patch>& patches) {
  const MatrixShape shape = strip.shape;
  for (int row = 0; row < kTileRows; ++row) {
    bases[row] = row < shape.rows ? RowBase(strip.values + row * shape.columns, shape.columns) : 0;
  }
  for (int segment = 0; segment < kSegments; ++segment) {
    const size_t before = patches.size();
    for (int tile = shape.SegmentStart(segment); tile < shape.SegmentStart(segment + 1); ++tile) {
      PackTile(strip, tile, bases, tiles + tile * twelve_bit::kTileBytes, patches);
    }
    patch_counts[segment] = static_cast<uint32_t>(patches.size() - before);
  }
}

}  // namespace glyd::cpu
