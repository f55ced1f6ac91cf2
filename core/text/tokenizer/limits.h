// What a tokenizer's files, which are not trusted, may ask for. docs/tokenizers.md lists these.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/base/status.h"

namespace glyd {

inline constexpr int64_t kMaxTokenizerFileBytes = 64 << 20;
inline constexpr size_t kMaxTextBytes = 64 << 20;

inline constexpr size_t kMaxUnusedIds = 1 << 16;  // gaps in the vocabulary
inline constexpr size_t kMaxAddedTokens = 1 << 18;
inline constexpr size_t kMaxAddedTokenBytes = 512;
inline constexpr size_t kMaxSteps = 32;  // in each of normalizer, pre-tokenizer and decoder

// How many times longer each of those may make a text. NFKD reaches 11.
inline constexpr size_t kMaxGrowth = 16;

inline constexpr size_t kMaxPatternBytes = 16 << 10;
inline constexpr size_t kMaxRegexMemory = 64 << 20;
inline constexpr int64_t kRegexSteps = 1 << 22;  // for each text, and then
inline constexpr int64_t kRegexStepsPerByte = 256;

inline absl::Status CheckLimit(const char* what, size_t count, size_t limit) {
  if (count <= limit) return absl::OkStatus();
  return errors::PastLimit(count, " ", what, " is over the limit of ", limit);
}

}  // namespace glyd
