// Granite: a Llama with four multipliers, and with experts or without.
#include "core/families/decoder.h"
#include "core/families/experts.h"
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

ModelSpec ReadGraniteMoe(const JsonField& config) {
  ModelSpec spec = ReadGranite(config);
  const ExpertSizes sizes =
      ReadExpertSizes(config["num_local_experts"], config["num_experts_per_tok"],
                      config["intermediate_size"], {8, 2, 11008}, spec.layers.size());
  for (int layer = 0; layer < std::ssize(spec.layers); ++layer) {
    spec.layers[layer].mlp = {};
    AddExperts(spec, layer, sizes, "block_sparse_moe.router.layer", "block_sparse_moe.experts");
  }
  return spec;
}

Storage StoreGraniteMoe(const JsonField&, const ModelSpec& spec) {
  Storage storage{.other_names = {{"experts.gate_up_proj", "input_linear.weight"},
                                  {"experts.down_proj", "output_linear.weight"},
                                  {"router.weight", "router.layer.weight"}}};
  StackExperts(spec, "block_sparse_moe.input_linear.weight",
               "block_sparse_moe.output_linear.weight", storage);
  return storage;
}

}  // namespace

extern const Family kGranite = {"granite", {"GraniteForCausalLM"}, ReadGranite};

extern const Family kGraniteMoe = {.model_type = "granitemoe",
                                   .architectures = {"GraniteMoeForCausalLM"},
                                   .read = ReadGraniteMoe,
                                   .store = StoreGraniteMoe};

}  // namespace glyd
