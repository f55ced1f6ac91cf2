#include "tests/support/random_model.h"

#include <cmath>
#include <random>

#include "core/families/decoder.h"
#include "kernels/base/sampling.h"

namespace glyd {
namespace {

// Bell-shaped, with a standard deviation of 1; one in 256 is far too small for its row's window.
float Bell(uint64_t key) {
  const uint64_t bits = Scramble(key);
  const auto part = [&](int shift) {
    return static_cast<float>(bits >> shift & 0xffff) / 32768 - 1;
  };
  return (part(0) + part(16) + part(32)) * (bits >> 56 == 0 ? 0x1p-24f : 1);
}

ModelSpec SpecOf(const RandomShape& shape) {
  ModelSpec spec = PlainDecoder({.vocab_size = shape.vocabulary,
                                 .hidden_size = shape.hidden,
                                 .intermediate_size = shape.intermediate,
                                 .num_hidden_layers = shape.layers,
                                 .num_attention_heads = shape.heads,
                                 .num_key_value_heads = shape.kv_heads,
                                 .head_dim = shape.head_size,
                                 .max_position_embeddings = 4096});
  AddQueryKeyNorms(spec);
  AddAttentionBiases(spec);
  AddMlpBiases(spec);
  spec.norm_epsilon = 1e-6f;
  spec.embedding_multiplier = std::sqrt(static_cast<float>(shape.hidden));
  spec.residual_multiplier = 0.9f;
  spec.logits_multiplier = 1.5f;
  for (int layer = 0; layer < shape.layers; ++layer) {
    AttentionSpec& attention = spec.layers[layer].attention;
    attention.window = layer % 2 == 0 ? shape.window : 0;
    attention.multiplier *= 1.75f;
    attention.rope.scale = 1.1f;
    for (int i = 0; i < shape.head_size; i += 2) {
      attention.rope.frequencies.push_back(std::pow(1e4, -1.0 * i / shape.head_size));
    }
    if (shape.recurrent && layer % 3 == 1) {
      MakeRecurrent(
          spec, layer,
          {.key_heads = 2, .value_heads = 4, .key_size = 12, .value_size = 21, .taps = 4});
    }
  }
  return spec;
}

}  // namespace

RandomModel::RandomModel(const RandomShape& shape) : spec_(SpecOf(shape)) {}

RandomModel RandomModel::Uneven() {
  RandomModel model({.layers = 6, .window = 9});
  std::vector<LayerSpec>& layers = model.spec_.layers;
  // The narrow ones end inside a tile that a wider layer has filled.
  layers[1] = SpecOf({.intermediate = 275, .heads = 5, .kv_heads = 1, .head_size = 18}).layers[1];
  layers[3] =
      SpecOf({.layers = 4, .intermediate = 600, .heads = 2, .kv_heads = 2, .head_size = 256})
          .layers[3];
  layers[2].attention.rope = {};
  layers[4].attention.rope.frequencies.resize(8);
  layers[4].attention.rope.scale = 0.8f;
  layers[5].attention.query_norm = layers[5].attention.key_norm = layers[5].mlp.down.bias = {};
  return model;
}

std::vector<int32_t> RandomModel::Tokens(int count, int seed) const {
  std::mt19937 random(seed);
  std::vector<int32_t> tokens(count);
  for (int32_t& token : tokens) token = static_cast<int32_t>(random() % spec_.vocabulary);
  return tokens;
}

absl::Status RandomModel::Read(const TensorInfo& tensor, int64_t first,
                               absl::Span<Bf16> out) const {
  // A recurrent state fades slowly enough to matter many pages later.
  const float mean = tensor.name.ends_with("norm.weight") ? 1
                     : tensor.name.ends_with("A_log")     ? -5
                                                          : 0;
  const float spread = tensor.is_vector ? 0.2f : 1 / std::sqrt(static_cast<float>(tensor.columns));
  uint64_t key = 0;
  for (const char letter : tensor.name) key = Scramble(key + letter);
  key += first;
  for (Bf16& value : out) value = ToBf16(mean + spread * Bell(key++));
  return absl::OkStatus();
}

}  // namespace glyd
