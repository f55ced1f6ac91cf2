// What the vectorised kernels share. Highway reads it once for each target.
#if defined(GLYD_KERNELS_CPU_SIMD_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef GLYD_KERNELS_CPU_SIMD_INL_H_
#undef GLYD_KERNELS_CPU_SIMD_INL_H_
#else
#define GLYD_KERNELS_CPU_SIMD_INL_H_
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

// Loops over registers. The portable target has none to keep, and would only compile slowly.
#undef GLYD_UNROLL
#if HWY_TARGET == HWY_EMU128
#define GLYD_UNROLL
#else
#define GLYD_UNROLL _Pragma("GCC unroll 32")
#endif

HWY_BEFORE_NAMESPACE();
namespace glyd::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
inline constexpr int kLanes = hn::MaxLanes(Floats());
using Bytes = hn::Repartition<uint8_t, Floats>;
using Words = hn::Repartition<uint32_t, Floats>;
constexpr int kVectorBytes = kLanes * sizeof(float);

inline constexpr int kRegisters = HWY_TARGET == HWY_AVX2 ? 16 : 32;

HWY_INLINE float SumOf(hn::Vec<Floats> vector) {
  return hn::GetLane(hn::SumOfLanes(Floats(), vector));
}

// exp(value - most), for values up to `most`. Either may be infinite. A NaN stays one, where
// Max and Exp alone would turn it into a number.
HWY_INLINE hn::Vec<Floats> ExpBelow(hn::Vec<Floats> values, float most) {
  const Floats floats;
  const auto top = hn::Set(floats, most);
  const auto below = hn::IfThenZeroElse(hn::Eq(values, top), hn::Sub(values, top));
  const auto least = hn::Set(floats, -64);  // nothing beside 1, and far from the slow subnormals
  const auto exps =
      hn::IfThenZeroElse(hn::Lt(below, least), hn::Exp(floats, hn::Max(below, least)));
  return hn::IfThenElse(hn::IsNaN(below), below, exps);
}

}  // namespace glyd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
