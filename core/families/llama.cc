// Llama 2 and 3, and the many models that share their architecture, such as SmolLM2.
#include "core/families/decoder.h"
#include "core/families/family.h"

namespace glyd {
namespace {

ModelSpec ReadLlama(const JsonField& config) {
  ModelSpec spec = ReadDecoder(config, {});
  if (config["attention_bias"].Bool(false)) AddAttentionBiases(spec);
  if (config["mlp_bias"].Bool(false)) AddMlpBiases(spec);
  return spec;
}

}  // namespace

extern const Family kLlama = {"llama", {"LlamaForCausalLM"}, ReadLlama};

}  // namespace glyd
