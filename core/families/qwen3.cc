// Qwen3, and the text model of Qwen3-VL: each query and key head has an RMS norm.
#include "core/families/decoder.h"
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

extern const Family kQwen3Vl = {.model_type = "qwen3_vl",
                                .architectures = {"Qwen3VLForConditionalGeneration"},
                                .read = ReadQwen3Vl,
                                .store = StoreQwen3Vl};

}  // namespace glyd
