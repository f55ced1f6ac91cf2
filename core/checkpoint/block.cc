#include "core/checkpoint/block.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

#include "core/checkpoint/prefix_code.h"
#include "core/files/float16.h"

namespace glyd::packed {
namespace {

static_assert(std::endian::native == std::endian::little, "integers are copied as they are stored");

// A block's first byte.
enum Kind : uint8_t { kVerbatim = 0, kPlain = 1, kCoded = 2 };

// After the kind, a coded block has the first and the last exponent that have a code.
constexpr size_t kLengthsOffset = 3;

size_t SizesOffset(int first, int last) { return kLengthsOffset + (last - first) / 2 + 1; }

// Loops of a fixed length become vector instructions.
constexpr size_t kLanes = 32;

template <class T>
T Load(const uint8_t* bytes, size_t index) {
  T value;
  std::memcpy(&value, bytes + index * sizeof value, sizeof value);
  return value;
}

template <class T>
void Store(T value, uint8_t* bytes, size_t index) {
  std::memcpy(bytes + index * sizeof value, &value, sizeof value);
}

// A value's `rest` is its sign, above its mantissa.
template <size_t kCount>
void Split(const Bf16* __restrict values, uint8_t* __restrict exponents,
           uint8_t* __restrict rests) {
  for (size_t i = 0; i < kCount; ++i) {
    exponents[i] = values[i] >> 7;
    rests[i] = (values[i] >> 8 & 0x80) | (values[i] & 0x7f);
  }
}

template <size_t kCount>
void Join(const uint8_t* __restrict exponents, const uint8_t* __restrict rests,
          uint8_t* __restrict out) {
  for (size_t i = 0; i < kCount; ++i) {
    Store<Bf16>((rests[i] & 0x80) << 8 | exponents[i] << 7 | (rests[i] & 0x7f), out, i);
  }
}

// Right only where some float16 has the value.
uint16_t ToFloat16(Bf16 value) {
  const int exponent = (value >> 7 & 0xff) - (127 - 15);
  const int mantissa = (value & 0x7f) << 3;
  const int magnitude = exponent > 0 ? std::min(exponent, 31) << 10 | mantissa
                                     : (0x400 | mantissa) >> std::min(1 - exponent, 11);
  return (value & 0x8000) | magnitude;
}

void Write(Kind kind, const void* bytes, size_t size, std::vector<uint8_t>& block) {
  block.resize(1 + size);
  block[0] = kind;
  std::memcpy(block.data() + 1, bytes, size);
}

bool DecodeCoded(absl::Span<const uint8_t> block, size_t count, uint8_t* out) {
  if (block.size() < kLengthsOffset || block.size() > count * sizeof(Bf16)) return false;
  const int first = block[1];
  const int last = block[2];
  if (first > last) return false;
  StreamSizes sizes;
  const size_t streams = SizesOffset(first, last) + sizeof sizes;
  if (block.size() < streams) return false;
  std::memcpy(sizes.data(), &block[SizesOffset(first, last)], sizeof sizes);
  if (std::accumulate(sizes.begin(), sizes.end(), streams + count) != block.size()) return false;

  CodeLengths lengths{};
  for (int i = 0; i <= last - first; ++i) {
    lengths[first + i] = block[kLengthsOffset + i / 2] >> i % 2 * 4 & 0xf;
  }
  std::vector<uint8_t> exponents(count);
  if (!ReadStreams(lengths, sizes, &block[streams], absl::MakeSpan(exponents))) return false;
  const uint8_t* const rests = block.end() - count;
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) Join<kLanes>(&exponents[i], rests + i, out + 2 * i);
  for (; i < count; ++i) Join<1>(&exponents[i], rests + i, out + 2 * i);
  return true;
}

bool DecodeAsBf16(absl::Span<const uint8_t> block, size_t count, uint8_t* out) {
  if (block[0] == kCoded) return DecodeCoded(block, count, out);
  if (block[0] != kPlain || block.size() != 1 + count * sizeof(Bf16)) return false;
  std::copy(block.begin() + 1, block.end(), out);
  return true;
}

}  // namespace

