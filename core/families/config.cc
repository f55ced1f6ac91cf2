#include "core/families/config.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/families/families.h"
#include "core/families/rope.h"
#include "core/files/json_field.h"
#include "core/files/safetensors.h"

namespace glyd {
namespace {

void RefuseOtherKindsOfModel(const JsonField& config) {
  for (const char* key : {"quantization_config", "quantization"}) {
    if (config[key].empty()) continue;
    const std::string method =
        Printable(absl::AsciiStrToUpper(config[key]["quant_method"].String()));
    config[key].Fail(errors::kUnsupported,
                     absl::StrCat("says that the weights are quantized",
                                  method.empty() ? "" : " as ", method, "; ", kGetTheOriginal));
  }
  for (const char* key : {"num_experts", "num_local_experts", "n_routed_experts"}) {
    if (config[key].Integer(0, 0) == 0) continue;
    config[key].Fail(errors::kUnsupported,
                     absl::StrCat("makes this ", Printable(config["model_type"].String()),
                                  " a mixture-of-experts model; only dense models are supported"));
  }
}

void RefuseOtherForwardPasses(const JsonField& config, const Family& family) {
  constexpr size_t kMaxArchitectures = 64;
  const std::vector<JsonField> names = config["architectures"].Items(kMaxArchitectures);
  const auto is_ours = [&](const JsonField& name) {
    return absl::EqualsIgnoreCase(name.String(), family.architecture) ||
           (family.other_architecture != nullptr &&
            absl::EqualsIgnoreCase(name.String(), family.other_architecture));
  };
  if (!names.empty() && std::none_of(names.begin(), names.end(), is_ours)) {
    names[0].Fail(errors::kUnsupported, absl::StrCat("is ", Printable(names[0].String()), "; only ",
                                                     family.architecture, " is supported"));
  }
  const JsonField activation = config["hidden_act"];
  if (const std::string name = activation.String("silu"); name != "silu" && name != "swish") {
    activation.Fail(errors::kUnsupported, "is " + Printable(name) + "; only silu is supported");
  }
  if (!config["is_causal"].Bool(true)) {
    config["is_causal"].Fail(errors::kUnsupported, "is false; only causal attention is supported");
  }
  for (const char* key : {"per_layer_config", "transformers_weights"}) {
    if (!config[key].empty()) config[key].Fail(errors::kUnsupported, "is not supported");
  }
}

absl::StatusOr<const Family*> FindFamily(const JsonField& model_type) {
  const std::string name = model_type.Required().String();
  std::string known;
  for (const Family& family : Families()) {
    if (name == family.model_type) return &family;
    absl::StrAppend(&known, known.empty() ? "" : ", ", family.model_type);
  }
  model_type.Fail(errors::kUnsupported,
                  "is " + Printable(name) + "; the supported ones are " + known);
  return model_type.status();
}

void ReadSizes(const JsonField& config, const Family& family, ModelSpec& spec) {
  const auto size = [&](const char* key, int fallback, int limit) {
    return static_cast<int>(config[key].Integer(fallback, 1, limit));
  };
  spec.layers = size("num_hidden_layers", 32, kMaxLayers);
  spec.hidden = size("hidden_size", 4096, kMaxWidth);
  spec.intermediate = size("intermediate_size", family.intermediate_size, kMaxWidth);
  spec.vocabulary = size("vocab_size", family.vocab_size, kMaxVocabulary);
  spec.heads = size("num_attention_heads", 32, kMaxWidth);
  spec.head_size =
      size("head_dim", family.head_dim ? family.head_dim : spec.hidden / spec.heads, kMaxHeadSize);

  // Null, unlike an absent key, means one for each query head in every family.
  const JsonField kv_heads = config["num_key_value_heads"];
  const bool own_default = family.num_key_value_heads != 0 && !kv_heads.present();
  spec.kv_heads = static_cast<int>(
      kv_heads.Integer(own_default ? family.num_key_value_heads : spec.heads, 1, kMaxWidth));

  if (spec.heads % spec.kv_heads != 0) {
    kv_heads.Fail(errors::kDamaged,
                  absl::StrCat("is ", spec.kv_heads, ", which does not divide the ", spec.heads,
                               " attention heads"));
  }
  if (spec.head_size % 2 != 0) {
    config["head_dim"].Fail(errors::kDamaged,
                            absl::StrCat("is ", spec.head_size, ", and must be even"));
  }
  if (spec.heads * spec.head_size > kMaxWidth) {
    config["num_attention_heads"].Fail(
        errors::kPastLimit, absl::StrCat("times head_dim is ", spec.heads * spec.head_size,
                                         ", over the limit of ", kMaxWidth));
  }
}

void ReadSwitches(const JsonField& config, const Family& family, ModelSpec& spec) {
  const bool all_optional = family.biases == Biases::kAttentionAndMlp;
  spec.output_bias =
      (all_optional || family.biases == Biases::kAttention) && config["attention_bias"].Bool(false);
  spec.qkv_bias = spec.output_bias || family.biases == Biases::kQueryKeyValue;
  spec.mlp_bias = all_optional && config["mlp_bias"].Bool(false);
  spec.qk_norm = family.qk_norm;
  spec.tied_embeddings = config["tie_word_embeddings"].Bool(false);
}

void ReadMultipliers(const JsonField& config, const Family& family, ModelSpec& spec) {
  if (!family.multipliers) {
    spec.attention_multiplier = static_cast<float>(1 / std::sqrt(spec.head_size));
    return;
  }
  spec.embedding_multiplier = static_cast<float>(config["embedding_multiplier"].Positive(1));
  spec.attention_multiplier = static_cast<float>(config["attention_multiplier"].Positive(1));
  spec.residual_multiplier = static_cast<float>(config["residual_multiplier"].Positive(1));
  spec.logits_multiplier = static_cast<float>(1 / config["logits_scaling"].Positive(1));
}

// The window of the layers that slide; 0 if none may.
int ReadWindow(const JsonField& config, const Family& family) {
  const JsonField window = config["sliding_window"];
  if (family.windows == Windows::kNone || (window.present() && !window.has_value())) return 0;
  if (family.windows == Windows::kLateLayers && !config["use_sliding_window"].Bool(false)) return 0;
  return static_cast<int>(std::min<int64_t>(window.Integer(4096, 1), kMaxContext));
}

std::vector<int> ReadWindows(const JsonField& config, const Family& family, int layers) {
  const int window = ReadWindow(config, family);
  std::vector<int> windows;
  const JsonField types = config["layer_types"];
  if (!types.has_value()) {
    const bool late = window != 0 && family.windows == Windows::kLateLayers;
    const int64_t first = late ? config["max_window_layers"].Integer(28, 0) : 0;
    for (int layer = 0; layer < layers; ++layer) windows.push_back(layer < first ? 0 : window);
    return windows;
  }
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
  if (std::ssize(windows) != layers) {
    types.Fail(errors::kDamaged, absl::StrCat("lists ", windows.size(), " layers of ", layers));
  }
  return windows;
}

}  // namespace

absl::StatusOr<ModelConfig> ReadModelConfig(const std::filesystem::path& config_file) {
  GLYD_ASSIGN_OR_RETURN(const JsonField config, JsonField::Read(config_file));
  RefuseOtherKindsOfModel(config);
  GLYD_ASSIGN_OR_RETURN(const Family* family, FindFamily(config["model_type"]));
  RefuseOtherForwardPasses(config, *family);

  ModelSpec spec;
  ReadSizes(config, *family, spec);
  ReadSwitches(config, *family, spec);
  ReadMultipliers(config, *family, spec);
  ReadRope(config, *family, spec);
  spec.windows = ReadWindows(config, *family, spec.layers);
  spec.norm_epsilon = static_cast<float>(config["rms_norm_eps"].Positive(1e-6));
  GLYD_RETURN_IF_ERROR(config.status());
  return ModelConfig{family->model_type, std::move(spec)};
}

absl::StatusOr<ModelSpec> ReadModelSpec(const std::filesystem::path& config_file) {
  GLYD_ASSIGN_OR_RETURN(ModelConfig config, ReadModelConfig(config_file));
  return std::move(config.spec);
}

}  // namespace glyd
