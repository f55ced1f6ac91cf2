// The gated delta rule, one token at a time in float32. Prompts and decode steps share it, so they
// give the same bits.
#pragma once

#include "kernels/base/bf16.h"
#include "kernels/base/recurrence_shape.h"

namespace glyd::cpu {

inline constexpr int kMaxRecurrentHeadSize = 512;

struct RecurrenceWeights {
  const float* filters;    // [channels][taps]
  const float* log_rates;  // for each value head
  const float* step_biases;
};

// One key head with its value heads. Each function touches only their part of a state, of the
// inputs and of the output, so threads may work on different key heads at once.
class RecurrentHead {
 public:
  // A state is as RecurrenceShape describes it, and is aligned for floats.
  RecurrentHead(const RecurrenceShape& shape, const RecurrenceWeights& weights, int key_head)
      : shape_(shape), weights_(weights), key_head_(key_head) {}

  void Clear(Bf16* state) const;
  void CopyState(const Bf16* from, Bf16* to) const;
  void RoundInputs(const float* inputs, Bf16* rounded) const;

  // Takes the state past one token. `output`, unless it is null, is [value_heads][value_size].
  void Advance(const Bf16* inputs, Bf16* state, float* output) const;
  void Advance(const float* inputs, Bf16* state, float* output) const;

 private:
  template <class Input>
  void AdvanceWith(const Input* inputs, Bf16* state, float* output) const;
  template <class Input>
  void Convolve(const Input* inputs, Bf16* state, int first, int count, float* out) const;

  // These call `visit(first, count)`.
  void ForEachRunOfChannels(auto visit) const;
  void ForEachRunOfState(auto visit) const;

  int group() const { return shape_.value_heads / shape_.key_heads; }

  const RecurrenceShape shape_;
  const RecurrenceWeights weights_;
  const int key_head_;
};

}  // namespace glyd::cpu
