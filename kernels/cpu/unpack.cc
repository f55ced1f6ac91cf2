#include "kernels/cpu/unpack.h"

#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "kernels/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/unpack.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace glyd::cpu::HWY_NAMESPACE {
namespace {

// A table lookup reaches 16 bytes, so wider vectors than these only add work.
using Blocks = hn::CappedTag<uint8_t, 32>;
using BlockWords = hn::Repartition<uint32_t, Blocks>;
constexpr int kBlockBytes = hn::MaxLanes(Blocks());

// Field `index` of each byte, of kBits bits.
template <int kBits>
HWY_INLINE hn::Vec<Blocks> Field(const uint8_t* bytes, int index) {
  const auto words = hn::BitCast(BlockWords(), hn::LoadU(Blocks(), bytes));
  return hn::And(hn::BitCast(Blocks(), hn::ShiftRightSame(words, kBits * index)),
                 hn::Set(Blocks(), (1 << kBits) - 1));
}

// For each 16 lanes, the list from where their escapes start. It moves the list past them.
template <class Tag>
HWY_INLINE hn::Vec<Tag> TakeEscapes(Tag bytes, hn::Mask<Tag> escaped, const uint8_t*& list) {
  const hn::Full128<uint8_t> block;
  uint8_t bytes_of_mask[8] = {};
  hn::StoreMaskBits(bytes, escaped, bytes_of_mask);
  uint32_t mask;
  std::memcpy(&mask, bytes_of_mask, sizeof mask);
  const uint8_t* start = std::exchange(list, list + std::popcount(mask));
  if constexpr (hn::MaxLanes(Tag()) == 16) {
    return hn::LoadU(block, start);
  } else {
    return hn::Combine(bytes, hn::LoadU(block, start + std::popcount(mask & 0xffff)),
                       hn::LoadU(block, start));
  }
}

// For each mark, how many escapes come before it in its 16 lanes. The counts fit in four bits, so
// each running sum serves two groups: the first and third of a byte, or the second and fourth.
HWY_INLINE void CountEscapes(const uint8_t* marks, uint8_t (&counts)[2][kTileMarkBytes]) {
  const Blocks bytes;
  const BlockWords words;
  for (int byte = 0; byte < kTileMarkBytes; byte += kBlockBytes) {
    const auto four = hn::BitCast(words, hn::ShiftLeftBytes<1>(hn::LoadU(bytes, marks + byte)));
    const auto escaped = hn::And(four, hn::ShiftRight<1>(four));
    GLYD_UNROLL
    for (int odd = 0; odd < 2; ++odd) {
      auto sum =
          hn::And(hn::BitCast(bytes, hn::ShiftRightSame(escaped, 2 * odd)), hn::Set(bytes, 0x11));
      sum = hn::Add(sum, hn::ShiftLeftBytes<1>(sum));
      sum = hn::Add(sum, hn::ShiftLeftBytes<2>(sum));
      sum = hn::Add(sum, hn::ShiftLeftBytes<4>(sum));
      hn::Store(hn::Add(sum, hn::ShiftLeftBytes<8>(sum)), bytes, counts[odd] + byte);
    }
  }
}

}  // namespace

void DecodeTwelveBit(const uint8_t* tiles, int count, const SpreadBases* spread, Bf16* out) {
  constexpr int kHalf = kTileWeights / 2;
  const Bytes bytes;
  const Words words;
  const auto mask = hn::Set(words, twelve_bit::kCodeMask);
  for (int tile = 0; tile < count; ++tile, tiles += twelve_bit::kTileBytes, out += kTileWeights) {
    for (int group = 0; group < kHalf; group += kGroupBytes) {
      GLYD_UNROLL
      for (int byte = 0; byte < kGroupBytes; byte += kVectorBytes) {
        const auto bases = hn::BitCast(bytes, hn::Load(words, spread[tile].words + byte / 4));
        const auto store = [&](int first, hn::Vec<Words> codes) HWY_ATTR {
          const auto low = hn::Load(bytes, tiles + first + byte);
          const auto high = hn::Add(hn::BitCast(bytes, hn::And(codes, mask)), bases);
          auto* line = reinterpret_cast<uint8_t*>(out + first) + byte;
          hn::Store(hn::InterleaveLower(bytes, low, high), bytes, line);
          hn::Store(hn::InterleaveUpper(bytes, low, high), bytes, line + kLineBytes);
        };
        const auto codes =
            hn::BitCast(words, hn::Load(bytes, tiles + twelve_bit::kCodesOffset + group + byte));
        store(group, codes);
        store(group + kHalf, hn::RotateRight<28>(codes));
      }
    }
  }
}

