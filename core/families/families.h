// The model families, as data: what each one's config may say, and what its tensors are called.
#pragma once

#include <string>

#include "absl/types/span.h"
#include "graphs/model_spec.h"

namespace glyd {

enum class Biases {
  kNone,
  kQueryKeyValue,    // always, whatever the config says
  kAttention,        // as attention_bias says
  kAttentionAndMlp,  // as attention_bias and mlp_bias say
};

enum class Windows {
  kNone,
  kEveryLayer,  // unless sliding_window is null
  kLateLayers,  // from max_window_layers on, if use_sliding_window is true
};

struct Family {
  const char* model_type;
  const char* architecture;
  const char* other_architecture = nullptr;  // of the same forward pass
  Biases biases = Biases::kNone;
  Windows windows = Windows::kNone;
  bool qk_norm = false;
  bool multipliers = false;

  // transformers' values for absent keys, where the families differ.
  int vocab_size = 32000;
  int intermediate_size = 11008;
  int max_position_embeddings = 2048;
  int num_key_value_heads = 0;  // 0: one for each query head
  int head_dim = 0;             // 0: the hidden size over the heads
};

absl::Span<const Family> Families();

// The tensor's name in a safetensors file, which the families share.
std::string TensorName(Role role, int layer);

}  // namespace glyd
