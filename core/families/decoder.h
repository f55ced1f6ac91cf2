// The plain Llama decoder that a family starts from, and the common additions to it.
#pragma once

#include "core/families/rope.h"
#include "core/files/json_field.h"
#include "graphs/model_spec.h"

namespace glyd {

// Named as config.json names them. The values here are those that transformers gives a Llama for
// an absent key; a family states where its own differ.
struct DecoderConfig {
  int vocab_size = 32000;
  int hidden_size = 4096;
  int intermediate_size = 11008;
  int num_hidden_layers = 32;
  int num_attention_heads = 32;
  int num_key_value_heads = 0;  // 0: one for each query head
  int head_dim = 0;             // 0: the hidden size over the heads
  int max_position_embeddings = 2048;
  double rope_theta = 10000;
  double rms_norm_eps = 1e-6;
  bool tie_word_embeddings = false;
};

// A decoder of those sizes, none of them 0, with no bias, window or RoPE.
ModelSpec PlainDecoder(const DecoderConfig& sizes);

// The config's decoder, with its RoPE on every layer. `window` goes to the layers that layer_types
// marks as sliding or, without that key, to all of them.
ModelSpec ReadDecoder(const JsonField& config, const DecoderConfig& defaults, int window = 0);

// Only its sizes, its norms' epsilon and its tying, for a family that reads the rest itself.
ModelSpec ReadPlainDecoder(const JsonField& config, DecoderConfig defaults);

// Fails unless the key is absent or names that activation, whose other name may be `synonym`.
void RequireActivation(const JsonField& key, std::string_view name, std::string_view synonym);

// Fails if a product of sizes, which `key` is one of, is over kMaxWidth.
void CheckWidth(const JsonField& key, std::string_view times, int64_t width);

// For each layer, whether layer_types calls it `other` and not full attention. Without that key,
// all are but every `interval`th.
std::vector<bool> ReadLayerTypes(const JsonField& config, size_t layers, std::string_view other,
                                 int64_t interval);

// ReadDecoder's two halves, for a family that reads its RoPE in another way.
ModelSpec ReadDecoderWithoutRope(const JsonField& config, const DecoderConfig& defaults,
                                 int window);
void SetRope(ModelSpec& spec, const ScaledRope& scaled);

// sliding_window, or 0 where it is null.
int ReadWindow(const JsonField& config, int if_absent);

// ReadDecoder with Qwen's windows: if use_sliding_window says so, from max_window_layers on.
ModelSpec ReadDecoderWithLateWindows(const JsonField& config, const DecoderConfig& defaults);

// Gives the sliding layers that window, and each kind of layer its RoPE, from rope.h.
void SetSlidingLayers(ModelSpec& spec, const JsonField& config, const std::vector<bool>& slides,
                      int window, const RopeByLayerType& defaults);

// A layer's tensor, under the name that transformers gives it.
TensorInfo MatrixIn(int layer, const char* module, int rows, int columns);
TensorInfo NormIn(int layer, const char* module, int size);
TensorInfo ParameterIn(int layer, const char* name, int size);  // which may be float32
MlpSpec MlpIn(int layer, const std::string& module, int width, int hidden);

// Each replaces one layer's attention.
void SetHeads(ModelSpec& spec, int layer, int kv_heads, int head_size);
void MakeRecurrent(ModelSpec& spec, int layer, const RecurrenceShape& shape);

// Each adds tensors to every layer, under the names that transformers gives them.
void AddQueryKeyValueBiases(ModelSpec& spec);
void AddAttentionBiases(ModelSpec& spec);  // those three, and the output's
void AddMlpBiases(ModelSpec& spec);
void AddQueryKeyNorms(ModelSpec& spec);
void AddOutputNorms(ModelSpec& spec);  // after attention and the MLP, as Gemma names them

}  // namespace glyd
