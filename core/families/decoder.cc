#include "core/families/decoder.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"

namespace glyd {
namespace {

void AddBias(Linear& linear) {
  const TensorInfo& weight = linear.weight;
  linear.bias = {weight.name.substr(0, weight.name.rfind('.')) + ".bias", weight.layer, 1,
                 weight.rows, /*is_vector=*/true};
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
  CheckWidth(config["num_attention_heads"], "head_dim", int64_t{heads} * sizes.head_dim);
  sizes.tie_word_embeddings = config["tie_word_embeddings"].Bool(sizes.tie_word_embeddings);
}

void SetWindows(ModelSpec& spec, const JsonField& config, const std::vector<bool>& slides,
                int window) {
  const JsonField types = config["layer_types"];
  for (size_t layer = 0; layer < slides.size(); ++layer) {
    if (!slides[layer]) continue;
    spec.layers[layer].attention.window = window;
    if (window > 0 || !types.has_value()) continue;
    types.Item(layer).Fail(errors::kDamaged,
                           "is sliding_attention, but the model has no sliding window");
  }
}

}  // namespace

TensorInfo MatrixIn(int layer, const char* module, int rows, int columns) {
  return {absl::StrCat("model.layers.", layer, ".", module, ".weight"), layer, rows, columns};
}

TensorInfo NormIn(int layer, const char* module, int size) {
  TensorInfo norm = MatrixIn(layer, module, 1, size);
  norm.is_vector = true;
  return norm;
}

TensorInfo ParameterIn(int layer, const char* name, int size) {
  return {.name = absl::StrCat("model.layers.", layer, ".", name),
          .layer = layer,
          .rows = 1,
          .columns = size,
          .is_vector = true,
          .keeps_float32 = true};
}

void SetHeads(ModelSpec& spec, int layer, int kv_heads, int head_size) {
  AttentionSpec& attention = spec.layers[layer].attention;
  const int queries = attention.heads * head_size;
  attention.kv_heads = kv_heads;
  attention.head_size = head_size;
  attention.multiplier = static_cast<float>(1 / std::sqrt(head_size));
  attention.query.weight = MatrixIn(layer, "self_attn.q_proj", queries, spec.hidden);
  attention.key.weight = MatrixIn(layer, "self_attn.k_proj", kv_heads * head_size, spec.hidden);
  attention.value.weight = MatrixIn(layer, "self_attn.v_proj", kv_heads * head_size, spec.hidden);
  attention.output.weight = MatrixIn(layer, "self_attn.o_proj", spec.hidden, queries);
}

void MakeRecurrent(ModelSpec& spec, int layer, const RecurrenceShape& shape) {
  spec.layers[layer].attention = {};
  RecurrenceSpec& own = spec.layers[layer].recurrence.emplace();
  own.shape = shape;
  own.input = MatrixIn(layer, "linear_attn.in_proj_qkv", shape.channels(), spec.hidden);
  own.strength = MatrixIn(layer, "linear_attn.in_proj_b", shape.value_heads, spec.hidden);
  own.step = MatrixIn(layer, "linear_attn.in_proj_a", shape.value_heads, spec.hidden);
  own.gate = MatrixIn(layer, "linear_attn.in_proj_z", shape.values(), spec.hidden);
  own.output = MatrixIn(layer, "linear_attn.out_proj", spec.hidden, shape.values());
  own.filters = MatrixIn(layer, "linear_attn.conv1d", shape.channels(), shape.taps);
  own.filters.slices = shape.channels();
  own.log_rate = ParameterIn(layer, "linear_attn.A_log", shape.value_heads);
  own.step_bias = ParameterIn(layer, "linear_attn.dt_bias", shape.value_heads);
  own.norm = ParameterIn(layer, "linear_attn.norm.weight", shape.value_size);
}

MlpSpec MlpIn(int layer, const std::string& module, int width, int hidden) {
  MlpSpec mlp;
  mlp.gate.weight = MatrixIn(layer, (module + ".gate_proj").c_str(), width, hidden);
  mlp.up.weight = MatrixIn(layer, (module + ".up_proj").c_str(), width, hidden);
  mlp.down.weight = MatrixIn(layer, (module + ".down_proj").c_str(), hidden, width);
  return mlp;
}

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
    LayerSpec& own = spec.layers.emplace_back();
    own.attention_norm = NormIn(layer, "input_layernorm", hidden);
    own.mlp_norm = NormIn(layer, "post_attention_layernorm", hidden);
    own.attention.heads = sizes.num_attention_heads;
    SetHeads(spec, layer, sizes.num_key_value_heads, sizes.head_dim);
    own.mlp = MlpIn(layer, "mlp", sizes.intermediate_size, hidden);
  }
  return spec;
}

