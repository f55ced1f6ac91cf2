// A model's architecture as plain data, layer by layer: all that the forward pass knows about a
// family. core/families makes one from a config.json.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kernels/base/recurrence_shape.h"

namespace glyd {

// The limits of the kernels. A checkpoint past one is refused before anything is allocated.
inline constexpr int kMaxLayers = 512;
inline constexpr int kMaxWidth = 131072;  // hidden, intermediate, and heads x head_size
inline constexpr int kMaxHeadSize = 512;  // and it is even
inline constexpr int kMaxTaps = 16;
inline constexpr int kMaxExperts = 1024;  // in a layer
inline constexpr int kMaxChosenExperts = 32;
inline constexpr int kMaxExpertsInModel = 32768;
inline constexpr int kMaxVocabulary = 1 << 20;
inline constexpr int kMaxContext = 1 << 24;
inline constexpr int kMaxChunk = 2048;  // tokens of a prompt that are computed together

// One of the checkpoint's tensors. Without a name, it is one that the model does not have.
struct TensorInfo {
  std::string name;  // "model.layers.3.mlp.up_proj.weight"
  int layer = -1;    // -1 outside the layers
  int rows = 0;
  int columns = 0;
  bool is_vector = false;      // it has one row, and is stored with one dimension
  bool keeps_float32 = false;  // a vector whose values need not be bf16
  int slices = 0;              // if not 0, it is stored as [slices][rows / slices][columns]

  bool present() const { return !name.empty(); }
  std::vector<int64_t> shape() const {
    if (slices > 0) return {slices, rows / slices, columns};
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
  int window = 0;        // a token sees those less than this far from it; 0 for all of them
  float multiplier = 1;  // on query . key; usually head_size^-1/2
  Rope rope;
  // The first three have biases, or none of them does. Without `value`, `key` gives the values too.
  Linear query, key, value, output;
  // RMS norms before RoPE. Each is as long as one head, or as all of its heads together.
  TensorInfo query_norm, key_norm;
  bool norms_values = false;  // each head, with no weights
  TensorInfo gate;            // what the heads give is multiplied by sigmoid(gate . input)
  // An earlier layer, whose keys and values it uses. It then has no `key`, `value` or `key_norm`.
  std::optional<int> cache_layer;
};

// The gated delta rule. Each value head has a matrix S, which a token changes and then reads:
//
//   q, k, v = silu(the convolution of `input`); |k| = 1 and |q| = key_size^-1/2
//   S *= exp(-exp(log_rate) softplus(step + step_bias))
//   S += k (x) sigmoid(strength) (v - S'k)
//   result = output(norm(S'q) silu(gate))
struct RecurrenceSpec {
  RecurrenceShape shape;
  TensorInfo input, strength, step, gate, output;
  TensorInfo filters, log_rate, step_bias, norm;
};

// down(silu(gate(x)) * up(x)), or the same with GELU in its tanh form
struct MlpSpec {
  Linear gate, up, down;  // the first two have biases, or neither does
  bool gelu = false;
};

// The router scores the experts, and the best are added up with weights from a softmax. The layer's
// own MLP, if it has one, is added to that:
//
//   output_norm(sum of weight x scale x expert(input)) + sigmoid(dense_gate . input)
//   dense_norm(mlp)
//
// The input is the MLP's. Only Gemma has the vectors, and only Qwen3.5 has the gate.
struct ExpertsSpec {
  int chosen = 0;
  bool normalises = true;  // the chosen ones' weights add up to 1
  TensorInfo router;
  std::vector<MlpSpec> each;  // of one shape, and without biases
  TensorInfo dense_gate;
  // These two replace the MLP's norm. With the first, the scores are divided by sqrt(hidden).
  TensorInfo router_norm, input_norm;
  TensorInfo scales, output_norm, dense_norm;
};

// Each layer gets a part of
// (norm(projection . embedding / sqrt(hidden)) + table[token] sqrt(width)) / sqrt(2),
// where the norm is as long as one part.
struct LayerInputsSpec {
  TensorInfo table, projection, norm;
};

// x += output_norm(output . (gelu(gate . x) * the layer's part))
struct LayerInputSpec {
  int part = 0;
  TensorInfo gate, output, output_norm;
};

// x += attention_output_norm(attention(attention_norm(x)));
// x += mlp_output_norm(mlp(mlp_norm(x))); then the layer's input; and x *= output_scale.
// The norms are RMS norms, and any of them may be absent.
struct LayerSpec {
  TensorInfo attention_norm;
  AttentionSpec attention;
  std::optional<RecurrenceSpec> recurrence;  // in place of the attention, which is then empty
  TensorInfo attention_output_norm;
  TensorInfo mlp_norm;
  MlpSpec mlp;  // may be empty beside experts
  std::optional<ExpertsSpec> experts;
  TensorInfo mlp_output_norm;
  std::optional<LayerInputSpec> input;
  TensorInfo output_scale;  // one value; only where the layer ends in a norm
};

struct ModelSpec {
  int hidden = 0;
  int vocabulary = 0;
  int max_context = 0;
  float norm_epsilon = 0;
  float norm_offset = 0;  // is added to each norm's weights, but for a recurrence's own
  float embedding_multiplier = 1;
  float residual_multiplier = 1;  // on what attention and the MLP add
  float logits_multiplier = 1;
  float logits_cap = 0;  // if not 0, logits become cap x tanh(logit / cap)
  // If not, a token also sees those after it, and the context is at most kMaxChunk.
  bool causal = true;

  TensorInfo embedding;
  std::optional<LayerInputsSpec> layer_inputs;
  std::vector<LayerSpec> layers;
  TensorInfo final_norm;
  TensorInfo head;
  bool tied_embeddings = false;  // the embedding table is used in place of `head`
  bool has_head = true;          // if not, the embeddings are tied, and the logits mean nothing
};

// Every tensor that the forward pass reads. Saved sequences depend on the order.
std::vector<TensorInfo> ListTensors(const ModelSpec& spec);

int CountMixtureLayers(const ModelSpec& spec);
int64_t CountParameters(const ModelSpec& spec);
// Without the tables of which a decode step reads only one row, and the experts that a token
// does not choose.
int64_t CountParametersInStep(const ModelSpec& spec);

}  // namespace glyd
