#include "tests/graphs/plain_forward.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <string>

#include "tests/graphs/driver.h"

namespace glyd {
namespace {

using Values = std::vector<double>;

class PlainModel {
 public:
  PlainModel(const ModelSpec& spec, const WeightSource& source)
      : spec_(spec), keys_(spec.layers.size()), values_(spec.layers.size()) {
    for (const TensorInfo& tensor : ListTensors(spec)) {
      std::vector<Bf16> stored(tensor.size());
      Require(source.Read(tensor, 0, absl::MakeSpan(stored)));
      for (const Bf16 value : stored) tensors_[tensor.name].push_back(ToFloat(value));
    }
  }

  Values Next(int32_t token) {
    Values x(spec_.hidden);
    Add(x, &tensors_[spec_.embedding.name][token * x.size()], spec_.embedding_multiplier);
    for (size_t index = 0; index < spec_.layers.size(); ++index) {
      const LayerSpec& layer = spec_.layers[index];
      Add(x, SelfAttention(index, Normed(x, layer.attention_norm)).data(),
          spec_.residual_multiplier);
      Add(x, Mlp(layer.mlp, Normed(x, layer.mlp_norm)).data(), spec_.residual_multiplier);
    }
    const TensorInfo& head = spec_.tied_embeddings ? spec_.embedding : spec_.head;
    Values logits(spec_.vocabulary);
    Add(logits, Times({head}, Normed(x, spec_.final_norm)).data(), spec_.logits_multiplier);
    return logits;
  }

 private:
  static void Add(absl::Span<double> sum, const double* part, double weight) {
    for (double& value : sum) value += weight * *part++;
  }
  static void Add(Values& sum, const double* part, double weight) {
    Add(absl::MakeSpan(sum), part, weight);
  }
  static double Dot(const double* a, const double* b, size_t size) {
    double sum = 0;
    for (size_t i = 0; i < size; ++i) sum += a[i] * b[i];
    return sum;
  }

  // Each run of the norm's length by itself.
  Values Normed(Values x, const TensorInfo& norm) {
    const size_t size = norm.columns;
    for (size_t first = 0; norm.present() && first < x.size(); first += size) {
      const double rms = std::sqrt(Dot(&x[first], &x[first], size) / size + spec_.norm_epsilon);
      for (size_t i = 0; i < size; ++i) x[first + i] *= tensors_[norm.name][i] / rms;
    }
    return x;
  }

  Values Times(const Linear& linear, const Values& x) {
    Values y = linear.bias.present() ? tensors_[linear.bias.name] : Values(linear.weight.rows);
    const double* weights = tensors_[linear.weight.name].data();
    for (size_t row = 0; row < y.size(); ++row)
      y[row] += Dot(weights + row * x.size(), x.data(), x.size());
    return y;
  }

  static Values Rotated(Values x, const AttentionSpec& attention, size_t position) {
    const Rope& rope = attention.rope;
    const size_t half = attention.head_size / 2;
    for (size_t first = 0; first < x.size(); first += 2 * half) {
      for (size_t i = 0; i < rope.frequencies.size(); ++i) {
        const double angle = position * double{rope.frequencies[i]};
        const double a = x[first + i] * rope.scale, b = x[first + half + i] * rope.scale;
        x[first + i] = a * std::cos(angle) - b * std::sin(angle);
        x[first + half + i] = b * std::cos(angle) + a * std::sin(angle);
      }
    }
    return x;
  }

  Values SelfAttention(size_t layer, const Values& x) {
    const AttentionSpec& own = spec_.layers[layer].attention;
    const int position = static_cast<int>(keys_[layer].size());
    const Values queries = Rotated(Normed(Times(own.query, x), own.query_norm), own, position);
    keys_[layer].push_back(Rotated(Normed(Times(own.key, x), own.key_norm), own, position));
    values_[layer].push_back(Times(own.value, x));

    const int first = own.window > 0 ? std::max(position + 1 - own.window, 0) : 0;
    const size_t size = own.head_size;
    Values attended(queries.size());
    for (int head = 0; head < own.heads; ++head) {
      const size_t shared = head / (own.heads / own.kv_heads) * size;
      const absl::Span<double> out(&attended[head * size], size);
      double total = 0;
      for (int seen = first; seen <= position; ++seen) {
        const double score = Dot(&queries[head * size], &keys_[layer][seen][shared], size);
        const double weight = std::exp(score * own.multiplier);
        Add(out, &values_[layer][seen][shared], weight);
        total += weight;
      }
      for (double& value : out) value /= total;
    }
    return Times(own.output, attended);
  }

  Values Mlp(const MlpSpec& mlp, const Values& x) {
    const Values gate = Times(mlp.gate, x);
    Values up = Times(mlp.up, x);
    for (size_t i = 0; i < up.size(); ++i) up[i] *= gate[i] / (1 + std::exp(-gate[i]));
    return Times(mlp.down, up);
  }

  const ModelSpec& spec_;
  std::map<std::string, Values> tensors_;
  std::vector<std::vector<Values>> keys_, values_;  // [layer][position]
};

}  // namespace

std::vector<float> PlainLogits(const ModelSpec& spec, const WeightSource& source,
                               const std::vector<int32_t>& tokens) {
  PlainModel model(spec, source);
  std::vector<float> logits;
  for (const int32_t token : tokens) {
    for (const double logit : model.Next(token)) logits.push_back(static_cast<float>(logit));
  }
  return logits;
}

}  // namespace glyd
