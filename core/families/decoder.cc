#include "core/families/decoder.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"

namespace glyd {
namespace {

std::string WeightName(int layer, const char* module) {
  return absl::StrCat("model.layers.", layer, ".", module, ".weight");
}

Linear LinearIn(int layer, const char* module, int rows, int columns) {
  return {{WeightName(layer, module), layer, rows, columns}};
}

TensorInfo NormIn(int layer, const char* module, int size) {
  return {WeightName(layer, module), layer, 1, size, /*is_vector=*/true};
}

void AddBias(Linear& linear) {
  const TensorInfo& weight = linear.weight;
  linear.bias = {weight.name.substr(0, weight.name.rfind('.')) + ".bias", weight.layer, 1,
                 weight.rows, /*is_vector=*/true};
}

// Nested structs name their types, or GCC 12 destroys them twice when a later member throws.
LayerSpec PlainLayer(const DecoderConfig& sizes, int layer) {
  const int hidden = sizes.hidden_size;
  const int queries = sizes.num_attention_heads * sizes.head_dim;
  const int keys = sizes.num_key_value_heads * sizes.head_dim;
  return {
      .attention_norm = NormIn(layer, "input_layernorm", hidden),
      .attention = AttentionSpec{.heads = sizes.num_attention_heads,
                                 .kv_heads = sizes.num_key_value_heads,
                                 .head_size = sizes.head_dim,
                                 .multiplier = static_cast<float>(1 / std::sqrt(sizes.head_dim)),
                                 .query = LinearIn(layer, "self_attn.q_proj", queries, hidden),
                                 .key = LinearIn(layer, "self_attn.k_proj", keys, hidden),
                                 .value = LinearIn(layer, "self_attn.v_proj", keys, hidden),
                                 .output = LinearIn(layer, "self_attn.o_proj", hidden, queries)},
      .mlp_norm = NormIn(layer, "post_attention_layernorm", hidden),
      .mlp = MlpSpec{.gate = LinearIn(layer, "mlp.gate_proj", sizes.intermediate_size, hidden),
                     .up = LinearIn(layer, "mlp.up_proj", sizes.intermediate_size, hidden),
                     .down = LinearIn(layer, "mlp.down_proj", hidden, sizes.intermediate_size)}};
}

// Replaces each default that the config states.
void ReadSizes(const JsonField& config, DecoderConfig& sizes) {
  const auto read = [&](const char* key, int& size, int limit) {
    size = static_cast<int>(config[key].Integer(size, 1, limit));
  };
  read("num_hidden_layers", sizes.num_hidden_layers, kMaxLayers);
  read("hidden_size", sizes.hidden_size, kMaxWidth);
  read("intermediate_size", sizes.intermediate_size, kMaxWidth);
  read("vocab_size", sizes.vocab_size, kMaxVocabulary);
  read("num_attention_heads", sizes.num_attention_heads, kMaxWidth);
  const int heads = sizes.num_attention_heads;
  if (sizes.head_dim == 0) sizes.head_dim = sizes.hidden_size / heads;
  read("head_dim", sizes.head_dim, kMaxHeadSize);

  // Null, unlike an absent key, means one for each query head in every family.
  const JsonField kv_heads = config["num_key_value_heads"];
  if (sizes.num_key_value_heads == 0 || kv_heads.present()) sizes.num_key_value_heads = heads;
  read("num_key_value_heads", sizes.num_key_value_heads, kMaxWidth);

  if (heads % sizes.num_key_value_heads != 0) {
    kv_heads.Fail(errors::kDamaged,
                  absl::StrCat("is ", sizes.num_key_value_heads, ", which does not divide the ",
                               heads, " attention heads"));
  }
  if (sizes.head_dim % 2 != 0) {
    config["head_dim"].Fail(errors::kDamaged,
                            absl::StrCat("is ", sizes.head_dim, ", and must be even"));
  }
  if (const int width = heads * sizes.head_dim; width > kMaxWidth) {
    config["num_attention_heads"].Fail(
        errors::kPastLimit,
        absl::StrCat("times head_dim is ", width, ", over the limit of ", kMaxWidth));
  }
  sizes.tie_word_embeddings = config["tie_word_embeddings"].Bool(sizes.tie_word_embeddings);
}

// Each layer's window.
std::vector<int> ReadLayerTypes(const JsonField& types, int layers, int window) {
  std::vector<int> windows;
  for (const JsonField& type : types.Items(kMaxLayers)) {
    const std::string name = type.String();
    const bool slides = name == "sliding_attention";
    if (slides && window == 0) {
      type.Fail(errors::kDamaged, "is sliding_attention, but the model has no sliding window");
    } else if (!slides && name != "full_attention" && name != "attention") {
      type.Fail(errors::kUnsupported, "is " + Printable(name) + ", which is not supported");
    }
    windows.push_back(slides ? window : 0);
  }
  if (types.has_value() && std::ssize(windows) != layers) {
    types.Fail(errors::kDamaged, absl::StrCat("lists ", windows.size(), " layers of ", layers));
  }
  windows.resize(layers, window);
  return windows;
}

}  // namespace

ModelSpec PlainDecoder(const DecoderConfig& sizes) {
  const int hidden = sizes.hidden_size;
  ModelSpec spec{.hidden = hidden,
                 .vocabulary = sizes.vocab_size,
                 .max_context = sizes.max_position_embeddings,
                 .embedding = TensorInfo{"model.embed_tokens.weight", -1, sizes.vocab_size, hidden},
                 .final_norm = TensorInfo{"model.norm.weight", -1, 1, hidden, /*is_vector=*/true},
                 .head = TensorInfo{"lm_head.weight", -1, sizes.vocab_size, hidden},
                 .tied_embeddings = sizes.tie_word_embeddings};
  for (int layer = 0; layer < sizes.num_hidden_layers; ++layer) {
    spec.layers.push_back(PlainLayer(sizes, layer));
  }
  return spec;
}

ModelSpec ReadDecoderWithoutRope(const JsonField& config, DecoderConfig defaults, int window) {
  const JsonField activation = config["hidden_act"];
  if (const std::string name = activation.String("silu"); name != "silu" && name != "swish") {
    activation.Fail(errors::kUnsupported, "is " + Printable(name) + "; only silu is supported");
  }
  DecoderConfig& sizes = defaults;
  ReadSizes(config, sizes);
  ModelSpec spec = PlainDecoder(sizes);
  const std::vector<int> windows =
      ReadLayerTypes(config["layer_types"], sizes.num_hidden_layers, window);
  for (size_t layer = 0; layer < windows.size(); ++layer) {
    spec.layers[layer].attention.window = windows[layer];
  }
  spec.norm_epsilon = static_cast<float>(config["rms_norm_eps"].Positive(sizes.rms_norm_eps));
  return spec;
}

void SetRope(ModelSpec& spec, const ScaledRope& scaled) {
  spec.max_context = scaled.max_context;
  for (LayerSpec& layer : spec.layers) layer.attention.rope = scaled.rope;
}

ModelSpec ReadDecoder(const JsonField& config, const DecoderConfig& defaults, int window) {
  ModelSpec spec = ReadDecoderWithoutRope(config, defaults, window);
  SetRope(spec, ReadRope(config, spec.layers[0].attention.head_size, defaults.rope_theta,
                         defaults.max_position_embeddings));
  return spec;
}

int ReadWindow(const JsonField& config, int if_absent) {
  const JsonField window = config["sliding_window"];
  if (!window.has_value()) return window.present() ? 0 : if_absent;
  return static_cast<int>(std::min<int64_t>(window.Integer(1, 1), kMaxContext));
}

ModelSpec ReadDecoderWithLateWindows(const JsonField& config, const DecoderConfig& defaults) {
  const bool none = config["sliding_window"].present() && !config["sliding_window"].has_value();
  const int window =
      !none && config["use_sliding_window"].Bool(false) ? ReadWindow(config, 4096) : 0;
  ModelSpec spec = ReadDecoder(config, defaults, window);
  if (window == 0 || config["layer_types"].has_value()) return spec;
  const int64_t first = config["max_window_layers"].Integer(28, 0);
  for (int layer = 0; layer < std::min(first, std::ssize(spec.layers)); ++layer) {
    spec.layers[layer].attention.window = 0;
  }
  return spec;
}

void AddQueryKeyValueBiases(ModelSpec& spec) {
  for (LayerSpec& layer : spec.layers) {
    AttentionSpec& attention = layer.attention;
    for (Linear* each : {&attention.query, &attention.key, &attention.value}) AddBias(*each);
  }
}

void AddAttentionBiases(ModelSpec& spec) {
  AddQueryKeyValueBiases(spec);
  for (LayerSpec& layer : spec.layers) AddBias(layer.attention.output);
}

void AddMlpBiases(ModelSpec& spec) {
  for (LayerSpec& layer : spec.layers) {
    for (Linear* each : {&layer.mlp.gate, &layer.mlp.up, &layer.mlp.down}) AddBias(*each);
  }
}

void AddQueryKeyNorms(ModelSpec& spec) {
  for (int layer = 0; layer < std::ssize(spec.layers); ++layer) {
    AttentionSpec& attention = spec.layers[layer].attention;
    attention.query_norm = NormIn(layer, "self_attn.q_norm", attention.head_size);
    attention.key_norm = NormIn(layer, "self_attn.k_norm", attention.head_size);
  }
}

}  // namespace glyd
