#include "core/checkpoint/prefix_code.h"

#include <algorithm>
#include <cstring>

#include "kernels/base/bf16.h"

namespace glyd::packed {
namespace {

constexpr int kSymbols = 256;
constexpr int kTableSize = 1 << kMaxCodeBits;

// The codes that fit in a 64-bit word, after up to 7 bits of the byte that they start in.
constexpr int kCodesInWord = (64 - 8) / kMaxCodeBits;

// Huffman's lengths, with no count taken as less than `floor`. Ties go by symbol, so that the
// result is the same with any standard library.
CodeLengths HuffmanLengths(const SymbolCounts& counts, uint32_t floor) {
  std::array<uint64_t, kSymbols> leaves;  // a count, above its symbol
  int count = 0;
  for (int symbol = 0; symbol < kSymbols; ++symbol) {
    if (counts[symbol] != 0)
      leaves[count++] = uint64_t{std::max(counts[symbol], floor)} << 8 | symbol;
  }
  if (count == 1) leaves[count++] = (leaves[0] & 0xff) ^ 1;
  std::sort(leaves.begin(), leaves.begin() + count);

  // The leaves, and then the joined nodes, which are made in order of weight too.
  std::array<uint64_t, 2 * kSymbols> weights{};
  std::array<int, 2 * kSymbols> parents;
  for (int leaf = 0; leaf < count; ++leaf) weights[leaf] = leaves[leaf] >> 8;
  const int root = 2 * count - 2;
  for (int node = count, leaf = 0, joined = count; node <= root; ++node) {
    for (int side = 0; side < 2; ++side) {
      const bool take_leaf = leaf < count && (joined == node || weights[leaf] <= weights[joined]);
      const int child = take_leaf ? leaf++ : joined++;
      weights[node] += weights[child];
      parents[child] = node;
    }
  }
  std::array<uint8_t, 2 * kSymbols> depths{};
  for (int node = root - 1; node >= 0; --node) depths[node] = depths[parents[node]] + 1;
  CodeLengths lengths{};
  for (int leaf = 0; leaf < count; ++leaf) lengths[leaves[leaf] & 0xff] = depths[leaf];
  return lengths;
}

bool IsComplete(const CodeLengths& lengths) {
  int entries = 0;
  for (const int length : lengths) {
    if (length > kMaxCodeBits) return false;
    if (length != 0) entries += kTableSize >> length;
  }
  return entries == kTableSize;
}

// Each symbol's code, with its first bit lowest.
std::array<uint16_t, kSymbols> AssignCodes(const CodeLengths& lengths) {
  std::array<int, kMaxCodeBits + 2> next{};
  for (const int length : lengths) {
    if (length != 0) ++next[length + 1];
  }
  for (int length = 2; length <= kMaxCodeBits; ++length) {
    next[length] = (next[length - 1] + next[length]) << 1;
  }
  std::array<uint16_t, kSymbols> codes{};
  for (int symbol = 0; symbol < kSymbols; ++symbol) {
    if (lengths[symbol] == 0) continue;
    const int code = next[lengths[symbol]]++;
    for (int bit = 0; bit < lengths[symbol]; ++bit) {
      codes[symbol] = codes[symbol] << 1 | (code >> bit & 1);
    }
  }
  return codes;
}

template <class T>
absl::Span<T> Quarter(absl::Span<T> symbols, int stream) {
  const size_t size = CeilDiv<size_t>(symbols.size(), kStreams);
  return symbols.subspan(std::min(stream * size, symbols.size()), size);
}

struct StreamWriter {
  template <int kCount>
  void Write(const uint8_t* symbols, const uint16_t* codes, const uint8_t* lengths) {
#pragma GCC unroll 8
    for (int i = 0; i < kCount; ++i) {
      word |= uint64_t{codes[symbols[i]]} << bits;
      bits += lengths[symbols[i]];
    }
    std::memcpy(out, &word, sizeof word);
    out += bits / 8;
    word >>= bits / 8 * 8;
    bits %= 8;
  }

