// What the kernels are given to compute, and the plain arithmetic that checks their answers.
#pragma once

#include <functional>
#include <vector>

#include "kernels/layouts/layout.h"

namespace glyd::bench {

// One token's results, read back from the device.
using ReadToken = std::function<std::vector<float>(int token)>;

struct Weights {
  explicit Weights(MatrixShape shape);

  // For rows that were unpacked. Each Check throws WrongResult, or gives the relative error.
  double Check(const ReadToken& read) const;

  MatrixShape shape;
  std::vector<Bf16> values;
};

struct ProductProblem {
  ProductProblem(const Weights& weights, int tokens);

  double Check(const ReadToken& read) const;

  const Weights& weights;
  int tokens;
  std::vector<Bf16> input;  // [token][column]
};

// Each of `sequences` has `context` positions. The last one is a token of the problem, or in a
// prompt all are. A token sees its own position and those before it.
struct AttentionShape {
  int heads, kv_heads, head_size;
  int sequences, context;
  bool prompt;

  int tokens() const { return prompt ? context : sequences; }
  int SequenceOf(int token) const { return prompt ? 0 : token; }
  int PositionOf(int token) const { return prompt ? token : context - 1; }
};

struct AttentionProblem : AttentionShape {
  explicit AttentionProblem(const AttentionShape& shape);

  double Check(const ReadToken& read) const;

  float multiplier() const;
  // Of a head in `keys` and `values`.
  size_t Offset(int sequence, int position, int kv_head) const {
    return ((size_t(sequence) * context + position) * kv_heads + kv_head) * head_size;
  }

  std::vector<Bf16> queries;  // [token][head][dimension]
  std::vector<Bf16> keys, values;
};

std::vector<float> ToFloats(const Bf16* values, size_t count);

}  // namespace glyd::bench
