#include "core/families/config.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tests/support/testing.h"

namespace glyd {
namespace {

using testing::Each;
using testing::FloatEq;
using testing::Pointwise;

absl::StatusOr<ModelSpec> ReadText(const std::string& text) {
  return ReadModelSpec(ScratchFolder().Write("config.json", text));
}

// A Llama, unless `members` repeats model_type.
absl::StatusOr<ModelSpec> ReadWith(const std::string& members) {
  return ReadText(R"({"model_type": "llama", )" + members + "}");
}

std::vector<int> Windows(const ModelSpec& spec) {
  std::vector<int> windows;
  for (const LayerSpec& layer : spec.layers) windows.push_back(layer.attention.window);
  return windows;
}

// Defaults, nulls, ignored keys, windows and each spelling of each RoPE.
TEST(Config, MeansWhatItMeansToTransformers) {
  const auto cases = nlohmann::json::parse(ReadWholeFile("tests/data/models/configs.json"));
  ASSERT_GT(cases.size(), 30);
  for (const nlohmann::json& recorded : cases) {
    const std::string text = recorded.at("config").dump();
    SCOPED_TRACE(text);
    ASSERT_OK_AND_ASSIGN(const ModelSpec spec, ReadText(text));
    const AttentionSpec& attention = spec.layers[0].attention;
    const MlpSpec& mlp = spec.layers[0].mlp;
    std::vector<bool> rope;
    for (const LayerSpec& layer : spec.layers) rope.push_back(layer.attention.rope != Rope{});
    const nlohmann::json exact = {{"layers", spec.layers.size()},
                                  {"hidden", spec.hidden},
                                  {"vocabulary", spec.vocabulary},
                                  {"intermediate", mlp.up.weight.rows},
                                  {"heads", attention.heads},
                                  {"kv_heads", attention.kv_heads},
                                  {"head_size", attention.head_size},
                                  {"tied_embeddings", spec.tied_embeddings},
                                  {"qk_norm", attention.query_norm.present()},
                                  {"qkv_bias", attention.query.bias.present()},
                                  {"output_bias", attention.output.bias.present()},
                                  {"mlp_bias", mlp.up.bias.present()},
                                  {"windows", Windows(spec)},
                                  {"rope", rope}};
    EXPECT_EQ(exact.dump(), recorded.at("exact").dump());
    const std::vector<float> numbers = {spec.norm_epsilon,         attention.rope.scale,
                                        spec.embedding_multiplier, attention.multiplier,
                                        spec.residual_multiplier,  spec.logits_multiplier};
    EXPECT_THAT(numbers, Pointwise(FloatEq(), recorded.at("numbers").get<std::vector<float>>()));
    EXPECT_THAT(attention.rope.frequencies,
                Pointwise(FloatEq(), recorded.at("frequencies").get<std::vector<float>>()));
    if (text.find("rope") == text.npos) {
      EXPECT_EQ(spec.max_context, recorded.at("stated_context").get<int>());
    }
  }
}

TEST(Config, AMinistralIsAMistralWithLayerTypes) {
  for (const std::string architecture : {"MinistralForCausalLM", "MistralForCausalLM"}) {
    ASSERT_OK_AND_ASSIGN(const ModelSpec spec, ReadWith(R"("model_type": "ministral",
        "num_hidden_layers": 2, "layer_types": ["full_attention", "sliding_attention"],
        "attention_bias": true, "architectures": [")" + architecture +
                                                        "\"]"));
    EXPECT_THAT(Windows(spec), testing::ElementsAre(0, 4096));
    EXPECT_EQ(spec.layers[0].attention.kv_heads, 8);
    EXPECT_EQ(spec.layers[0].mlp.up.weight.rows, 14336);
    EXPECT_EQ(spec.max_context, 131072);
    EXPECT_FALSE(spec.layers[0].attention.query.bias.present());
  }
}

TEST(Config, WithoutAWindowItsSwitchIsNotRead) {
  EXPECT_OK(ReadWith(R"("model_type": "qwen2", "sliding_window": null, "use_sliding_window": 0)"));
}

TEST(Config, ANumberThatIsNotFiniteMattersOnlyWhereItIsUsed) {
  for (const std::string word : {"NaN", "Infinity", "-Infinity"}) {
    EXPECT_EQ(ReadWith(R"("limit": [0.0, )" + word + R"(], "vocab_size": 7)").value().vocabulary,
              7);
    for (const char* key : {"rope_theta", "rms_norm_eps", "vocab_size"}) {
      EXPECT_THAT(ReadWith(absl::StrCat("\"", key, "\": ", word)),
                  Fails(errors::kDamaged, absl::StrCat(key, " must be")));
    }
  }
}

TEST(Config, ScaledRopeLengthensTheContext) {
  const std::pair<std::string, int> cases[] = {
      {R"("type": "linear", "factor": 4)", 16000},
      {R"("type": "linear", "factor": 0.5)", 4000},
      {R"("type": "linear", "factor": 1e9)", kMaxContext},
      {R"("type": "yarn", "factor": 4)", 16000},
      {R"("type": "yarn", "factor": 4, "original_max_position_embeddings": 3000)", 12000},
      {R"("type": "yarn", "factor": 4, "original_max_position_embeddings": 1000)", 4000},
      {R"("type": "llama3", "factor": 32, "low_freq_factor": 1, "high_freq_factor": 4,
          "original_max_position_embeddings": 250)",
       4000},
  };
  for (const auto& [scaling, context] : cases) {
    ASSERT_OK_AND_ASSIGN(
        const ModelSpec spec,
        ReadWith(R"("max_position_embeddings": 4000, "rope_scaling": {)" + scaling + "}"));
    EXPECT_EQ(spec.max_context, context) << scaling;
  }
}

TEST(Config, Ministral3EndsWhereItsQueriesWouldStartToGrow) {
  for (const auto& [beta, context] : {std::pair{"0.1", 16384}, {"0", 262144}}) {
    const auto spec = ReadWith(absl::StrCat(R"("model_type": "ministral3", "rope_parameters": {
        "type": "yarn", "factor": 16, "original_max_position_embeddings": 16384,
        "llama_4_scaling_beta": )",
                                            beta, "}"));
    EXPECT_EQ(spec.value().max_context, context);
  }
}

TEST(Config, RefusesByName) {
  const struct {
    const char* members;
    errors::Code code;
    const char* words;
  } cases[] = {
      {R"("model_type": "gemma2")", errors::kUnsupported, "model_type is gemma2"},
      {R"("model_type": "a\n\u00e9")", errors::kUnsupported, R"(model_type is a\n\xc3\xa9;)"},
      {R"("model_type": null)", errors::kDamaged, "model_type is missing"},
      {R"("architectures": ["LlamaForSequenceClassification"])", errors::kUnsupported,
       "Classification"},
      {R"("hidden_act": "gelu")", errors::kUnsupported, "hidden_act is gelu"},
      {R"("is_causal": false)", errors::kUnsupported, "is_causal"},
      {R"("per_layer_config": {"1": {"head_dim": 8}})", errors::kUnsupported, "per_layer_config"},
      {R"("transformers_weights": "other.safetensors")", errors::kUnsupported,
       "transformers_weights"},
      {R"("model_type": "mixtral", "num_local_experts": 8)", errors::kUnsupported,
       "model_type is mixtral"},
      {R"("quantization_config": {"quant_method": "fp8"})", errors::kUnsupported, "FP8; get the"},
      {R"("quantization_config": {"quant_method": "awq"})", errors::kUnsupported, "AWQ; get the"},
      {R"("quantization_config": {"quant_method": "gptq"})", errors::kUnsupported, "GPTQ; get the"},
      {R"("quantization": {"bits": 4})", errors::kUnsupported, "quantized; get the"},
      {R"("rope_scaling": {"type": "dynamic", "factor": 2})", errors::kUnsupported,
       "type is dynamic"},
      {R"("rope_parameters": {"rope_type": "longrope"})", errors::kUnsupported, "is longrope"},
      {R"("partial_rotary_factor": 0.5)", errors::kUnsupported, "partial_rotary_factor"},
      {R"("rope_parameters": {"partial_rotary_factor": 0.5})", errors::kUnsupported,
       "partial_rotary"},
      {R"("rope_parameters": {"full_attention": {}})", errors::kUnsupported, "share one RoPE"},
      {R"("rope_scaling": {"type": "linear"})", errors::kDamaged, "rope_scaling.factor is missing"},
      {R"("rope_scaling": {"type": "llama3", "factor": 8})", errors::kDamaged, "low_freq_factor"},
      {R"("rope_scaling": {"type": "yarn", "beta_fast": -1})", errors::kDamaged, "not finite"},
      {R"("rope_scaling": "yarn")", errors::kDamaged, "rope_scaling must be an object"},
      {R"("rope_parameters": {"rope_theta": 1e6}, "rope_scaling": {"type": "yarn", "factor": 4})",
       errors::kDamaged, "move the scaling into rope_parameters"},
      {R"("rope_theta": 0)", errors::kDamaged, "rope_theta must be above 0"},
      {R"("rms_norm_eps": 1e99)", errors::kDamaged, "rms_norm_eps must be a number that float32"},
      {R"("model_type": "granite", "logits_scaling": 0)", errors::kDamaged, "logits_scaling"},
      {R"("model_type": "mistral", "sliding_window": 0)", errors::kDamaged, "sliding_window is 0"},
      {R"("layer_types": ["linear_attention"])", errors::kUnsupported, "[0] is linear_attention"},
      {R"("num_hidden_layers": 1, "layer_types": ["sliding_attention"])", errors::kDamaged,
       "no sliding window"},
      {R"("layer_types": ["full_attention"])", errors::kDamaged, "lists 1 layers of 32"},
      {R"("model_type": "smollm3", "no_rope_layers": [1])", errors::kDamaged,
       "lists 1 layers of 36"},
      {R"("model_type": "smollm3", "no_rope_layer_interval": 0)", errors::kDamaged, "at least 1"},
      {R"("model_type": "phi3", "rope_scaling": {"type": "linear", "factor": 2})",
       errors::kUnsupported, "type is linear"},
      {R"("model_type": "phi3", "rope_scaling": {"type": "longrope"})", errors::kDamaged,
       "short_factor is missing"},
      {R"("model_type": "phi3", "rope_scaling": {"type": "longrope", "short_factor": [1]})",
       errors::kDamaged, "lists 1 pairs of 48"},
      {R"("model_type": "phi3", "partial_rotary_factor": 1.5)", errors::kDamaged, "even number"},
      {R"("model_type": "phi3", "partial_rotary_factor": 0.1)", errors::kDamaged, "even number"},
      {R"("model_type": "ministral3")", errors::kDamaged, "rope_parameters is missing"},
      {R"("model_type": "qwen3_vl")", errors::kDamaged, "text_config is missing"},
      {R"("model_type": "mistral3", "text_config": {"model_type": "llama"})", errors::kUnsupported,
       "text_config.model_type is llama"},
      {R"("model_type": "mistral3", "text_config": {"n_routed_experts": 8})", errors::kUnsupported,
       "mixture-of-experts"},
      {R"("model_type": "qwen3_vl", "text_config": {"is_causal": false})", errors::kUnsupported,
       "text_config.is_causal"},
      {R"("hidden_size": "4096")", errors::kDamaged, "hidden_size must be a whole number"},
      {R"("hidden_size": 40.5)", errors::kDamaged, "hidden_size must be a whole number"},
      {R"("hidden_size": 8)", errors::kDamaged, "head_dim is 0"},
      {R"("tie_word_embeddings": "false")", errors::kDamaged, "must be true or false"},
      {R"("num_attention_heads": 0)", errors::kDamaged, "num_attention_heads is 0"},
      {R"("num_key_value_heads": 5)", errors::kDamaged, "does not divide"},
      {R"("head_dim": 63)", errors::kDamaged, "must be even"},
      {R"("head_dim": 514)", errors::kPastLimit, "is 514, over the limit of 512"},
      {R"("num_hidden_layers": 513)", errors::kPastLimit, "over the limit of 512"},
      {R"("vocab_size": 1048577)", errors::kPastLimit, "is 1048577, over the limit of 1048576"},
      {R"("intermediate_size": 1e30)", errors::kPastLimit, "over the limit of 131072"},
      {R"("num_attention_heads": 2048, "head_dim": 128)", errors::kPastLimit, "times head_dim"},
      {R"("hidden_size": )", errors::kDamaged, "line 1"},
  };
  for (const auto& bad : cases) {
    const absl::StatusOr<ModelSpec> spec = ReadWith(bad.members);
    EXPECT_THAT(spec, Fails(bad.code, bad.words)) << bad.members;
    EXPECT_THAT(spec, Fails(bad.code, "config.json: ")) << bad.members;
  }
  EXPECT_THAT(ReadText("[]"), Fails(errors::kDamaged, "config.json: not a JSON object"));
  EXPECT_THAT(ReadText(std::string(17 << 20, ' ')), Fails(errors::kPastLimit, "over the limit"));
}

TEST(Config, ReadsAFileAsAnEditorSavesIt) {
  const std::string clean = ReadWholeFile("tests/data/models/granite/config.json");
  std::string saved = "\xef\xbb\xbf" + absl::StrReplaceAll(clean, {{"\n", "\r\n"}});
  saved.erase(saved.rfind('}') + 1);
  ASSERT_OK_AND_ASSIGN(const ModelSpec spec, ReadText(saved));
  EXPECT_EQ(spec.vocabulary, 259);
  EXPECT_FLOAT_EQ(spec.logits_multiplier, 1 / 3.0f);
}

// The counts are those of the models that transformers builds.
TEST(Config, ReadsPublishedModels) {
  TEST_DATA_OR_SKIP(data);
  const struct {
    std::string name;
    int64_t parameters;
    int head_size;
    int window;
    int context;
  } models[] = {
      {"Llama-2-7B", 6738415616, 128, 0, 4096},
      {"Llama-3.1-8B", 8030261248, 128, 0, 131072},
      {"Mistral-7B-v0.1", 7241732096, 128, 4096, 32768},
      {"Mistral-Nemo-Instruct-2407", 12247782400, 128, 0, 131072},
      {"Phi-3.5-mini-instruct", 3821079552, 96, 262144, 4096},
      {"Qwen3-VL-4B-Instruct", 4022468096, 128, 0, 262144},
      {"Qwen2.5-7B-Instruct", 7615616512, 128, 0, 32768},
      {"Qwen3-0.6B", 596049920, 128, 0, 40960},
      {"Qwen3-4B", 4022468096, 128, 0, 40960},
      {"Qwen3-8B", 8190735360, 128, 0, 40960},
      {"Qwen3-32B", 32762123264, 128, 0, 40960},
      {"SmolLM2-135M-Instruct", 134515008, 64, 0, 8192},
      {"granite-3.3-8b-instruct", 8170864640, 128, 0, 131072},
  };
  const auto read = [&](const std::string& name) {
    return ReadModelSpec(data / "configs" / (name + ".json"));
  };
  for (const auto& model : models) {
    SCOPED_TRACE(model.name);
    ASSERT_OK_AND_ASSIGN(const ModelSpec spec, read(model.name));
    EXPECT_EQ(CountParameters(spec), model.parameters);
    EXPECT_EQ(spec.layers[0].attention.head_size, model.head_size);
    EXPECT_EQ(spec.max_context, model.context);
    EXPECT_THAT(Windows(spec), Each(model.window));
  }
  ASSERT_OK_AND_ASSIGN(const ModelSpec granite, read("granite-3.3-8b-instruct"));
  EXPECT_EQ(granite.vocabulary, 49159);
  EXPECT_THAT((std::vector{granite.embedding_multiplier, granite.layers.back().attention.multiplier,
                           granite.residual_multiplier, granite.logits_multiplier}),
              testing::ElementsAre(12.0f, 0.0078125f, 0.22f, 0.0625f));
  EXPECT_THAT(read("Qwen3-32B-FP8"), Fails(errors::kUnsupported, "FP8"));
}

}  // namespace
}  // namespace glyd