ModelSpec ReadPlainDecoder(const JsonField& config, DecoderConfig defaults) {
  DecoderConfig& sizes = defaults;
  ReadSizes(config, sizes);
  ModelSpec spec = PlainDecoder(sizes);
  spec.norm_epsilon = static_cast<float>(config["rms_norm_eps"].Positive(sizes.rms_norm_eps));
  return spec;
}

void RequireActivation(const JsonField& key, std::string_view name, std::string_view synonym) {
  if (const std::string stated = key.String(name); stated != name && stated != synonym) {
    key.Fail(errors::kUnsupported,
             "is " + Printable(stated) + "; only " + std::string(name) + " is supported");
  }
}

void CheckWidth(const JsonField& key, std::string_view times, int64_t width) {
  if (width <= kMaxWidth) return;
  key.Fail(errors::kPastLimit, absl::StrCat("times ", std::string(times), " is ", width,
                                            ", over the limit of ", kMaxWidth));
}

std::vector<bool> ReadLayerTypes(const JsonField& config, size_t layers, std::string_view other,
                                 int64_t interval) {
  const JsonField types = config["layer_types"];
  std::vector<bool> is_other;
  for (const JsonField& type : types.Items(kMaxLayers)) {
    const std::string name = type.String();
    if (name != other && name != "full_attention" && name != "attention") {
      type.Fail(errors::kUnsupported, "is " + Printable(name) + ", which is not supported");
    }
    is_other.push_back(name == other);
  }
  if (types.has_value() && is_other.size() != layers) {
    types.Fail(errors::kDamaged, absl::StrCat("lists ", is_other.size(), " layers of ", layers));
  }
  while (is_other.size() < layers) is_other.push_back((std::ssize(is_other) + 1) % interval != 0);
  is_other.resize(layers);
  return is_other;
}

void SetSlidingLayers(ModelSpec& spec, const JsonField& config, const std::vector<bool>& slides,
                      int window, const RopeByLayerType& defaults) {
  if (window == 0 && std::ranges::count(slides, true) > 0) {
    config["sliding_window"].Fail(errors::kDamaged, "is null, but some layers slide");
  }
  SetWindows(spec, config, slides, window);
  for (size_t layer = 0; layer < slides.size(); ++layer) {
    AttentionSpec& attention = spec.layers[layer].attention;
    const ScaledRope scaled = ReadRopeOfLayer(config, slides[layer], attention.head_size, defaults);
    attention.rope = scaled.rope;
    spec.max_context = scaled.max_context;
  }
}

ModelSpec ReadDecoderWithoutRope(const JsonField& config, const DecoderConfig& defaults,
                                 int window) {
  RequireActivation(config["hidden_act"], "silu", "swish");
  ModelSpec spec = ReadPlainDecoder(config, defaults);
  SetWindows(spec, config,
             ReadLayerTypes(config, spec.layers.size(), "sliding_attention", kMaxLayers + 1),
             window);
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

void AddOutputNorms(ModelSpec& spec) {
  for (int index = 0; index < std::ssize(spec.layers); ++index) {
    LayerSpec& layer = spec.layers[index];
    layer.attention_output_norm = NormIn(index, "post_attention_layernorm", spec.hidden);
    layer.mlp_norm = NormIn(index, "pre_feedforward_layernorm", spec.hidden);
    layer.mlp_output_norm = NormIn(index, "post_feedforward_layernorm", spec.hidden);
  }
}

}  // namespace glyd
