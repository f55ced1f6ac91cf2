// The limits that docs/schemas.md states.
#pragma once

#include <cstddef>
#include <cstdint>

namespace glyd::schema {

// Of a schema. Past one of these, it is refused.
inline constexpr size_t kMaxSchemaBytes = 1 << 20;
inline constexpr size_t kMaxAlternatives = 1000;  // for one value; listed strings count as one
inline constexpr int kMaxIndirections = 64;       // references and choices around one value
inline constexpr int64_t kMaxSteps = 16'000'000;  // of combining schemas
inline constexpr size_t kMaxIdBytes = 2048;
inline constexpr int kMaxPatternDepth = 64;                // groups, one inside another
inline constexpr int kMaxStates = 20'000;                  // of one automaton
inline constexpr int64_t kMaxAutomatonSteps = 40'000'000;  // of building them all
inline constexpr int kMaxDivisorDigits = 18;  // of multipleOf, before the point and after it

// Of one mask, as a Meter counts them. Past this, the reply fails.
inline constexpr int64_t kMaxMaskSteps = 32'000'000;

// Of a text. What would go past one of these is masked.
inline constexpr int kMaxDepth = 64;  // arrays and objects; the default limit of .NET's parser
inline constexpr int kMaxWholeDigits = 38;
inline constexpr int kMaxFractionDigits = 40;
inline constexpr int kMaxLeadingZeros = 20;  // leaves the fraction room for any double's 17 digits
inline constexpr int kMaxExponentDigits = 3;
inline constexpr int kMaxLineBreaks = 2;  // in one run of white space

constexpr int MaxSpace(int depth) { return 4 + 8 * depth; }

}  // namespace glyd::schema
