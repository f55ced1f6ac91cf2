// The sizes of a recurrent layer that follows the gated delta rule.
#pragma once

#include <cstddef>

namespace glyd {

struct RecurrenceShape {
  int key_heads = 0;
  int value_heads = 0;  // a multiple of `key_heads`
  int key_size = 0;
  int value_size = 0;
  int taps = 0;  // of the convolution over positions

  int keys() const { return key_heads * key_size; }
  int values() const { return value_heads * value_size; }
  // What is convolved: the queries, the keys and the values.
  int channels() const { return 2 * keys() + values(); }
  // All that a token gives the state: its channels, then each value head's strength, then its step.
  int inputs() const { return channels() + 2 * value_heads; }

  // What is carried from one token to the next: a float32 matrix [key_size][value_size] for each
  // value head, and then the bf16 channels of the last taps - 1 tokens, the oldest first.
  size_t matrix_floats() const { return size_t(values()) * key_size; }
  size_t history_values() const { return size_t(taps - 1) * channels(); }
};

}  // namespace glyd