// Writes the exponents of the escapes that each tile holds itself, kTileWeights bytes apart.
void ListEscapes(const uint8_t* tiles, int count, uint8_t* lists) {
  const Blocks bytes;
  alignas(16) static constexpr uint32_t kExponents[4] = {smallest::kLowEscapes,
                                                         smallest::kHighEscapes};
  const auto exponents = hn::BitCast(bytes, hn::LoadDup128(BlockWords(), kExponents));
  for (int tile = 0; tile < count; ++tile, tiles += smallest::kTileBytes, lists += kTileWeights) {
    const uint8_t* lows = tiles + smallest::kEscapesOffset;
    const uint8_t* tops = lows + kEscapeLowBytes;
    GLYD_UNROLL
    for (int entry = 0; entry < smallest::kTileEscapes; entry += kBlockBytes) {
      const auto low = Field<2>(lows + entry % kEscapeLowBytes, entry / kEscapeLowBytes);
      const auto top = Field<1>(tops + entry % kEscapeTopBytes, entry / kEscapeTopBytes);
      const auto four = hn::BitCast(bytes, hn::ShiftLeft<2>(hn::BitCast(BlockWords(), top)));
      hn::Store(hn::TableLookupBytes(exponents, hn::Or(low, four)), bytes, lists + entry);
    }
  }
}

void DecodeSmallest(const uint8_t* tile, const uint8_t* escapes, const SpreadBases& spread,
                    Bf16* out) {
  const Blocks bytes;
  const hn::Repartition<uint16_t, Blocks> halves;
  const uint8_t* marks = tile + smallest::kMarksOffset;
  alignas(64) uint8_t counts[2][kTileMarkBytes];
  CountEscapes(marks, counts);
  for (int first = 0; first < kTileMarkBytes; first += kGroupBytes) {
    GLYD_UNROLL
    for (int field = 0; field < kMarksInByte; ++field) {
      GLYD_UNROLL
      for (int byte = 0; byte < kGroupBytes; byte += kBlockBytes) {
        const auto bases = hn::BitCast(halves, hn::Load(BlockWords(), spread.words + byte / 4));
        const auto store = [&](hn::Vec<Blocks> interleaved, Bf16* line) HWY_ATTR {
          const auto stored = hn::BitCast(halves, interleaved);
          hn::Store(hn::Xor(hn::AverageRound(stored, bases), hn::ShiftLeft<15>(stored)), halves,
                    line + byte / 2);
        };
        const auto mark = Field<2>(marks + first + byte, field);
        const auto escaped = hn::Eq(mark, hn::Set(bytes, smallest::kEscapeMark));
        const auto before = Field<4>(counts[field % 2] + first + byte, field / 2);
        const auto exponents = hn::IfThenElse(
            escaped, hn::TableLookupBytes(TakeEscapes(bytes, escaped, escapes), before),
            hn::Add(mark, hn::Set(bytes, smallest::kFirstMarked)));
        const auto mantissas = hn::LoadU(bytes, tile + byte);
        store(hn::InterleaveLower(bytes, mantissas, exponents), out);
        store(hn::InterleaveUpper(bytes, mantissas, exponents), out + kLineWeights);
      }
      tile += kGroupBytes;
      out += 2 * kLineWeights;
    }
  }
}

}  // namespace glyd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace glyd::cpu {
namespace {

HWY_EXPORT(DecodeTwelveBit);
HWY_EXPORT(ListEscapes);
HWY_EXPORT(DecodeSmallest);

// The exponents of two escapes, from their six bits.
constexpr auto kEscapePairs = [] {
  constexpr uint64_t kExponents = uint64_t{smallest::kHighEscapes} << 32 | smallest::kLowEscapes;
  std::array<uint16_t, 64> pairs{};
  for (int i = 0; i < 64; ++i) {
    pairs[i] = (kExponents >> i % 8 * 8 & 0xff) | (kExponents >> i / 8 * 8 & 0xff) << 8;
  }
  return pairs;
}();

}  // namespace

