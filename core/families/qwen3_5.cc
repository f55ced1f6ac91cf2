// Qwen3.5, 3.6 and 3.8: most layers are recurrent, and the others have gated attention. With
// experts, the MLP is a shared one that has a gate.
#include "absl/strings/str_cat.h"
#include "core/families/decoder.h"
#include "core/families/experts.h"
#include "core/families/family.h"

namespace glyd {
namespace {

RecurrenceShape ReadRecurrence(const JsonField& config) {
  const auto read = [&](const char* key, int if_absent, int limit) {
    return static_cast<int>(config[key].Integer(if_absent, 1, limit));
  };
  const RecurrenceShape shape{.key_heads = read("linear_num_key_heads", 16, kMaxWidth),
                              .value_heads = read("linear_num_value_heads", 32, kMaxWidth),
                              .key_size = read("linear_key_head_dim", 128, kMaxHeadSize),
                              .value_size = read("linear_value_head_dim", 128, kMaxHeadSize),
                              .taps = read("linear_conv_kernel_dim", 4, kMaxTaps)};
  if (shape.value_heads % shape.key_heads != 0) {
    config["linear_num_key_heads"].Fail(
        errors::kDamaged, absl::StrCat("is ", shape.key_heads, ", which does not divide the ",
                                       shape.value_heads, " value heads"));
  }
  CheckWidth(config["linear_num_key_heads"], "linear_key_head_dim", shape.keys());
  CheckWidth(config["linear_num_value_heads"], "linear_value_head_dim", shape.values());
  return shape;
}

// Its RoPE has three positions for each token, which in text are all the same.
ModelSpec ReadLayers(const JsonField& config, DecoderConfig defaults) {
  RequireActivation(config["hidden_act"], "silu", "swish");
  if (const JsonField bias = config["attention_bias"]; bias.Bool(false)) {
    bias.Fail(errors::kUnsupported, "is not supported in this family");
  }
  defaults.vocab_size = 248320;
  defaults.num_attention_heads = 16;
  defaults.head_dim = 256;
  ModelSpec spec = ReadPlainDecoder(config, defaults);
  spec.norm_offset = 1;
  SetRope(spec, ReadPartialRope(config, spec.layers[0].attention.head_size, 0.25, 10000, 32768));
  AddQueryKeyNorms(spec);
  const RecurrenceShape shape = ReadRecurrence(config);
  const std::vector<bool> recurs = ReadLayerTypes(config, spec.layers.size(), "linear_attention",
                                                  config["full_attention_interval"].Integer(4, 1));
  for (int layer = 0; layer < std::ssize(recurs); ++layer) {
    AttentionSpec& attention = spec.layers[layer].attention;
    attention.gate =
        MatrixIn(layer, "self_attn.q_proj.gate", attention.query.weight.rows, spec.hidden);
    if (recurs[layer]) MakeRecurrent(spec, layer, shape);
  }
  return spec;
}

ModelSpec ReadDense(const JsonField& config) {
  return ReadLayers(config, {.intermediate_size = 12288, .num_key_value_heads = 4});
}

ModelSpec ReadWithExperts(const JsonField& config) {
  ModelSpec spec =
      ReadLayers(config, {.hidden_size = 2048, .num_hidden_layers = 40, .num_key_value_heads = 2});
  const ExpertSizes sizes =
      ReadExpertSizes(NumberOfExperts(config), config["num_experts_per_tok"],
                      config["moe_intermediate_size"], {256, 8, 512}, spec.layers.size());
  const auto shared =
      static_cast<int>(config["shared_expert_intermediate_size"].Integer(512, 1, kMaxWidth));
  for (int layer = 0; layer < std::ssize(spec.layers); ++layer) {
    spec.layers[layer].mlp = MlpIn(layer, "mlp.shared_expert", shared, spec.hidden);
    AddExperts(spec, layer, sizes, "mlp.gate", "mlp.experts").dense_gate =
        MatrixIn(layer, "mlp.shared_expert_gate", 1, spec.hidden);
  }
  return spec;
}

template <ModelSpec kReadText(const JsonField&)>
ModelSpec ReadMultimodal(const JsonField& config) {
  ModelSpec spec = kReadText(config["text_config"].Required());
  spec.tied_embeddings = config["tie_word_embeddings"].Bool(spec.tied_embeddings);
  return spec;
}

FileTensor Rotated(const TensorInfo& tensor, int heads, const AttentionSpec& attention) {
  FileTensor stored{tensor};
  for (int head = 0; head < heads; ++head) AddRotatedHead(tensor, head, attention, stored.runs);
  return stored;
}

// Each head's queries are followed by its gates.
FileTensor QueriesAndGates(const AttentionSpec& attention) {
  FileTensor stored{attention.query.weight};
  stored.info.rows *= 2;
  for (int head = 0; head < attention.heads; ++head) {
    AddRotatedHead(attention.query.weight, head, attention, stored.runs);
    stored.runs.push_back({attention.gate, head * attention.head_size, attention.head_size});
  }
  return stored;
}

// Even a fine-tune with only a text config may keep the multimodal model's names.
Storage Store(const JsonField& config, const ModelSpec& spec) {
  const char* prefix = config["text_config"].has_value() ? "model.language_model." : "model.";
  Storage storage{.multimodal = TextPrefixes{prefix, "lm_head."}};
  for (const LayerSpec& layer : spec.layers) {
    if (layer.recurrence) continue;
    const AttentionSpec& attention = layer.attention;
    storage.fused.push_back(QueriesAndGates(attention));
    storage.fused.push_back(Rotated(attention.key.weight, attention.kv_heads, attention));
    storage.fused.push_back(Rotated(attention.query_norm, 1, attention));
    storage.fused.push_back(Rotated(attention.key_norm, 1, attention));
  }
  StackExperts(spec, "mlp.experts.gate_up_proj", "mlp.experts.down_proj", storage);
  return storage;
}

}  // namespace

extern const Family kQwen35 = {
    .model_type = "qwen3_5",
    .architectures = {"Qwen3_5ForConditionalGeneration", "Qwen3_5ForCausalLM"},
    .read = ReadMultimodal<ReadDense>,
    .store = Store};

extern const Family kQwen35Text = {
    .model_type = "qwen3_5_text",
    .architectures = {"Qwen3_5ForCausalLM", "Qwen3_5ForConditionalGeneration"},
    .read = ReadDense,
    .store = Store};

extern const Family kQwen35Moe = {
    .model_type = "qwen3_5_moe",
    .architectures = {"Qwen3_5MoeForConditionalGeneration", "Qwen3_5MoeForCausalLM"},
    .read = ReadMultimodal<ReadWithExperts>,
    .store = Store};

extern const Family kQwen35MoeText = {
    .model_type = "qwen3_5_moe_text",
    .architectures = {"Qwen3_5MoeForCausalLM", "Qwen3_5MoeForConditionalGeneration"},
    .read = ReadWithExperts,
    .store = Store};

}  // namespace glyd
