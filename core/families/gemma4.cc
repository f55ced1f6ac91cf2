// Gemma 4: a Gemma whose full layers have wider heads. The small ones share the keys and values of
// their last layers, and give each layer an embedding of its own. The 26B has experts beside its
// MLP, and the 12B is the "unified" kind.
#include <algorithm>
#include <array>
#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "core/families/experts.h"
#include "core/families/family.h"
#include "core/families/gemma.h"

namespace glyd {
namespace {

void ReadHeads(ModelSpec& spec, int layer, const JsonField& kv_heads, const JsonField& head_size,
               int usual_size) {
  const AttentionSpec& attention = spec.layers[layer].attention;
  const auto count = static_cast<int>(kv_heads.Integer(attention.kv_heads, 1, kMaxWidth));
  const auto size = static_cast<int>(head_size.Integer(usual_size, 2, kMaxHeadSize));
  if (attention.heads % count != 0) {
    kv_heads.Fail(errors::kDamaged, absl::StrCat("is ", count, ", which does not divide the ",
                                                 attention.heads, " attention heads"));
  }
  if (size % 2 != 0)
    head_size.Fail(errors::kDamaged, absl::StrCat("is ", size, ", and must be even"));
  CheckWidth(head_size, "num_attention_heads", int64_t{attention.heads} * size);
  SetHeads(spec, layer, count, size);
}

// Published configs have two keys for all the full layers. transformers saves each layer's own.
void ReadWideHeads(ModelSpec& spec, const JsonField& config, const std::vector<bool>& slides) {
  const JsonField by_layer = config["per_layer_config"];
  const char* kv_heads =
      config["attention_k_eq_v"].Bool(false) ? "num_global_key_value_heads" : "num_key_value_heads";
  for (int layer = 0; layer < std::ssize(slides) && !by_layer.present(); ++layer) {
    if (!slides[layer]) ReadHeads(spec, layer, config[kv_heads], config["global_head_dim"], 512);
  }
  if (by_layer.empty()) return;
  by_layer.ForEachMember([&](const std::string& name, const JsonField& own) {
    int layer = 0;
    if (!absl::SimpleAtoi(name, &layer) || layer < 0 || layer >= std::ssize(slides)) {
      return own.Fail(errors::kDamaged, "is not one of the layers");
    }
    own.ForEachMember([](const std::string& key, const JsonField& value) {
      if (key == "head_dim" || key == "num_key_value_heads") return;
      value.Fail(errors::kUnsupported, "is not supported");
    });
    ReadHeads(spec, layer, own["num_key_value_heads"], own["head_dim"],
              spec.layers[layer].attention.head_size);
  });
}

// Each of the last layers uses the keys and values of the last earlier layer of its type.
void ShareCaches(ModelSpec& spec, const JsonField& config, const std::vector<bool>& slides) {
  const JsonField shared = config["num_kv_shared_layers"];
  const int layers = static_cast<int>(slides.size());
  const int64_t first = layers - shared.Integer(0, 0, kMaxLayers);
  std::array<std::optional<int>, 2> owners;
  for (int layer = 0; layer < layers; ++layer) {
    std::optional<int>& owner = owners[slides[layer]];
    if (layer < first) owner = layer;
    if (owner == layer) continue;
    AttentionSpec& own = spec.layers[layer].attention;
    if (!owner || spec.layers[*owner].attention.head_size != own.head_size ||
        spec.layers[*owner].attention.kv_heads != own.kv_heads) {
      return shared.Fail(errors::kDamaged,
                         absl::StrCat("leaves no layer whose keys layer ", layer, " could use"));
    }
    own.cache_layer = owner;
    own.key = own.value = {};
    own.key_norm = {};
    if (!config["use_double_wide_mlp"].Bool(false)) continue;
    const int width = 2 * spec.layers[layer].mlp.up.weight.rows;
    CheckWidth(config["intermediate_size"], "2", width);
    spec.layers[layer].mlp = MlpIn(layer, "mlp", width, spec.hidden);
    spec.layers[layer].mlp.gelu = true;
  }
}

void AddLayerInputs(ModelSpec& spec, const JsonField& config) {
  const JsonField size = config["hidden_size_per_layer_input"];
  const auto width = static_cast<int>(size.Integer(size.present() ? 0 : 256, 0, kMaxWidth));
  if (width == 0) return;
  const int layers = static_cast<int>(spec.layers.size());
  CheckWidth(size, "num_hidden_layers", int64_t{layers} * width);
  if (const JsonField rows = config["vocab_size_per_layer_input"];
      rows.Integer(262144, 1) != spec.vocabulary) {
    rows.Fail(errors::kUnsupported, "is not the same as vocab_size");
  }
  LayerInputsSpec& all = spec.layer_inputs.emplace();
  all.table = {"model.embed_tokens_per_layer.weight", -1, spec.vocabulary, layers * width};
  all.projection = {"model.per_layer_model_projection.weight", -1, layers * width, spec.hidden};
  all.norm = {"model.per_layer_projection_norm.weight", -1, 1, width, /*is_vector=*/true};
  for (int layer = 0; layer < layers; ++layer) {
    LayerInputSpec& own = spec.layers[layer].input.emplace();
    own.part = layer;
    own.gate = MatrixIn(layer, "per_layer_input_gate", width, spec.hidden);
    own.output = MatrixIn(layer, "per_layer_projection", spec.hidden, width);
    own.output_norm = NormIn(layer, "post_per_layer_input_norm", spec.hidden);
  }
}

void AddGemmaExperts(ModelSpec& spec, const JsonField& config) {
  const ExpertSizes sizes =
      ReadExpertSizes(config["num_experts"].Required(), config["top_k_experts"].Required(),
                      config["moe_intermediate_size"].Required(), {1, 1, 1}, spec.layers.size());
  for (int layer = 0; layer < std::ssize(spec.layers); ++layer) {
    ExpertsSpec& own = AddExperts(spec, layer, sizes, "router.proj", "experts");
    for (MlpSpec& expert : own.each) expert.gelu = true;
    own.router_norm = ParameterIn(layer, "router.scale", spec.hidden);
    own.scales = ParameterIn(layer, "router.per_expert_scale", sizes.count);
    own.input_norm = NormIn(layer, "pre_feedforward_layernorm_2", spec.hidden);
    own.output_norm = NormIn(layer, "post_feedforward_layernorm_2", spec.hidden);
    own.dense_norm = NormIn(layer, "post_feedforward_layernorm_1", spec.hidden);
  }
}

void RefuseBothDirections(const JsonField& config) {
  // "vision" is for images alone.
  if (const JsonField both = config["use_bidirectional_attention"];
      both.String("vision") != "vision") {
    both.Fail(errors::kUnsupported, "is " + Printable(both.String()) + ", which is not supported");
  }
}

template <bool kUnified>
ModelSpec ReadText(const JsonField& config) {
  RefuseBothDirections(config);
  ModelSpec spec = ReadGemmaDecoder(config, 262144, 30);
  std::vector<bool> slides = ReadLayerTypes(config, spec.layers.size(), "sliding_attention", 6);
  slides.back() = false;  // as transformers insists
  ReadWideHeads(spec, config, slides);
  SetSlidingLayers(spec, config, slides, ReadWindow(config, kUnified ? 1024 : 512),
                   {.full_theta = 1e6,
                    .sliding_theta = 1e4,
                    .sliding_theta_key = nullptr,
                    .full_part = 0.25,
                    .max_position_embeddings = kUnified ? 262144 : 131072});
  if (config["attention_bias"].Bool(false)) AddAttentionBiases(spec);
  AddQueryKeyNorms(spec);
  for (int index = 0; index < std::ssize(slides); ++index) {
    LayerSpec& layer = spec.layers[index];
    layer.attention.multiplier = 1;
    layer.attention.norms_values = true;
    if (!slides[index] && config["attention_k_eq_v"].Bool(false)) layer.attention.value = {};
    layer.output_scale = ParameterIn(index, "layer_scalar", 1);
  }
  ShareCaches(spec, config, slides);
  if (kUnified) return spec;
  AddLayerInputs(spec, config);
  if (config["enable_moe_block"].Bool(false)) AddGemmaExperts(spec, config);
  return spec;
}

template <bool kUnified>
ModelSpec ReadMultimodal(const JsonField& config) {
  ModelSpec spec = ReadText<kUnified>(config["text_config"].Required());
  spec.tied_embeddings = config["tie_word_embeddings"].Bool(true);
  return spec;
}

Storage Store(const JsonField& config, const ModelSpec& spec) {
  const char* prefix = config["text_config"].has_value() ? "model.language_model." : "model.";
  Storage storage{.multimodal = TextPrefixes{prefix, "lm_head."}};
  for (int layer = 0; layer < std::ssize(spec.layers); ++layer) {
    if (!spec.layers[layer].attention.cache_layer) continue;
    for (const char* module : {"self_attn.k_proj", "self_attn.v_proj", "self_attn.k_norm"}) {
      storage.unused.push_back(MatrixIn(layer, module, 0, 0).name);
    }
  }
  StackExperts(spec, "experts.gate_up_proj", "experts.down_proj", storage);
  return storage;
}

constexpr Family Gemma4(const char* model_type, std::array<const char*, 2> architectures,
                        ModelSpec (*read)(const JsonField&)) {
  return {.model_type = model_type,
          .architectures = architectures,
          .read = read,
          .store = Store,
          .reads_per_layer_config = true};
}

constexpr std::array kClasses = {"Gemma4ForConditionalGeneration", "Gemma4ForCausalLM"};
constexpr std::array kUnifiedClasses = {"Gemma4UnifiedForConditionalGeneration",
                                        "Gemma4UnifiedForCausalLM"};

}  // namespace

extern const Family kGemma4 = Gemma4("gemma4", kClasses, ReadMultimodal<false>);
extern const Family kGemma4Text = Gemma4("gemma4_text", kClasses, ReadText<false>);
extern const Family kGemma4Unified =
    Gemma4("gemma4_unified", kUnifiedClasses, ReadMultimodal<true>);
extern const Family kGemma4UnifiedText =
    Gemma4("gemma4_unified_text", kUnifiedClasses, ReadText<true>);

}  // namespace glyd
