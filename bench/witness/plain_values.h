// The plain forward pass's arithmetic on activations.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

#include "absl/types/span.h"

namespace glyd::plain {

using Values = std::vector<double>;
using Rows = std::vector<Values>;  // one for each token

inline double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
inline double Silu(double x) { return x * Sigmoid(x); }
inline double Gelu(double x) {
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

// Nearly all the time goes here. Separate sums let the compiler use vectors.
inline double Dot(const double* a, const double* b, size_t size) {
  constexpr size_t kSums = 8;
  double sums[kSums] = {};
  size_t i = 0;
  for (; i + kSums <= size; i += kSums) {
#pragma GCC unroll 8
    for (size_t k = 0; k < kSums; ++k) sums[k] += a[i + k] * b[i + k];
  }
  return std::inner_product(a + i, a + size, b + i, std::accumulate(sums, sums + kSums, 0.0));
}

inline void Add(absl::Span<double> sum, const double* part, double weight) {
  for (double& value : sum) value += weight * *part++;
}

inline void Add(Rows& sum, const Rows& part, double weight) {
  for (size_t t = 0; t < sum.size(); ++t) Add(absl::MakeSpan(sum[t]), part[t].data(), weight);
}

inline Rows Scaled(Rows x, double factor) {
  for (Values& row : x) {
    for (double& value : row) value *= factor;
  }
  return x;
}

// x * activation(gates), where a token has a gate for each value, or one for all of them.
inline Rows Gated(Rows x, const Rows& gates, double (*activation)(double)) {
  for (size_t t = 0; t < x.size(); ++t) {
    for (size_t i = 0; i < x[t].size(); ++i) x[t][i] *= activation(gates[t][i % gates[t].size()]);
  }
  return x;
}

inline Values Softmax(Values scores) {
  const double highest = *std::ranges::max_element(scores);
  double total = 0;
  for (double& score : scores) total += score = std::exp(score - highest);
  for (double& score : scores) score /= total;
  return scores;
}

}  // namespace glyd::plain
