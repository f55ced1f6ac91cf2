#include "bench/witness/plain_mixers.h"

#include <algorithm>
#include <cmath>

namespace glyd::plain {
namespace {

Rows Rotated(Rows x, const AttentionSpec& attention) {
  const Rope& rope = attention.rope;
  const size_t half = attention.head_size / 2;
  for (size_t position = 0; position < x.size(); ++position) {
    Values& row = x[position];
    for (size_t first = 0; first < row.size(); first += 2 * half) {
      for (size_t i = 0; i < rope.frequencies.size(); ++i) {
        const double angle = position * double{rope.frequencies[i]};
        const double a = row[first + i] * rope.scale, b = row[first + half + i] * rope.scale;
        row[first + i] = a * std::cos(angle) - b * std::sin(angle);
        row[first + half + i] = b * std::cos(angle) + a * std::sin(angle);
      }
    }
  }
  return x;
}

// Each channel has its own filter, whose last tap is for the token itself.
Rows Convolved(const Rows& x, const Values& filters, size_t taps) {
  Rows y = x;
  for (size_t t = 0; t < x.size(); ++t) {
    for (size_t channel = 0; channel < x[t].size(); ++channel) {
      double sum = 0;
      for (size_t back = 0; back < taps && back <= t; ++back) {
        sum += filters[channel * taps + taps - 1 - back] * x[t - back][channel];
      }
      y[t][channel] = Silu(sum);
    }
  }
  return y;
}

Values WithLength(const double* values, size_t size, double length) {
  constexpr double kEpsilon = 1e-6;
  Values scaled(size);
  Add(absl::MakeSpan(scaled), values, length / std::sqrt(Dot(values, values, size) + kEpsilon));
  return scaled;
}

double Softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

}  // namespace

KeysAndValues MakeKeysAndValues(Weights& weights, const AttentionSpec& own, const Rows& x) {
  const Rows keys = weights.Times(own.key, x);
  const Rows values = own.value.weight.present() ? weights.Times(own.value, x) : keys;
  return {Rotated(weights.Normed(keys, own.key_norm), own),
          own.norms_values ? weights.NormedWith(values, Values(own.head_size, 1)) : values};
}

Rows Attention(Weights& weights, const AttentionSpec& own, const Rows& x,
               const KeysAndValues& cache, bool causal) {
  const Rows queries = Rotated(weights.Normed(weights.Times(own.query, x), own.query_norm), own);
  const int tokens = static_cast<int>(x.size());
  const int window = own.window > 0 ? own.window : tokens;
  const size_t size = own.head_size;
  Rows attended(tokens, Values(own.heads * size));
  for (int t = 0; t < tokens; ++t) {
    const int first = std::max(t + 1 - window, 0);
    const int end = causal ? t + 1 : std::min(t + window, tokens);
    for (int head = 0; head < own.heads; ++head) {
      const size_t shared = head / (own.heads / own.kv_heads) * size;
      Values scores;
      for (int seen = first; seen < end; ++seen) {
        scores.push_back(own.multiplier *
                         Dot(&queries[t][head * size], &cache.keys[seen][shared], size));
      }
      const Values shares = Softmax(scores);
      for (int seen = first; seen < end; ++seen) {
        Add({&attended[t][head * size], size}, &cache.values[seen][shared], shares[seen - first]);
      }
    }
  }
  if (own.gate.present()) attended = Gated(attended, weights.Times({own.gate}, x), Sigmoid);
  return weights.Times(own.output, attended);
}

Rows Recurrence(Weights& weights, const RecurrenceSpec& own, const Rows& x) {
  const RecurrenceShape& shape = own.shape;
  const size_t key_size = shape.key_size, value_size = shape.value_size, keys = shape.keys();
  const Rows qkv = Convolved(weights.Times({own.input}, x), weights.All(own.filters), shape.taps);
  const Rows strengths = weights.Times({own.strength}, x), steps = weights.Times({own.step}, x);
  const Values log_rates = weights.All(own.log_rate), step_biases = weights.All(own.step_bias);

  Rows read(x.size(), Values(shape.values()));
  for (int head = 0; head < shape.value_heads; ++head) {
    const size_t shared = head / (shape.value_heads / shape.key_heads) * key_size;
    std::vector<Values> columns(value_size, Values(key_size));  // of S
    for (size_t t = 0; t < x.size(); ++t) {
      const Values query = WithLength(&qkv[t][shared], key_size, 1 / std::sqrt(key_size));
      const Values key = WithLength(&qkv[t][keys + shared], key_size, 1);
      const double* value = &qkv[t][2 * keys + head * value_size];
      const double decay =
          std::exp(-std::exp(log_rates[head]) * Softplus(steps[t][head] + step_biases[head]));
      const double strength = Sigmoid(strengths[t][head]);
      for (size_t i = 0; i < value_size; ++i) {
        Values& column = columns[i];
        for (double& each : column) each *= decay;
        const double surprise = value[i] - Dot(column.data(), key.data(), key_size);
        Add(absl::MakeSpan(column), key.data(), strength * surprise);
        read[t][head * value_size + i] = Dot(column.data(), query.data(), key_size);
      }
    }
  }
  const Rows normed = weights.NormedWith(read, weights.All(own.norm));
  return weights.Times({own.output}, Gated(normed, weights.Times({own.gate}, x), Silu));
}

}  // namespace glyd::plain
