// A run of a tensor's values, stored so that it decodes alone. docs/packed-models.md draws it.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "kernels/base/bf16.h"

namespace glyd::packed {

enum class ValueType { kByte, kBf16, kFloat16, kFloat32 };

// By ValueType, as safetensors spells them.
inline constexpr std::string_view kTypeNames[] = {"U8", "BF16", "F16", "F32"};

// Any other dtype is taken as bytes.
ValueType TypeNamed(std::string_view dtype);

constexpr int64_t BytesPerValue(ValueType type) {
  return type == ValueType::kByte ? 1 : type == ValueType::kFloat32 ? 4 : 2;
}

// A block's size for `values` values lies between these.
constexpr int64_t FewestBlockBytes(int64_t values) { return 1 + values; }
constexpr int64_t MostBlockBytes(ValueType type, int64_t values) {
  return 1 + values * BytesPerValue(type);
}

// False unless each value of `source` is exactly a bf16.
bool NarrowExactly(ValueType type, absl::Span<const uint8_t> source, std::vector<Bf16>& values);

// Each replaces `block`: with bytes as they are, or with values in as few bytes as it can.
void EncodeVerbatim(absl::Span<const uint8_t> source, std::vector<uint8_t>& block);
void EncodeValues(absl::Span<const Bf16> values, std::vector<uint8_t>& block);

// Restores the source's bytes. False if `block`, which may hold anything, is not a block of just so
// many.
bool DecodeBlock(ValueType type, absl::Span<const uint8_t> block, absl::Span<uint8_t> source);

}  // namespace glyd::packed