PanelReader::PanelReader(const Matrix& matrix, int panel)
    : matrix_(matrix), strips_(StripsInPanel(matrix.shape(), panel)), next_(matrix.panel(panel)) {
  if (matrix.layout() == Layout::kBf16) return;
  for (int strip = 0; strip < strips_; ++strip) {
    bases_[strip] = SpreadBases(matrix.layout(), matrix.StripBases(panel * kPanelStrips + strip));
    patches_[strip] = matrix.StripPatches(panel * kPanelStrips + strip);
  }
}

void PanelReader::TakePatches(auto apply) {
  const int stack = stack_;
  for (int strip = 0; strip < strips_; ++strip) {
    absl::Span<const Patch> left = patches_[strip];
    for (; !left.empty() && PatchTile(left.front()) == stack; left.remove_prefix(1)) {
      apply(strip, left.front());
    }
    patches_[strip] = left;
  }
}

void PanelReader::ReadTwelveBit(Bf16* out) {
  HWY_DYNAMIC_DISPATCH(DecodeTwelveBit)(next_, strips_, bases_, out);
  TakePatches([out](int strip, Patch patch) {
    out[strip * kTileWeights + twelve_bit::PatchIndex(patch)] ^= twelve_bit::PatchMiss(patch) << 8;
  });
}

void PanelReader::ReadSmallest(Bf16* out) {
  alignas(64) uint8_t lists[2 * kStackWeights];
  HWY_DYNAMIC_DISPATCH(ListEscapes)(next_, strips_, lists);
  // The two kinds come in no order that a branch could follow. So each patch is written as both,
  // and the wrong one goes to the spare half.
  TakePatches([&lists](int strip, Patch patch) {
    const uint32_t spare = (patch & smallest::kFourEscapes) != 0 ? kStackWeights : 0;
    const uint32_t entry = strip * kTileWeights + (patch >> 10 & 1023) + spare;
    const uint32_t exponents = kEscapePairs[patch & 63] | kEscapePairs[patch >> 6 & 63] << 16;
    lists[entry] = static_cast<uint8_t>(patch);
    std::memcpy(&lists[(entry & ~3U) ^ kStackWeights], &exponents, sizeof exponents);
  });
  const auto faster = matrix_.extensions().decode_smallest;
  const auto decode = faster != nullptr ? faster : HWY_DYNAMIC_DISPATCH(DecodeSmallest);
  for (size_t strip = 0; strip < size_t(strips_); ++strip) {
    decode(next_ + strip * smallest::kTileBytes, lists + strip * kTileWeights, bases_[strip],
           out + strip * kTileWeights);
  }
}

const Bf16* PanelReader::Read(int stacks, Bf16* scratch) {
  const Layout layout = matrix_.layout();
  const size_t stack_bytes = size_t(strips_) * TileBytes(layout);
  if (layout == Layout::kBf16 && strips_ == kPanelStrips) {
    return reinterpret_cast<const Bf16*>(std::exchange(next_, next_ + stacks * stack_bytes));
  }
  for (Bf16* out = scratch; stacks > 0; --stacks, out += kStackWeights) {
    if (layout == Layout::kBf16) std::memcpy(out, next_, stack_bytes);
    if (layout == Layout::kTwelveBit) ReadTwelveBit(out);
    if (layout == Layout::kSmallest) ReadSmallest(out);
    std::fill(out + size_t(strips_) * kTileWeights, out + kStackWeights, 0);
    next_ += stack_bytes;
    ++stack_;
  }
  return scratch;
}

}  // namespace glyd::cpu
#endif
