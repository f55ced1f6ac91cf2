// OLMo 3: norms after attention and the MLP but not before, and one norm over all the queries.
#include "core/families/decoder.h"
#include "core/families/family.h"

namespace glyd {
namespace {

ModelSpec ReadOlmo3(const JsonField& config) {
  RequireActivation(config["hidden_act"], "silu", "swish");
  ModelSpec spec = ReadPlainDecoder(config, {.vocab_size = 50304, .rms_norm_eps = 1e-5});
  // transformers 5.27 loses a flat RoPE, and the sliding layers' rope_theta, which the versions
  // that wrote such configs used.
  SetSlidingLayers(spec, config, ReadLayerTypes(config, spec.layers.size(), "sliding_attention", 4),
                   ReadWindow(config, 4096),
                   {.full_theta = 500000,
                    .sliding_theta = 500000,
                    .sliding_theta_key = "rope_theta",
                    .full_part = 1,
                    .max_position_embeddings = 2048,
                    .may_be_flat = true});
  if (config["attention_bias"].Bool(false)) AddAttentionBiases(spec);
  AddQueryKeyNorms(spec);
  AddOutputNorms(spec);
  for (LayerSpec& layer : spec.layers) {
    layer.attention_norm = layer.mlp_norm = {};
    layer.attention.query_norm.columns = layer.attention.query.weight.rows;
    layer.attention.key_norm.columns = layer.attention.key.weight.rows;
  }
  return spec;
}

}  // namespace

extern const Family kOlmo3 = {"olmo3", {"Olmo3ForCausalLM"}, ReadOlmo3};

}  // namespace glyd
