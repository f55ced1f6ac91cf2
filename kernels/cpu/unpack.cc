#include "kernels/cpu/unpack.h"

#include <bit>
#include <cstring>

#include "kernels/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/unpack.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace glyd::cpu::HWY_NAMESPACE {

void DecodeHighBytes(const uint8_t* tiles, int count, const int16_t* bases, uint8_t* high) {
  constexpr int kPairs = kTileRows / 2;
  const Bytes bytes;
  const Words words;
  const auto mask = hn::Set(words, twelve_bit::kCodeMask);
  for (int pair = 0; pair < kPairs; ++pair) {
    const auto upper_base = hn::Set(bytes, static_cast<uint8_t>(bases[pair]));
    const auto lower_base = hn::Set(bytes, static_cast<uint8_t>(bases[pair + kPairs]));
    const uint8_t* in = tiles + twelve_bit::kCodesOffset + pair * kTileColumns;
    uint8_t* out = high + pair * kTileColumns;
    for (int tile = 0; tile < count; ++tile, in += twelve_bit::kTileBytes, out += kPlaneBytes) {
      GLYD_UNROLL
      for (int place = 0; place < kTileColumns; place += kVectorBytes) {
        const auto codes = hn::BitCast(words, hn::Load(bytes, in + place));
        const auto upper = hn::BitCast(bytes, hn::And(codes, mask));
        const auto lower = hn::BitCast(bytes, hn::And(hn::RotateRight<28>(codes), mask));
        hn::Store(hn::Add(upper, upper_base), bytes, out + place);
        hn::Store(hn::Add(lower, lower_base), bytes, out + kPlaneBytes / 2 + place);
      }
    }
  }
}

// Writes every weight's exponent, 16 at a time. An escape's place in `list` is a running count.
HWY_INLINE void GatherExponents(const uint8_t* marks, const uint8_t* list, uint8_t* exponents) {
  const hn::Full128<uint8_t> bytes;
  const hn::Full128<uint32_t> words;
  alignas(16) static constexpr uint8_t kOwnByte[] = {0, 0, 0, 0, 1, 1, 1, 1,
                                                     2, 2, 2, 2, 3, 3, 3, 3};
  const auto low_bits = hn::BitCast(bytes, hn::Set(words, 0x40100401));
  const auto one = hn::Set(bytes, 1);
  for (int index = 0; index < kTileWeights; index += 16) {
    uint32_t word;
    std::memcpy(&word, marks + index / 4, sizeof word);
    const auto own =
        hn::TableLookupBytes(hn::BitCast(bytes, hn::Set(words, word)), hn::Load(bytes, kOwnByte));
    const auto low = hn::Min(hn::And(own, low_bits), one);
    const auto high = hn::Min(hn::And(own, hn::Add(low_bits, low_bits)), one);
    const auto escapes = hn::And(low, high);
    auto before = hn::ShiftLeftBytes<1>(escapes);
    before = hn::Add(before, hn::ShiftLeftBytes<1>(before));
    before = hn::Add(before, hn::ShiftLeftBytes<2>(before));
    before = hn::Add(before, hn::ShiftLeftBytes<4>(before));
    before = hn::Add(before, hn::ShiftLeftBytes<8>(before));
    const auto marked =
        hn::Add(hn::Add(low, hn::Set(bytes, smallest::kFirstMarked)), hn::Add(high, high));
    const auto escaped = hn::TableLookupBytes(hn::LoadU(bytes, list), before);
    hn::Store(hn::IfThenElse(hn::Eq(escapes, one), escaped, marked), bytes, exponents + index);
    list += std::popcount(smallest::EscapeFlags(word));
  }
}

