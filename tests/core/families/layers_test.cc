// The families whose layers differ from each other.
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "core/families/config.h"
#include "tests/support/testing.h"

namespace glyd {
namespace {

absl::StatusOr<ModelSpec> ReadLayers(const std::string& text) {
  return ReadModelSpec(ScratchFolder().Write("config.json", text));
}

// The first letters of layer_types.
std::string LayerTypes(const ModelSpec& spec) {
  std::string types;
  for (const LayerSpec& layer : spec.layers) {
    types += layer.recurrence ? 'l' : layer.attention.window > 0 ? 's' : 'f';
  }
  return types;
}

TEST(Layers, AreThoseThatTransformersBuilds) {
  const auto cases = nlohmann::json::parse(ReadWholeFile("tests/data/models/layers.json"));
  ASSERT_GE(cases.size(), 20);
  for (const nlohmann::json& recorded : cases) {
    SCOPED_TRACE(recorded.at("config").dump());
    ASSERT_OK_AND_ASSIGN(const ModelSpec spec, ReadLayers(recorded.at("config").dump()));
    EXPECT_EQ(CountParameters(spec), recorded.at("parameters").get<int64_t>());
    const std::string types = LayerTypes(spec);
    ASSERT_EQ(types, recorded.at("layer_types").get<std::string>());
    for (size_t layer = 0; layer < types.size(); ++layer) {
      if (spec.layers[layer].recurrence) continue;
      const AttentionSpec& own = spec.layers[layer].attention;
      const nlohmann::json& expected = recorded.at("attention").at(types.substr(layer, 1));
      EXPECT_EQ((std::vector{own.kv_heads, own.head_size, own.window}),
                expected.at("sizes").get<std::vector<int>>());
      std::vector<float> numbers = own.rope.frequencies;
      numbers.insert(numbers.begin(), {own.multiplier, own.rope.scale});
      EXPECT_THAT(numbers, testing::Pointwise(testing::FloatEq(),
                                              expected.at("numbers").get<std::vector<float>>()));
    }
  }
}

TEST(Layers, Olmo3HasOneThetaAndScalesOnlyItsFullLayers) {
  const auto read = [](const std::string& members) {
    return ReadLayers(R"({"model_type": "olmo3", )" + members + "}").value();
  };
  const ModelSpec expected = read(R"("rope_parameters": {"sliding_attention": {"rope_theta": 90},
      "full_attention": {"rope_type": "yarn", "factor": 8, "rope_theta": 90}})");
  ASSERT_NE(expected.layers[0].attention.rope, expected.layers[3].attention.rope);
  for (const char* members :
       {R"("rope_parameters": {"rope_type": "yarn", "factor": 8, "rope_theta": 90})",
        R"("rope_scaling": {"rope_type": "yarn", "factor": 8}, "rope_theta": 90)"}) {
    const ModelSpec spec = read(members);
    for (const int layer : {0, 3}) {
      EXPECT_EQ(spec.layers[layer].attention.rope, expected.layers[layer].attention.rope)
          << members;
    }
  }
}

TEST(Layers, AreRefusedByName) {
  const struct {
    const char* family;
    const char* members;
    errors::Code code;
    const char* words;
  } cases[] = {
      {"qwen3_5_text", R"("attention_bias": true)", errors::kUnsupported, "attention_bias"},
      {"qwen3_5_text", R"("layer_types": ["sliding_attention"])", errors::kUnsupported, "sliding"},
      {"qwen3_5_text", R"("linear_num_key_heads": 5)", errors::kDamaged, "does not divide"},
      {"qwen3_5_text", R"("linear_key_head_dim": 513)", errors::kPastLimit, "limit of 512"},
      {"qwen3_5_text", R"("linear_num_value_heads": 4096)", errors::kPastLimit, "times linear"},
      {"qwen3_5_text", R"("linear_conv_kernel_dim": 0)", errors::kDamaged, "at least 1"},
      {"qwen3_5_text", R"("full_attention_interval": 0)", errors::kDamaged, "at least 1"},
      {"qwen3_5", R"("text_config": {"num_experts": 8})", errors::kUnsupported, "mixture"},
      {"gemma3_text", R"("hidden_activation": "silu")", errors::kUnsupported, "is silu"},
      {"gemma3_text", R"("sliding_window": null)", errors::kDamaged, "some layers slide"},
      {"gemma3_text", R"("is_causal": false)", errors::kUnsupported, "is_causal"},
      {"gemma3_text", R"("rope_parameters": {"rope_type": "yarn"})", errors::kUnsupported,
       "one entry"},
      {"olmo3", R"("partial_rotary_factor": 0.5)", errors::kUnsupported, "whole head"},
      {"gemma4_text", R"("use_bidirectional_attention": "all")", errors::kUnsupported, "is all"},
      {"gemma4_text", R"("enable_moe_block": true)", errors::kDamaged, "is missing"},
      {"qwen3_moe", R"("num_experts": 4)", errors::kDamaged, "there are only 4 experts"},
      {"qwen3_moe", R"("num_experts": 1025)", errors::kPastLimit, "limit of 1024"},
      {"qwen3_moe", R"("num_experts_per_tok": 33)", errors::kPastLimit, "limit of 32"},
      {"qwen3_moe", R"("num_hidden_layers": 257)", errors::kPastLimit, "limit of 32768"},
      {"qwen3_moe", R"("decoder_sparse_step": 0)", errors::kDamaged, "at least 1"},
      {"gemma4_text", R"("num_kv_shared_layers": 25)", errors::kDamaged, "keys layer 5 could"},
      {"gemma4_text", R"("global_head_dim": 514)", errors::kPastLimit, "limit of 512"},
      {"gemma4_text", R"("global_head_dim": 33)", errors::kDamaged, "must be even"},
      {"gemma4_text", R"("vocab_size": 100)", errors::kUnsupported, "the same as vocab_size"},
      {"gemma4_text", R"("hidden_size_per_layer_input": 8192)", errors::kPastLimit, "times num"},
      {"gemma4_text", R"("per_layer_config": {"30": {}})", errors::kDamaged, "not one of the"},
      {"gemma4_text", R"("per_layer_config": {"03": {"skip": ["mlp"]}})", errors::kUnsupported,
       "skip is not supported"},
      {"gemma4_text", R"("per_layer_config": {"29": {"head_dim": 8}}, "num_kv_shared_layers": 1)",
       errors::kDamaged, "keys layer 29 could"},
  };
  for (const auto& bad : cases) {
    EXPECT_THAT(
        ReadLayers(absl::StrCat(R"({"model_type": ")", bad.family, "\", ", bad.members, "}")),
        Fails(bad.code, bad.words))
        << bad.members;
  }
}

