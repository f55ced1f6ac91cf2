// Mistral: no biases, and a sliding window unless the config turns it off.
#include "core/families/decoder.h"
#include "core/families/family.h"

namespace glyd {
namespace {

ModelSpec ReadMistral(const JsonField& config) {
  return ReadDecoder(
      config,
      {.intermediate_size = 14336, .num_key_value_heads = 8, .max_position_embeddings = 131072},
      ReadWindow(config, 4096));
}

}  // namespace

extern const Family kMistral = {
    "mistral", {"MistralForCausalLM", "MinistralForCausalLM"}, ReadMistral};

// What transformers calls a Mistral that has layer_types.
extern const Family kMinistral = {
    "ministral", {"MinistralForCausalLM", "MistralForCausalLM"}, ReadMistral};

}  // namespace glyd
