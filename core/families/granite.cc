// Granite: a Llama with four multipliers.
#include "core/families/decoder.h"
#include "core/families/family.h"

namespace glyd {
namespace {

ModelSpec ReadGranite(const JsonField& config) {
  ModelSpec spec = ReadDecoder(config, {});
  if (config["attention_bias"].Bool(false)) AddAttentionBiases(spec);
  if (config["mlp_bias"].Bool(false)) AddMlpBiases(spec);
  const auto multiplier = [&](const char* key) {
    return static_cast<float>(config[key].Positive(1));
  };
  spec.embedding_multiplier = multiplier("embedding_multiplier");
  for (LayerSpec& layer : spec.layers)
    layer.attention.multiplier = multiplier("attention_multiplier");
  spec.residual_multiplier = multiplier("residual_multiplier");
  spec.logits_multiplier = static_cast<float>(1 / config["logits_scaling"].Positive(1));
  return spec;
}

}  // namespace

extern const Family kGranite = {"granite", {"GraniteForCausalLM"}, ReadGranite};

}  // namespace glyd
