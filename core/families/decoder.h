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

// Its two halves, for a family that reads its RoPE in another way.
ModelSpec ReadDecoderWithoutRope(const JsonField& config, DecoderConfig defaults, int window);
void SetRope(ModelSpec& spec, const ScaledRope& scaled);

// sliding_window, or 0 where it is null.
int ReadWindow(const JsonField& config, int if_absent);

// ReadDecoder with Qwen's windows: if use_sliding_window says so, from max_window_layers on.
ModelSpec ReadDecoderWithLateWindows(const JsonField& config, const DecoderConfig& defaults);

// Each adds tensors to every layer, under the names that transformers gives them.
void AddQueryKeyValueBiases(ModelSpec& spec);
void AddAttentionBiases(ModelSpec& spec);  // those three, and the output's
void AddMlpBiases(ModelSpec& spec);
void AddQueryKeyNorms(ModelSpec& spec);

}  // namespace glyd
