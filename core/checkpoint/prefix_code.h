// Canonical Huffman codes for bytes, written least significant bit first, as in DEFLATE.
#pragma once

#include <array>
#include <cstdint>

#include "absl/types/span.h"

namespace glyd::packed {

inline constexpr int kMaxCodeBits = 11;

// Independent streams let a processor decode several symbols at once.
inline constexpr int kStreams = 4;

using SymbolCounts = std::array<uint32_t, 256>;
using CodeLengths = std::array<uint8_t, 256>;  // 0 for a symbol that has no code
using StreamSizes = std::array<uint32_t, kStreams>;

SymbolCounts CountSymbols(absl::Span<const uint8_t> symbols);

// A complete code for the symbols that occur, of which there is at least one.
CodeLengths ChooseLengths(const SymbolCounts& counts);

// Writes the streams one after another, each for a quarter of the symbols. It may spoil the 8 bytes
// that follow them.
StreamSizes WriteStreams(const CodeLengths& lengths, absl::Span<const uint8_t> symbols,
                         uint8_t* out);

// ReadStreams needs at least this many symbols.
inline constexpr size_t kFewestSymbols = 16;

// False unless the code is complete and every stream ends in its last byte. A stream that does not
// is read past its end, so `in` must go on for symbols.size() bytes after the last one.
bool ReadStreams(const CodeLengths& lengths, const StreamSizes& sizes, const uint8_t* in,
                 absl::Span<uint8_t> symbols);

}  // namespace glyd::packed
