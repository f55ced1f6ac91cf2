// bfloat16, held as its bits: sign, 8 bits of exponent, 7 of mantissa.
#pragma once

#include <bit>
#include <cstdint>

#ifdef __CUDACC__
#define GLYD_HOST_DEVICE __host__ __device__
#else
#define GLYD_HOST_DEVICE
#endif

namespace glyd {

using Bf16 = uint16_t;

inline float ToFloat(Bf16 value) { return std::bit_cast<float>(uint32_t{value} << 16); }

// To the nearest, ties to even. A NaN stays one.
inline Bf16 ToBf16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if (value != value) return static_cast<Bf16>(bits >> 16 | 0x40);
  return static_cast<Bf16>((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

template <class T>
GLYD_HOST_DEVICE constexpr T CeilDiv(T value, T unit) {
  return (value + unit - 1) / unit;
}

template <class T>
GLYD_HOST_DEVICE constexpr T RoundUp(T value, T unit) {
  return CeilDiv(value, unit) * unit;
}

}  // namespace glyd
