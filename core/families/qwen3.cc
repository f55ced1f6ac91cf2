// Qwen3, with experts or without, and the text model of Qwen3-VL: each query and key head has an
// RMS norm.
#include <set>

#include "core/families/decoder.h"
#include "core/families/experts.h"
#include "core/families/family.h"

namespace glyd {
namespace {

constexpr DecoderConfig kDefaults{.vocab_size = 151936,
                                  .intermediate_size = 22016,
                                  .num_key_value_heads = 32,
                                  .head_dim = 128,
                                  .max_position_embeddings = 32768};

ModelSpec WithQwen3Attention(const JsonField& config, ModelSpec spec) {
  AddQueryKeyNorms(spec);
  if (config["attention_bias"].Bool(false)) AddAttentionBiases(spec);
  return spec;
}

ModelSpec ReadQwen3(const JsonField& config) {
  return WithQwen3Attention(config, ReadDecoderWithLateWindows(config, kDefaults));
}

ModelSpec ReadQwen3Moe(const JsonField& config) {
  const int window = config["use_sliding_window"].Bool(false) ? ReadWindow(config, 4096) : 0;
  ModelSpec spec = WithQwen3Attention(config, ReadDecoder(config,
                                                          {.vocab_size = 151936,
                                                           .hidden_size = 2048,
                                                           .intermediate_size = 6144,
                                                           .num_hidden_layers = 24,
                                                           .num_key_value_heads = 4,
                                                           .max_position_embeddings = 32768},
                                                          window));
  const ExpertSizes sizes =
      ReadExpertSizes(NumberOfExperts(config), config["num_experts_per_tok"],
                      config["moe_intermediate_size"], {128, 8, 768}, spec.layers.size());
  std::set<int64_t> dense;
  for (const JsonField& layer : config["mlp_only_layers"].Items(kMaxLayers))
    dense.insert(layer.Index());
  const int64_t interval = config["decoder_sparse_step"].Integer(1, 1);
  for (int layer = 0; layer < std::ssize(spec.layers); ++layer) {
    spec.layers[layer].attention.window = window;  // whatever layer_types says
    if (dense.contains(layer) || (layer + 1) % interval != 0) continue;
    spec.layers[layer].mlp = {};
    AddExperts(spec, layer, sizes, "mlp.gate", "mlp.experts").normalises =
        config["norm_topk_prob"].Bool(false);
  }
  return spec;
}

Storage StoreQwen3Moe(const JsonField&, const ModelSpec& spec) {
  Storage storage;
  StackExperts(spec, "mlp.experts.gate_up_proj", "mlp.experts.down_proj", storage);
  return storage;
}

// Its RoPE has three positions for each token, which in text are all the same.
ModelSpec ReadQwen3Vl(const JsonField& config) {
  DecoderConfig defaults = kDefaults;
  defaults.max_position_embeddings = 128000;
  defaults.rope_theta = 500000;
  const JsonField text = config["text_config"].Required();
  ModelSpec spec = WithQwen3Attention(text, ReadDecoder(text, defaults));
  spec.tied_embeddings = config["tie_word_embeddings"].Bool(false);
  return spec;
}

Storage StoreQwen3Vl(const JsonField&, const ModelSpec&) {
  return {.multimodal = TextPrefixes{"model.language_model.", "lm_head."}};
}

}  // namespace

extern const Family kQwen3 = {"qwen3", {"Qwen3ForCausalLM", "Qwen3Model"}, ReadQwen3};

extern const Family kQwen3Moe = {.model_type = "qwen3_moe",
                                 .architectures = {"Qwen3MoeForCausalLM"},
                                 .read = ReadQwen3Moe,
                                 .store = StoreQwen3Moe};

extern const Family kQwen3Vl = {.model_type = "qwen3_vl",
                                .architectures = {"Qwen3VLForConditionalGeneration"},
                                .read = ReadQwen3Vl,
                                .store = StoreQwen3Vl};

}  // namespace glyd
