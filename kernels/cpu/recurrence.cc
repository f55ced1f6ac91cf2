#include "kernels/cpu/recurrence.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/cpu/simd_targets.h"
#include "kernels/cpu/vectors.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/recurrence.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd_inl.h"

#ifndef GLYD_KERNELS_CPU_RECURRENCE_CC_
#define GLYD_KERNELS_CPU_RECURRENCE_CC_
namespace glyd::cpu {

// matrix = decay x matrix + key (x) strength (value - decay x matrix' key); value = matrix' query
struct DeltaRule {
  float* matrix;
  int rows;
  int columns;
  float decay;
  float strength;
  const float* query;
  const float* key;
  float* value;
};

}  // namespace glyd::cpu
#endif

HWY_BEFORE_NAMESPACE();
namespace glyd::cpu::HWY_NAMESPACE {
namespace {

// Takes kVectors vectors of columns at a time from `column` on, and says where it stopped.
template <int kVectors, class Tag>
HWY_INLINE int UpdateColumns(Tag floats, const DeltaRule& rule, int column) {
  constexpr int kWidth = hn::MaxLanes(Tag());
  const auto decay = hn::Set(floats, rule.decay);
  for (; column + kVectors * kWidth <= rule.columns; column += kVectors * kWidth) {
    const auto at = [&](int row, int i) {
      return rule.matrix + row * rule.columns + column + i * kWidth;
    };
    hn::Vec<Tag> sums[kVectors];
    hn::Vec<Tag> changes[kVectors];
    for (auto& sum : sums) sum = hn::Zero(floats);
    for (int row = 0; row < rule.rows; ++row) {
      GLYD_UNROLL
      for (int i = 0; i < kVectors; ++i) {
        sums[i] =
            hn::MulAdd(hn::LoadU(floats, at(row, i)), hn::Set(floats, rule.key[row]), sums[i]);
      }
    }
    for (int i = 0; i < kVectors; ++i) {
      const auto value = hn::LoadU(floats, rule.value + column + i * kWidth);
      changes[i] = hn::Mul(hn::NegMulAdd(decay, sums[i], value), hn::Set(floats, rule.strength));
      sums[i] = hn::Zero(floats);
    }
    for (int row = 0; row < rule.rows; ++row) {
      GLYD_UNROLL
      for (int i = 0; i < kVectors; ++i) {
        const auto kept = hn::Mul(hn::LoadU(floats, at(row, i)), decay);
        const auto changed = hn::MulAdd(hn::Set(floats, rule.key[row]), changes[i], kept);
        hn::StoreU(changed, floats, at(row, i));
        sums[i] = hn::MulAdd(changed, hn::Set(floats, rule.query[row]), sums[i]);
      }
    }
    for (int i = 0; i < kVectors; ++i)
      hn::StoreU(sums[i], floats, rule.value + column + i * kWidth);
  }
  return column;
}

}  // namespace

void ApplyDeltaRule(const DeltaRule& rule) {
  int column = UpdateColumns<4>(Floats(), rule, 0);
  column = UpdateColumns<1>(Floats(), rule, column);
  UpdateColumns<1>(hn::CappedTag<float, 1>(), rule, column);
}

}  // namespace glyd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace glyd::cpu {
namespace {

HWY_EXPORT(ApplyDeltaRule);

// Inputs are rounded as they are when they are stored, so that a replay gives the same bits.
Bf16 Rounded(Bf16 input) { return input; }
Bf16 Rounded(float input) { return ToBf16(input); }

// As an RMS norm whose epsilon is on the sum of the squares.
void SetLength(float* values, int size, double length) {
  constexpr float kEpsilon = 1e-6f;
  RmsNorm({values, size_t(size)}, nullptr, kEpsilon / static_cast<float>(size), values);
  const auto scale = static_cast<float>(length / std::sqrt(size));
  for (int i = 0; i < size; ++i) values[i] *= scale;
}

// Maths libraries disagree in a result's last bit, so these two are taken in double and rounded.
float Sigmoid(double value) { return static_cast<float>(1 / (1 + std::exp(-value))); }

float Decay(double log_rate, double step) {
  constexpr double kLeast = -64;  // nothing beside 1, and far from the slow subnormals
  const double softplus = std::max(step, 0.0) + std::log1p(std::exp(-std::abs(step)));
  const double exponent = -std::exp(log_rate) * softplus;
  return exponent < kLeast ? 0 : static_cast<float>(std::exp(exponent));
}

}  // namespace