ValueType TypeNamed(std::string_view dtype) {
  const auto* found = std::find(std::begin(kTypeNames), std::end(kTypeNames), dtype);
  return found == std::end(kTypeNames) ? ValueType::kByte : ValueType(found - kTypeNames);
}

bool NarrowExactly(ValueType type, absl::Span<const uint8_t> source, std::vector<Bf16>& values) {
  if (type == ValueType::kByte) return false;
  values.resize(source.size() / BytesPerValue(type));
  if (type == ValueType::kBf16) {
    std::memcpy(values.data(), source.data(), source.size());
    return true;
  }
  uint16_t lost = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const uint32_t bits = type == ValueType::kFloat32
                              ? Load<uint32_t>(source.data(), i)
                              : WidenFloat16(Load<uint16_t>(source.data(), i));
    values[i] = bits >> 16;
    lost |= bits;
  }
  return lost == 0;
}

void EncodeVerbatim(absl::Span<const uint8_t> source, std::vector<uint8_t>& block) {
  Write(kVerbatim, source.data(), source.size(), block);
}

void EncodeValues(absl::Span<const Bf16> values, std::vector<uint8_t>& block) {
  const size_t count = values.size();
  std::vector<uint8_t> exponents(count);
  std::vector<uint8_t> rests(count);
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) Split<kLanes>(&values[i], &exponents[i], &rests[i]);
  for (; i < count; ++i) Split<1>(&values[i], &exponents[i], &rests[i]);

  const SymbolCounts counts = CountSymbols(exponents);
  const CodeLengths lengths = ChooseLengths(counts);
  int first = 0;
  int last = lengths.size() - 1;
  while (lengths[first] == 0) ++first;
  while (lengths[last] == 0) --last;
  const size_t streams = SizesOffset(first, last) + sizeof(StreamSizes);
  const size_t bits = std::inner_product(counts.begin(), counts.end(), lengths.begin(), size_t{0});
  const size_t most_bytes = streams + bits / 8 + kStreams + count;
  if (most_bytes > count * sizeof(Bf16)) {
    return Write(kPlain, values.data(), count * sizeof(Bf16), block);
  }

  block.assign(most_bytes, 0);
  block[0] = kCoded;
  block[1] = first;
  block[2] = last;
  for (int j = 0; j <= last - first; ++j) {
    block[kLengthsOffset + j / 2] |= lengths[first + j] << j % 2 * 4;
  }
  const StreamSizes sizes = WriteStreams(lengths, exponents, &block[streams]);
  std::memcpy(&block[SizesOffset(first, last)], sizes.data(), sizeof sizes);
  block.resize(std::accumulate(sizes.begin(), sizes.end(), streams));
  block.insert(block.end(), rests.begin(), rests.end());
}

bool DecodeBlock(ValueType type, absl::Span<const uint8_t> block, absl::Span<uint8_t> source) {
  if (block.empty()) return false;
  if (block[0] == kVerbatim) {
    if (block.size() != 1 + source.size()) return false;
    std::copy(block.begin() + 1, block.end(), source.begin());
    return true;
  }
  const size_t count = source.size() / BytesPerValue(type);
  if (type == ValueType::kByte || !DecodeAsBf16(block, count, source.data())) return false;
  if (type == ValueType::kBf16) return true;
  // From the end, so that a float32 lands only on values that have been read.
  for (size_t i = count; i-- > 0;) {
    const Bf16 value = Load<Bf16>(source.data(), i);
    const uint32_t bits = uint32_t{value} << 16;
    if (type == ValueType::kFloat32) {
      Store(bits, source.data(), i);
    } else if (const uint16_t half = ToFloat16(value); WidenFloat16(half) == bits) {
      Store(half, source.data(), i);
    } else {
      return false;
    }
  }
  return true;
}

}  // namespace glyd::packed
