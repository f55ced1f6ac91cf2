#include "kernels/cpu/vectors.h"

#include "kernels/base/norm.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/cpu/extensions.h"
#include "kernels/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/vectors.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace glyd::cpu::HWY_NAMESPACE {
namespace {

constexpr float kLowest = -std::numeric_limits<float>::infinity();

// The values from `at` on, with `padding` past their end.
HWY_INLINE hn::Vec<Floats> LoadPadded(absl::Span<const float> values, size_t at, float padding) {
  if (HWY_LIKELY(at + kLanes <= values.size())) return hn::LoadU(Floats(), values.data() + at);
  float lanes[kLanes];
  for (size_t i = 0; i < kLanes; ++i) lanes[i] = at + i < values.size() ? values[at + i] : padding;
  return hn::LoadU(Floats(), lanes);
}

HWY_INLINE void StoreWithin(hn::Vec<Floats> vector, float* out, size_t at, size_t size) {
  if (HWY_LIKELY(at + kLanes <= size)) return hn::StoreU(vector, Floats(), out + at);
  float lanes[kLanes];
  hn::StoreU(vector, Floats(), lanes);
  std::copy_n(lanes, size - at, out + at);
}

}  // namespace

const char* TargetName() { return hwy::TargetName(HWY_TARGET); }

void Normalise(absl::Span<const float> values, const float* weights, float epsilon, float* out) {
  const size_t size = values.size();
  auto squares = hn::Zero(Floats());
  for (size_t at = 0; at < size; at += kLanes) {
    const auto value = LoadPadded(values, at, 0);
    squares = hn::MulAdd(value, value, squares);
  }
  const float mean = MeanSquare(SumOf(squares), static_cast<float>(size), epsilon);
  const auto scale = hn::Set(Floats(), 1 / std::sqrt(mean));
  for (size_t at = 0; at < size; at += kLanes) {
    const auto scaled = hn::Mul(LoadPadded(values, at, 0), scale);
    StoreWithin(weights ? hn::Mul(scaled, LoadPadded({weights, size}, at, 0)) : scaled, out, at,
                size);
  }
}

void AddMultiple(absl::Span<float> sum, const float* values, float factor) {
  for (size_t at = 0; at < sum.size(); at += kLanes) {
    const auto value = LoadPadded({values, sum.size()}, at, 0);
    StoreWithin(hn::MulAdd(value, hn::Set(Floats(), factor), LoadPadded(sum, at, 0)), sum.data(),
                at, sum.size());
  }
}

void ApplyGates(absl::Span<float> values, const float* gates, GateKind kind) {
  for (size_t at = 0; at < values.size(); at += kLanes) {
    const auto gate = LoadPadded({gates, values.size()}, at, 0);
    const auto factor = kind == GateKind::kGelu ? Gelu(gate)
                        : kind == GateKind::kSilu
                            ? Silu(gate)
                            : hn::Div(hn::Set(Floats(), 1), SigmoidDivisor(gate));
    // What is not finite is passed on, so that an overflow still shows.
    StoreWithin(
        hn::Mul(LoadPadded(values, at, 0), hn::IfThenElse(hn::IsFinite(gate), factor, gate)),
        values.data(), at, values.size());
  }
}

void RotatePairs(absl::Span<float> head, const float* angles) {
  const size_t half = head.size() / 2;
  for (size_t at = 0; at < half; at += kLanes) {
    const auto x = LoadPadded(head.first(half), at, 0);
    const auto y = LoadPadded(head.last(half), at, 0);
    const auto cosine = LoadPadded({angles, half}, at, 0);
    const auto sine = LoadPadded({angles + half, half}, at, 0);
    StoreWithin(hn::Sub(hn::Mul(x, cosine), hn::Mul(y, sine)), head.data(), at, half);
    StoreWithin(hn::Add(hn::Mul(y, cosine), hn::Mul(x, sine)), head.data() + half, at, half);
  }
}

