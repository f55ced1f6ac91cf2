// A model's architecture as plain data, layer by layer: all that the forward pass knows about a
// family. core/families makes one from a config.json.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace glyd {

// The limits of the kernels. A checkpoint past one is refused before anything is allocated.
inline constexpr int kMaxLayers = 512;
inline constexpr int kMaxWidth = 131072;  // hidden, intermediate, and heads x head_size
inline constexpr int kMaxHeadSize = 256;  // and it is even
inline constexpr int kMaxVocabulary = 1 << 20;
inline constexpr int kMaxContext = 1 << 24;

// One of the checkpoint's tensors. Without a name, it is one that the model does not have.
struct TensorInfo {
  std::string name;  // "model.layers.3.mlp.up_proj.weight"
  int layer = -1;    // -1 outside the layers
  int rows = 0;
  int columns = 0;
  bool is_vector = false;  // it has one row, and is stored with one dimension

  bool present() const { return !name.empty(); }
  std::vector<int64_t> shape() const {
    return is_vector ? std::vector<int64_t>{columns} : std::vector<int64_t>{rows, columns};
  }
  int64_t size() const { return int64_t{rows} * columns; }
};

// weight . input + bias
struct Linear {
  TensorInfo weight;
  TensorInfo bias;
};

// Dimensions i and i + head_size / 2 of each query and key rotate by the angle
// position x frequencies[i], and are multiplied by `scale`. Pairs past the last frequency stay as
// they are, so the default is a layer without RoPE.
struct Rope {
  std::vector<float> frequencies;
  float scale = 1;

  bool operator==(const Rope&) const = default;
};

struct AttentionSpec {
  int heads = 0;
  int kv_heads = 0;  // divides `heads`
  int head_size = 0;
  int window = 0;        // how many positions a token sees, its own included; 0 for all of them
  float multiplier = 1;  // on query . key; usually head_size^-1/2
  Rope rope;
  Linear query, key, value, output;  // the first three have biases, or none of them does
  TensorInfo query_norm, key_norm;   // RMS norms on each head, before RoPE
};

// down(silu(gate(x)) * up(x))
struct MlpSpec {
  Linear gate, up, down;  // the first two have biases, or neither does
};

// x += attention(attention_norm(x)); x += mlp(mlp_norm(x)). Both norms are RMS norms.
struct LayerSpec {
  TensorInfo attention_norm;
  AttentionSpec attention;
  TensorInfo mlp_norm;
  MlpSpec mlp;
};

struct ModelSpec {
  int hidden = 0;
  int vocabulary = 0;
  int max_context = 0;
  float norm_epsilon = 0;
  float embedding_multiplier = 1;
  float residual_multiplier = 1;  // on what attention and the MLP add
  float logits_multiplier = 1;

  TensorInfo embedding;
  std::vector<LayerSpec> layers;
  TensorInfo final_norm;
  TensorInfo head;
  bool tied_embeddings = false;  // the embedding table is used in place of `head`
};

// Every tensor that the forward pass reads. Saved sequences depend on the order.
std::vector<TensorInfo> ListTensors(const ModelSpec& spec);

int64_t CountParameters(const ModelSpec& spec);

}  // namespace glyd
