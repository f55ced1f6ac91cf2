// Gemma 3 and EmbeddingGemma: GELU, norms before and after attention and the MLP, and a window on
// most layers.
#include <algorithm>
#include <cmath>

#include "core/families/family.h"
#include "core/families/gemma.h"

namespace glyd {

ModelSpec ReadGemmaDecoder(const JsonField& config, int vocab_size, int num_hidden_layers) {
  RequireActivation(config["hidden_activation"], "gelu_pytorch_tanh", "gelu_new");
  ModelSpec spec = ReadPlainDecoder(config, {.vocab_size = vocab_size,
                                             .hidden_size = 2304,
                                             .intermediate_size = 9216,
                                             .num_hidden_layers = num_hidden_layers,
                                             .num_attention_heads = 8,
                                             .num_key_value_heads = 4,
                                             .head_dim = 256,
                                             .tie_word_embeddings = true});
  spec.embedding_multiplier = static_cast<float>(std::sqrt(spec.hidden));
  if (const JsonField cap = config["final_logit_softcapping"]; cap.has_value()) {
    spec.logits_cap = static_cast<float>(cap.Positive(1));
  }
  AddOutputNorms(spec);
  for (LayerSpec& layer : spec.layers) layer.mlp.gelu = true;
  return spec;
}

namespace {

ModelSpec ReadText(const JsonField& config) {
  ModelSpec spec = ReadGemmaDecoder(config, 262208, 26);
  spec.norm_offset = 1;
  spec.causal = !config["use_bidirectional_attention"].Bool(false);
  // In both directions, the config's window is the two sides together.
  const int window = ReadWindow(config, 4096);
  SetSlidingLayers(spec, config,
                   ReadLayerTypes(config, spec.layers.size(), "sliding_attention",
                                  config["sliding_window_pattern"].Integer(6, 1)),
                   spec.causal || window == 0 ? window : window / 2 + 1,
                   {.full_theta = 1e6,
                    .sliding_theta = 1e4,
                    .sliding_theta_key = "rope_local_base_freq",
                    .full_part = 1,
                    .max_position_embeddings = 131072});
  if (!spec.causal) spec.max_context = std::min(spec.max_context, kMaxChunk);
  if (config["attention_bias"].Bool(false)) AddAttentionBiases(spec);
  AddQueryKeyNorms(spec);
  const double multiplier = 1 / std::sqrt(config["query_pre_attn_scalar"].Positive(256));
  for (LayerSpec& layer : spec.layers) layer.attention.multiplier = static_cast<float>(multiplier);
  return spec;
}

ModelSpec ReadMultimodal(const JsonField& config) {
  ModelSpec spec = ReadText(config["text_config"].Required());
  spec.tied_embeddings = config["tie_word_embeddings"].Bool(true);
  spec.logits_cap = 0;  // transformers applies it only in the text model's own class
  return spec;
}

Storage StoreMultimodal(const JsonField&, const ModelSpec&) {
  return {.multimodal = TextPrefixes{"language_model.model.", "language_model.lm_head."}};
}

}  // namespace

extern const Family kGemma3 = {
    .model_type = "gemma3",
    .architectures = {"Gemma3ForConditionalGeneration", "Gemma3ForCausalLM"},
    .read = ReadMultimodal,
    .store = StoreMultimodal};

extern const Family kGemma3Text = {
    "gemma3_text", {"Gemma3ForCausalLM", "Gemma3TextModel"}, ReadText};

}  // namespace glyd
