// float16, held as its bits: a sign, 5 bits of exponent, 10 of mantissa.
#pragma once

#include <bit>
#include <cstdint>

namespace glyd {

// The bits of the float32 with the same value, or the same NaN payload.
inline uint32_t WidenFloat16(uint16_t half) {
  const uint32_t magnitude = half & 0x7fffu;
  // Subnormals go through an integer, since the host may have set the processor to flush them.
  const uint32_t bits =
      magnitude < 0x0400 ? std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24f)
                         : (magnitude << 13) + ((magnitude < 0x7c00 ? 127u - 15 : 255u - 31) << 23);
  return (half & 0x8000u) << 16 | bits;
}

}  // namespace glyd
