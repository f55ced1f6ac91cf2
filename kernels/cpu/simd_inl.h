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

// 1 + exp(-value), which a sigmoid is the reciprocal of. It stays finite.
HWY_INLINE hn::Vec<Floats> SigmoidDivisor(hn::Vec<Floats> values) {
  const Floats floats;
  const auto odds = hn::Exp(floats, hn::Min(hn::Neg(values), hn::Set(floats, 88)));
  return hn::Add(hn::Set(floats, 1), odds);
}

HWY_INLINE hn::Vec<Floats> Silu(hn::Vec<Floats> values) {
  return hn::Div(values, SigmoidDivisor(values));
}

// x (1 + tanh(u)) / 2 is x sigmoid(2u), where u = sqrt(2 / pi) (x + 0.044715 x^3).
HWY_INLINE hn::Vec<Floats> Gelu(hn::Vec<Floats> values) {
  const Floats floats;
  const auto slope = hn::MulAdd(hn::Mul(values, values), hn::Set(floats, 0.044715f * 1.5957691f),
                                hn::Set(floats, 1.5957691f));
  return hn::Div(values, SigmoidDivisor(hn::Mul(values, slope)));
}

}  // namespace glyd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