  uint8_t* out;
  uint64_t word = 0;
  unsigned bits = 0;
};

// For any next kMaxCodeBits of a stream: the symbol, above its code's length.
using DecodingTable = std::array<uint16_t, kTableSize>;

DecodingTable MakeTable(const CodeLengths& lengths) {
  const std::array<uint16_t, kSymbols> codes = AssignCodes(lengths);
  DecodingTable table;
  for (int symbol = 0; symbol < kSymbols; ++symbol) {
    const int length = lengths[symbol];
    if (length == 0) continue;
    for (int i = codes[symbol]; i < kTableSize; i += 1 << length) table[i] = symbol << 8 | length;
  }
  return table;
}

// Returns the bit that follows the symbols.
template <int kCount>
inline size_t ReadSymbols(const DecodingTable& table, const uint8_t* in, size_t bit, uint8_t* out) {
  uint64_t word;
  std::memcpy(&word, in + bit / 8, sizeof word);
  word >>= bit % 8;
  uint32_t entries = 0;
#pragma GCC unroll 8
  for (int i = 0; i < kCount; ++i) {
    const uint32_t entry = table[word % kTableSize];
    word >>= entry % 64;
    entries += entry;
    out[i] = entry >> 8;
  }
  return bit + (entries & 0xff);
}

}  // namespace

SymbolCounts CountSymbols(absl::Span<const uint8_t> symbols) {
  // Most symbols are one of a few; apart, their counts do not wait on each other.
  constexpr size_t kTallies = 8;
  std::array<SymbolCounts, kTallies> tallies{};
  size_t i = 0;
  for (; i + kTallies <= symbols.size(); i += kTallies) {
#pragma GCC unroll 8
    for (size_t tally = 0; tally < kTallies; ++tally) ++tallies[tally][symbols[i + tally]];
  }
  SymbolCounts counts{};
  for (; i < symbols.size(); ++i) ++counts[symbols[i]];
  for (const SymbolCounts& tally : tallies) {
    for (int symbol = 0; symbol < kSymbols; ++symbol) counts[symbol] += tally[symbol];
  }
  return counts;
}

CodeLengths ChooseLengths(const SymbolCounts& counts) {
  // Counting the rarest symbols as commoner shortens the longest codes.
  for (uint32_t floor = 1;; floor *= 2) {
    const CodeLengths lengths = HuffmanLengths(counts, floor);
    if (*std::max_element(lengths.begin(), lengths.end()) <= kMaxCodeBits) return lengths;
  }
}

StreamSizes WriteStreams(const CodeLengths& lengths, absl::Span<const uint8_t> symbols,
                         uint8_t* out) {
  const std::array<uint16_t, kSymbols> codes = AssignCodes(lengths);
  StreamSizes sizes;
  for (int stream = 0; stream < kStreams; ++stream) {
    const absl::Span<const uint8_t> quarter = Quarter(symbols, stream);
    StreamWriter writer{out};
    size_t i = 0;
    for (; i + kCodesInWord <= quarter.size(); i += kCodesInWord) {
      writer.Write<kCodesInWord>(&quarter[i], codes.data(), lengths.data());
    }
    for (; i < quarter.size(); ++i) writer.Write<1>(&quarter[i], codes.data(), lengths.data());
    sizes[stream] = static_cast<uint32_t>(writer.out - out) + (writer.bits != 0);
    out += sizes[stream];
  }
  return sizes;
}

bool ReadStreams(const CodeLengths& lengths, const StreamSizes& sizes, const uint8_t* in,
                 absl::Span<uint8_t> symbols) {
  static_assert(kFewestSymbols / kStreams * kMaxCodeBits / 8 + sizeof(uint64_t) < kFewestSymbols);
  if (symbols.size() < kFewestSymbols || !IsComplete(lengths)) return false;
  const DecodingTable table = MakeTable(lengths);
  std::array<size_t, kStreams> bits{};
  for (int stream = 1; stream < kStreams; ++stream) {
    bits[stream] = bits[stream - 1] + size_t{8} * sizes[stream - 1];
  }

  const size_t longest = Quarter(symbols, 0).size();
  const size_t shortest = Quarter(symbols, kStreams - 1).size();
  size_t together = 0;
  for (; together + kCodesInWord <= shortest; together += kCodesInWord) {
#pragma GCC unroll 4
    for (int stream = 0; stream < kStreams; ++stream) {
      bits[stream] = ReadSymbols<kCodesInWord>(table, in, bits[stream],
                                               symbols.data() + stream * longest + together);
    }
  }
  size_t end = 0;
  for (int stream = 0; stream < kStreams; ++stream) {
    for (uint8_t& symbol : Quarter(symbols, stream).subspan(together)) {
      bits[stream] = ReadSymbols<1>(table, in, bits[stream], &symbol);
    }
    end += sizes[stream];
    if (CeilDiv<size_t>(bits[stream], 8) != end) return false;
  }
  return true;
}

}  // namespace glyd::packed
