#include "core/families/families.h"

#include "absl/strings/str_cat.h"

namespace glyd {
namespace {

constexpr Family kFamilies[] = {
    {.model_type = "llama", .architecture = "LlamaForCausalLM", .biases = Biases::kAttentionAndMlp},
    {.model_type = "qwen3",
     .architecture = "Qwen3ForCausalLM",
     .biases = Biases::kAttention,
     .windows = Windows::kLateLayers,
     .qk_norm = true,
     .vocab_size = 151936,
     .intermediate_size = 22016,
     .max_position_embeddings = 32768,
     .num_key_value_heads = 32,
     .head_dim = 128},
    {.model_type = "qwen2",
     .architecture = "Qwen2ForCausalLM",
     .biases = Biases::kQueryKeyValue,
     .windows = Windows::kLateLayers,
     .vocab_size = 151936,
     .intermediate_size = 22016,
     .max_position_embeddings = 32768,
     .num_key_value_heads = 32},
    {.model_type = "mistral",
     .architecture = "MistralForCausalLM",
     .other_architecture = "MinistralForCausalLM",
     .windows = Windows::kEveryLayer,
     .intermediate_size = 14336,
     .max_position_embeddings = 131072,
     .num_key_value_heads = 8},
    // What transformers calls a mistral that has layer_types.
    {.model_type = "ministral",
     .architecture = "MinistralForCausalLM",
     .other_architecture = "MistralForCausalLM",
     .windows = Windows::kEveryLayer,
     .intermediate_size = 14336,
     .max_position_embeddings = 131072,
     .num_key_value_heads = 8},
    {.model_type = "granite",
     .architecture = "GraniteForCausalLM",
     .biases = Biases::kAttentionAndMlp,
     .multipliers = true},
};

// clang-format off
const char* RoleName(Role role) {
  switch (role) {
    case Role::kEmbedding:     return "model.embed_tokens.weight";
    case Role::kFinalNorm:     return "model.norm.weight";
    case Role::kHead:          return "lm_head.weight";
    case Role::kAttentionNorm: return "input_layernorm.weight";
    case Role::kQuery:         return "self_attn.q_proj.weight";
    case Role::kKey:           return "self_attn.k_proj.weight";
    case Role::kValue:         return "self_attn.v_proj.weight";
    case Role::kQueryBias:     return "self_attn.q_proj.bias";
    case Role::kKeyBias:       return "self_attn.k_proj.bias";
    case Role::kValueBias:     return "self_attn.v_proj.bias";
    case Role::kQueryNorm:     return "self_attn.q_norm.weight";
    case Role::kKeyNorm:       return "self_attn.k_norm.weight";
    case Role::kOutput:        return "self_attn.o_proj.weight";
    case Role::kOutputBias:    return "self_attn.o_proj.bias";
    case Role::kMlpNorm:       return "post_attention_layernorm.weight";
    case Role::kGate:          return "mlp.gate_proj.weight";
    case Role::kUp:            return "mlp.up_proj.weight";
    case Role::kGateBias:      return "mlp.gate_proj.bias";
    case Role::kUpBias:        return "mlp.up_proj.bias";
    case Role::kDown:          return "mlp.down_proj.weight";
    case Role::kDownBias:      return "mlp.down_proj.bias";
  }
  return "";
}
// clang-format on

}  // namespace

absl::Span<const Family> Families() { return kFamilies; }

std::string TensorName(Role role, int layer) {
  return layer < 0 ? RoleName(role) : absl::StrCat("model.layers.", layer, ".", RoleName(role));
}

}  // namespace glyd