void RecurrentHead::ForEachRunOfChannels(auto visit) const {
  const int values = group() * shape_.value_size;
  visit(key_head_ * shape_.key_size, shape_.key_size);
  visit(shape_.keys() + key_head_ * shape_.key_size, shape_.key_size);
  visit(2 * shape_.keys() + key_head_ * values, values);
}

void RecurrentHead::ForEachRunOfState(auto visit) const {
  const size_t matrices = 2 * shape_.matrix_floats();
  visit(matrices / shape_.key_heads * key_head_, matrices / shape_.key_heads);
  for (size_t tap = 0; tap + 1 < size_t(shape_.taps); ++tap) {
    ForEachRunOfChannels(
        [&](int first, int count) { visit(matrices + tap * shape_.channels() + first, count); });
  }
}

void RecurrentHead::Clear(Bf16* state) const {
  ForEachRunOfState([&](size_t first, size_t count) { std::memset(state + first, 0, 2 * count); });
}

void RecurrentHead::CopyState(const Bf16* from, Bf16* to) const {
  ForEachRunOfState(
      [&](size_t first, size_t count) { std::memcpy(to + first, from + first, 2 * count); });
}

void RecurrentHead::RoundInputs(const float* inputs, Bf16* rounded) const {
  const auto round = [&](int first, int count) {
    std::transform(inputs + first, inputs + first + count, rounded + first, ToBf16);
  };
  ForEachRunOfChannels(round);
  round(shape_.channels() + key_head_ * group(), group());
  round(shape_.channels() + shape_.value_heads + key_head_ * group(), group());
}

// Also moves those channels' history on by a token.
template <class Input>
void RecurrentHead::Convolve(const Input* inputs, Bf16* state, int first, int count,
                             float* out) const {
  const size_t stride = shape_.channels();
  for (int i = 0; i < count; ++i) {
    const float* filter = weights_.filters + size_t(first + i) * shape_.taps;
    Bf16* history = state + 2 * shape_.matrix_floats() + first + i;
    Bf16 newer = Rounded(inputs[first + i]);
    float sum = filter[shape_.taps - 1] * ToFloat(newer);
    for (int tap = shape_.taps - 2; tap >= 0; --tap) {
      std::swap(newer, history[tap * stride]);
      sum += filter[tap] * ToFloat(newer);
    }
    out[i] = sum;
  }
  MultiplyByGates({out, size_t(count)}, out, GateKind::kSigmoid);  // which makes it SiLU
}

template <class Input>
void RecurrentHead::AdvanceWith(const Input* inputs, Bf16* state, float* output) const {
  const int key_size = shape_.key_size;
  const int value_size = shape_.value_size;
  float query[kMaxRecurrentHeadSize];
  float key[kMaxRecurrentHeadSize];
  float value[kMaxRecurrentHeadSize];
  Convolve(inputs, state, key_head_ * key_size, key_size, query);
  Convolve(inputs, state, shape_.keys() + key_head_ * key_size, key_size, key);
  SetLength(query, key_size, 1 / std::sqrt(key_size));
  SetLength(key, key_size, 1);
  for (int head = key_head_ * group(); head < (key_head_ + 1) * group(); ++head) {
    Convolve(inputs, state, 2 * shape_.keys() + head * value_size, value_size, value);
    const double strength = ToFloat(Rounded(inputs[shape_.channels() + head]));
    const double step = ToFloat(Rounded(inputs[shape_.channels() + shape_.value_heads + head]));
    HWY_DYNAMIC_DISPATCH(ApplyDeltaRule)
    ({.matrix = reinterpret_cast<float*>(state) + size_t(head) * key_size * value_size,
      .rows = key_size,
      .columns = value_size,
      .decay = Decay(weights_.log_rates[head], step + weights_.step_biases[head]),
      .strength = Sigmoid(strength),
      .query = query,
      .key = key,
      .value = value});
    if (output != nullptr) std::copy_n(value, value_size, output + head * value_size);
  }
}

void RecurrentHead::Advance(const Bf16* inputs, Bf16* state, float* output) const {
  AdvanceWith(inputs, state, output);
}

void RecurrentHead::Advance(const float* inputs, Bf16* state, float* output) const {
  AdvanceWith(inputs, state, output);
}

}  // namespace glyd::cpu
#endif
