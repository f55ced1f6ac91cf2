// SmolLM3: a Llama in which some layers, by default every fourth, have no RoPE.
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/families/decoder.h"
#include "core/families/family.h"

namespace glyd {
namespace {

// In spite of its name, no_rope_layers has a 1 for each layer that does have RoPE.
std::vector<bool> LayersWithRope(const JsonField& config, size_t layers) {
  std::vector<bool> has_rope;
  const JsonField list = config["no_rope_layers"];
  if (!list.has_value()) {
    const size_t interval = config["no_rope_layer_interval"].Integer(4, 1);
    for (size_t layer = 0; layer < layers; ++layer) has_rope.push_back((layer + 1) % interval != 0);
    return has_rope;
  }
  for (const JsonField& item : list.Items(kMaxLayers)) {
    has_rope.push_back(item.Required().Integer(1, 0) != 0);
  }
  if (has_rope.size() < layers) {
    list.Fail(errors::kDamaged, absl::StrCat("lists ", has_rope.size(), " layers of ", layers));
  }
  has_rope.resize(layers);
  return has_rope;
}

ModelSpec ReadSmolLm3(const JsonField& config) {
  const int window = config["use_sliding_window"].Bool(false) ? ReadWindow(config, 0) : 0;
  ModelSpec spec = ReadDecoder(config,
                               {.vocab_size = 128256,
                                .hidden_size = 2048,
                                .num_hidden_layers = 36,
                                .num_attention_heads = 16,
                                .num_key_value_heads = 4,
                                .max_position_embeddings = 32768,
                                .rope_theta = 2e6,
                                .tie_word_embeddings = true},
                               window);
  if (config["attention_bias"].Bool(false)) AddAttentionBiases(spec);
  if (config["mlp_bias"].Bool(false)) AddMlpBiases(spec);

  const std::vector<bool> has_rope = LayersWithRope(config, spec.layers.size());
  for (size_t layer = 0; layer < has_rope.size(); ++layer) {
    AttentionSpec& attention = spec.layers[layer].attention;
    if (!has_rope[layer]) attention.rope = {};
    // Unless layer_types says otherwise, only the layers without RoPE have the window.
    if (has_rope[layer] && !config["layer_types"].has_value()) attention.window = 0;
  }
  return spec;
}

}  // namespace

extern const Family kSmolLm3 = {"smollm3", {"SmolLM3ForCausalLM"}, ReadSmolLm3};

}  // namespace glyd