bool CheckFinite(absl::Span<const float> values) {
  for (size_t at = 0; at < values.size(); at += kLanes) {
    if (!hn::AllTrue(Floats(), hn::IsFinite(LoadPadded(values, at, 0)))) return false;
  }
  return true;
}

void ReplaceNans(absl::Span<const float> values, float* out) {
  const auto lowest = hn::Set(Floats(), kLowest);
  for (size_t at = 0; at < values.size(); at += kLanes) {
    const auto value = LoadPadded(values, at, 0);
    StoreWithin(hn::IfThenElse(hn::Eq(value, value), value, lowest), out, at, values.size());
  }
}

float FindMaximum(absl::Span<const float> values) {
  auto tops = hn::Set(Floats(), kLowest);
  for (size_t at = 0; at < values.size(); at += kLanes) {
    tops = hn::Max(tops, LoadPadded(values, at, kLowest));
  }
  // The portable MaxOfLanes never gives minus infinity.
  float lanes[kLanes];
  hn::StoreU(tops, Floats(), lanes);
  return *std::max_element(lanes, lanes + kLanes);
}

double AddExps(absl::Span<const float> values, float most) {
  // A float would drop the many small terms of a large vocabulary.
  constexpr size_t kBlock = 1024;
  double total = 0;
  for (size_t first = 0; first < values.size(); first += kBlock) {
    const absl::Span<const float> block = values.subspan(first, kBlock);
    auto sums = hn::Zero(Floats());
    for (size_t at = 0; at < block.size(); at += kLanes) {
      const auto exps = ExpBelow(LoadPadded(block, at, kLowest), most);
      sums = hn::Add(sums,
                     hn::IfThenElseZero(
                         hn::FirstN(Floats(), std::min<size_t>(block.size() - at, kLanes)), exps));
    }
    total += SumOf(sums);
  }
  return total;
}

}  // namespace glyd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace glyd::cpu {

HWY_EXPORT(TargetName);
HWY_EXPORT(Normalise);
HWY_EXPORT(AddMultiple);
HWY_EXPORT(ApplyGates);
HWY_EXPORT(RotatePairs);
HWY_EXPORT(CheckFinite);
HWY_EXPORT(ReplaceNans);
HWY_EXPORT(FindMaximum);
HWY_EXPORT(AddExps);

const char* InstructionSet() {
  if (FindExtensions().accumulate_bf16 != nullptr) return "AVX-512 BF16";
  return HWY_DYNAMIC_DISPATCH(TargetName)();
}

void RmsNorm(absl::Span<const float> values, const float* weights, float epsilon, float* out) {
  HWY_DYNAMIC_DISPATCH(Normalise)(values, weights, epsilon, out);
}

void AddScaled(absl::Span<float> sum, const float* values, float factor) {
  HWY_DYNAMIC_DISPATCH(AddMultiple)(sum, values, factor);
}

void MultiplyByGates(absl::Span<float> values, const float* gates, GateKind kind) {
  HWY_DYNAMIC_DISPATCH(ApplyGates)(values, gates, kind);
}

void Rotate(absl::Span<float> head, const float* angles) {
  HWY_DYNAMIC_DISPATCH(RotatePairs)(head, angles);
}

bool AllFinite(absl::Span<const float> values) { return HWY_DYNAMIC_DISPATCH(CheckFinite)(values); }

void CopyWithoutNans(absl::Span<const float> values, float* out) {
  HWY_DYNAMIC_DISPATCH(ReplaceNans)(values, out);
}

float Maximum(absl::Span<const float> values) { return HWY_DYNAMIC_DISPATCH(FindMaximum)(values); }

double SumOfExps(absl::Span<const float> values, float most) {
  return HWY_DYNAMIC_DISPATCH(AddExps)(values, most);
}

}  // namespace glyd::cpu
#endif