// The counts are those of the text models that transformers builds, with Gemma 4's layer scalars.
TEST(Layers, OfPublishedModels) {
  TEST_DATA_OR_SKIP(data);
  const struct {
    const char* file;
    int64_t parameters;
    int context;
  } models[] = {
      {"shapes/Qwen3.5-9B.json", 8953803264, 262144},
      {"shapes/gemma-4-12B.json", 11907350320, 262144},
      {"shapes/gemma-4-E4B.json", 7463013418, 131072},
      {"configs/Qwen3.5-0.8B.json", 752393024, 262144},
      {"configs/Qwen3.5-27B.json", 26895998464, 262144},
      {"configs/gemma-3-4b-it.json", 3880263168, 131072},
      {"configs/gemma-4-E2B-it.json", 4628569379, 131072},
      {"configs/Qwen3-30B-A3B.json", 30532122624, 40960},
      {"configs/Qwen3.5-35B-A3B.json", 34660610688, 262144},
      {"configs/gemma-4-26B-A4B.json", 25233141790, 262144},
  };
  for (const auto& model : models) {
    SCOPED_TRACE(model.file);
    ASSERT_OK_AND_ASSIGN(const ModelSpec spec, ReadModelSpec(data / model.file));
    EXPECT_EQ(CountParameters(spec), model.parameters);
    EXPECT_EQ(spec.max_context, model.context);
  }
  EXPECT_THAT(ReadModelSpec(data / "configs/Qwen3.6-27B-NVFP4.json"),
              Fails(errors::kUnsupported, "quantized"));
}

}  // namespace
}  // namespace glyd
