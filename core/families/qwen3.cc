// Qwen3: each query and key head has an RMS norm.
#include "core/families/decoder.h"
#include "core/families/family.h"

namespace glyd {
namespace {

ModelSpec ReadQwen3(const JsonField& config) {
  ModelSpec spec = ReadDecoderWithLateWindows(config, {.vocab_size = 151936,
                                                       .intermediate_size = 22016,
                                                       .num_key_value_heads = 32,
                                                       .head_dim = 128,
                                                       .max_position_embeddings = 32768});
  AddQueryKeyNorms(spec);
  if (config["attention_bias"].Bool(false)) AddAttentionBiases(spec);
  return spec;
}

}  // namespace

extern const Family kQwen3 = {"qwen3", {"Qwen3ForCausalLM"}, ReadQwen3};

}  // namespace glyd