// Writes a tile's low plane, and then its high plane.
void DecodeSmallest(const uint8_t* tile, const uint32_t* list, const int16_t* bases, uint8_t* out) {
  uint8_t* const exponents = out + kPlaneBytes;
  GatherExponents(tile + smallest::kMarksOffset, reinterpret_cast<const uint8_t*>(list), exponents);
  const Bytes bytes;
  const Words words;
  const hn::Repartition<uint64_t, Bytes> halves;
  alignas(16) static constexpr uint8_t kParting[] = {0, 2, 4, 6, 8, 10, 12, 14,
                                                     1, 3, 5, 7, 9, 11, 13, 15};
  const auto parting = hn::LoadDup128(bytes, kParting);
  for (int index = 0; index < kTileWeights; index += kVectorBytes) {
    const auto base = hn::Set(words, smallest::PairOfBases(bases[index / kTileColumns]));
    // Each 16 bytes become eight weights' low bytes, then their high bytes.
    const auto restore = [&](hn::Vec<Bytes> stored) HWY_ATTR {
      const auto pairs = hn::Add(hn::RotateRight<1>(hn::BitCast(words, stored)), base);
      return hn::BitCast(halves, hn::TableLookupBytes(hn::BitCast(bytes, pairs), parting));
    };
    const auto mantissas = hn::LoadU(bytes, tile + index);
    const auto powers = hn::Load(bytes, exponents + index);
    const auto first = restore(hn::InterleaveLower(bytes, mantissas, powers));
    const auto second = restore(hn::InterleaveUpper(bytes, mantissas, powers));
    hn::Store(hn::BitCast(bytes, hn::InterleaveLower(halves, first, second)), bytes, out + index);
    hn::Store(hn::BitCast(bytes, hn::InterleaveUpper(halves, first, second)), bytes,
              exponents + index);
  }
}

}  // namespace glyd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace glyd::cpu {
namespace {

HWY_EXPORT(DecodeHighBytes);
HWY_EXPORT(DecodeSmallest);

// Applies, and removes from the list, the patches of `count` tiles from `first` on.
void PatchHighBytes(absl::Span<const Patch>& patches, int first, int count, uint8_t* high) {
  for (; !patches.empty(); patches.remove_prefix(1)) {
    const Patch patch = patches.front();
    const int tile = PatchTile(patch) - first;
    if (tile >= count) return;
    high[tile * kPlaneBytes + twelve_bit::PatchIndex(patch)] ^= twelve_bit::PatchMiss(patch);
  }
}

// Writes the exponents of a tile's escapes, and removes its patches from `patches`.
void ListEscapes(const uint8_t* tile, int index, absl::Span<const Patch>& patches, uint32_t* list) {
  uint32_t words[smallest::kEscapeWords];
  std::memcpy(words, tile + smallest::kEscapesOffset, sizeof words);
#pragma GCC unroll 32
  for (int i = 0; i < smallest::kOctets; ++i) {
    const uint32_t octet = smallest::ReadOctet(words, i);
    list[2 * i] = smallest::ExponentsOf(octet);
    list[2 * i + 1] = smallest::ExponentsOf(octet >> 16);
  }
  for (; !patches.empty() && PatchTile(patches.front()) == index; patches.remove_prefix(1)) {
    const smallest::ListWrite write = smallest::WriteOf(patches.front());
    uint8_t* entry = reinterpret_cast<uint8_t*>(list) + write.entry;
    *entry = static_cast<uint8_t>(write.exponents);
    if (write.four) list[write.entry / 4] = write.exponents;
  }
}

}  // namespace

StripReader::StripReader(const Matrix& matrix, int strip)
    : layout_(matrix.layout()), next_(matrix.strip(strip)) {
  if (layout_ == Layout::kBf16) return;
  bases_ = matrix.StripBases(strip);
  patches_ = matrix.StripPatches(strip);
}

Run StripReader::Read(int tiles, uint8_t* scratch) {
  const int stride = TileBytes(layout_);
  Run run{{next_, stride}, {next_ + kPlaneBytes, stride}, tiles, {next_ + tiles * stride, stride}};
  if (layout_ == Layout::kTwelveBit) {
    HWY_DYNAMIC_DISPATCH(DecodeHighBytes)(next_, tiles, bases_, scratch);
    PatchHighBytes(patches_, tile_, tiles, scratch);
    run.high = {scratch, kPlaneBytes};
  } else if (layout_ == Layout::kSmallest) {
    uint32_t list[kTileWeights / 4] = {};
    for (int i = 0; i < tiles; ++i) {
      const uint8_t* tile = next_ + i * stride;
      ListEscapes(tile, tile_ + i, patches_, list);
      HWY_DYNAMIC_DISPATCH(DecodeSmallest)(tile, list, bases_, scratch + i * 2 * kPlaneBytes);
    }
    run.low = {scratch, 2 * kPlaneBytes};
    run.high = {scratch + kPlaneBytes, 2 * kPlaneBytes};
  }
  next_ = run.following.bytes;
  tile_ += tiles;
  return run;
}

}  // namespace glyd::cpu
#endif
