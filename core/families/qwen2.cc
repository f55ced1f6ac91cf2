// Qwen2 and Qwen2.5: queries, keys and values always have biases.
#include "core/families/decoder.h"
#include "core/families/family.h"

namespace glyd {
namespace {

ModelSpec ReadQwen2(const JsonField& config) {
  ModelSpec spec = ReadDecoderWithLateWindows(config, {.vocab_size = 151936,
                                                       .intermediate_size = 22016,
                                                       .num_key_value_heads = 32,
                                                       .max_position_embeddings = 32768});
  AddQueryKeyValueBiases(spec);
  return spec;
}

}  // namespace

extern const Family kQwen2 = {"qwen2", {"Qwen2ForCausalLM"}, ReadQwen2};

}  // namespace glyd
