// Checkpoints that do not hold their tensors as a Llama's do: fused, or beside a vision model.
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "core/checkpoint/generation_config.h"
#include "graphs/weights.h"
#include "tests/core/packing/packed_model.h"
#include "tests/support/reference_logits.h"

namespace glyd {
namespace {

using packed::ContentsOf;
using packed::LoadValues;

// The very small model as Mistral 3's text model, with its tensors under these prefixes.
class MultimodalModel : public packed::PackedModel {
 public:
  MultimodalModel(const char* model, const char* head) {
    TestTensors renamed;
    for (const auto& [name, tensor] : source.tensors) {
      renamed[absl::StrReplaceAll(name, {{"model.", model}, {"lm_head.", head}})] = tensor;
    }
    source.tensors = renamed;
    Configure("");
    Save();
  }

  void Configure(const std::string& members) const {
    source.Write("config.json", R"({"model_type": "mistral3", )" + members + R"(
        "text_config": {"num_hidden_layers": 1, "hidden_size": 4, "intermediate_size": 6,
        "num_attention_heads": 2, "num_key_value_heads": 2, "vocab_size": 30, "eos_token_id": 7}})");
  }
};

TEST(Multimodal, LoadsItsTextModelUnderEverySpelling) {
  const packed::PackedModel plain;
  for (const auto& [model, head] : {std::pair{"language_model.model.", "language_model.lm_head."},
                                    {"language_model.", "lm_head."},
                                    {"model.language_model.", "lm_head."}}) {
    const MultimodalModel multimodal(model, head);
    EXPECT_EQ(LoadValues(multimodal.source.path()).value(),
              LoadValues(plain.source.path()).value());
    EXPECT_THAT(ReadGenerationDefaults(multimodal.source.path())->end_tokens,
                testing::ElementsAre(7));
  }
}

TEST(Multimodal, OtherTensorsAreNotReadAndSurvivePacking) {
  MultimodalModel model("language_model.model.", "language_model.lm_head.");
  const std::vector<Bf16> expected = LoadValues(model.source.path()).value();
  // Neither could be a weight: one needs rounding, and the other is quantized.
  model.source.tensors["model.vision_tower.norm.weight"] = {{1}, BytesOf<float>({0.1F}), "F32"};
  model.source.tensors["vision_tower.linear.qweight"] = {{4}, "abcd", "U8"};
  model.Save();
  EXPECT_EQ(LoadValues(model.source.path()).value(), expected);
  ASSERT_OK(model.Pack());
  EXPECT_EQ(LoadValues(model.folder).value(), expected);
  ASSERT_OK(model.Unpack());
  EXPECT_TRUE(ContentsOf(model.restored) == ContentsOf(model.source.path()));
}

TEST(Multimodal, ItsTextModelIsCheckedLikeAnyOther) {
  MultimodalModel model("model.language_model.", "lm_head.");
  TestTensors& tensors = model.source.tensors;
  tensors["language_model.model.norm.weight"] = tensors["model.language_model.norm.weight"];
  EXPECT_THAT(model.source.SaveAndOpen(), Fails(errors::kDamaged, "is also stored in"));
  tensors.erase("language_model.model.norm.weight");
  tensors["model.language_model.norm.bias"] = tensors["model.language_model.norm.weight"];
  EXPECT_THAT(model.source.SaveAndOpen(), Fails(errors::kUnsupported, "norm.bias has no place"));
  tensors.erase("model.language_model.norm.bias");
  tensors.erase("model.language_model.norm.weight");
  EXPECT_THAT(model.source.SaveAndOpen(),
              Fails(errors::kDamaged, "has no language_model.model.norm.weight"));
}

TEST(Multimodal, Mistral3TiesItsEmbeddingsOnlyIfItHasNoHeadAndMay) {
  MultimodalModel model("language_model.model.", "language_model.lm_head.");
  EXPECT_FALSE(model.source.Open().value()->spec().tied_embeddings);
  model.source.tensors.erase("language_model.lm_head.weight");
  EXPECT_TRUE(model.source.SaveAndOpen().value()->spec().tied_embeddings);
  model.Configure(R"("tie_word_embeddings": false,)");
  EXPECT_THAT(model.source.Open(), Fails(errors::kDamaged, "has no language_model.lm_head.weight"));
}

TEST(Fused, AnySliceIsPartOfTheWhole) {
  ASSERT_OK_AND_ASSIGN(const auto checkpoint,
                       Checkpoint::Open(ReferenceModelNamed("phi3_partial").folder));
  const TensorInfo query = checkpoint->spec().layers[1].attention.query.weight;
  const std::vector<Bf16> whole = ReadWhole(*checkpoint, query.name).value();
  for (const int size : {1, 63, 700, 1500}) {
    for (int first = 0; first + size <= query.size(); first += 97) {
      std::vector<Bf16> slice(size);
      ASSERT_OK(checkpoint->Read(query, first, absl::MakeSpan(slice)));
      ASSERT_TRUE(std::equal(slice.begin(), slice.end(), whole.begin() + first)) << first;
    }
  }
}

TEST(Float32, ATensorThatNeedsItKeepsEveryBitEvenWhenPacked) {
  const std::filesystem::path source = ReferenceModelNamed("qwen3_5").folder;
  const ScratchFolder scratch;
  ASSERT_OK(packed::Pack(source, scratch.path() / "packed", {}));
  for (const std::filesystem::path& folder : {source, scratch.path() / "packed"}) {
    ASSERT_OK_AND_ASSIGN(const auto checkpoint, Checkpoint::Open(folder));
    const RecurrenceSpec& layer = checkpoint->spec().layers[0].recurrence.value();
    for (const TensorInfo& tensor : {layer.log_rate, layer.norm}) {
      ASSERT_OK_AND_ASSIGN(
          const std::vector<float> values,
          ReadVector(*checkpoint, {.parts = {tensor}, .shape = {tensor.columns, 1}}));
      EXPECT_NE(ReadWholeFile(source / "model.safetensors").find(BytesOf(values)),
                std::string::npos);
      EXPECT_NE(values[0], ToFloat(ToBf16(values[0])));
    }
  }
}

TEST(Headless, AModelSavedWithoutItsHeadLoadsAndSaysSo) {
  TestFolder folder;
  folder.tensors.erase(kHeadName);
  EXPECT_THAT(folder.SaveAndOpen(), Fails(errors::kDamaged, "has no lm_head.weight"));
  TestTensors bare;
  for (const auto& [name, tensor] : folder.tensors) bare[name.substr(name.find('.') + 1)] = tensor;
  folder.tensors = bare;
  ASSERT_OK_AND_ASSIGN(const auto checkpoint, folder.SaveAndOpen());
  EXPECT_FALSE(checkpoint->spec().has_head);
  const TestFolder tied(/*tied=*/true);
  tied.Write("model.safetensors", Safetensors(bare));
  EXPECT_TRUE(tied.Open().value()->spec().has_head);
  tied.Write("modules.json", "[]");
  EXPECT_FALSE(tied.Open().value()->spec().has_head);
  folder.tensors["layers.0.mlp.up_proj.bias"] = bare["norm.weight"];
  EXPECT_THAT(folder.SaveAndOpen(), Fails(errors::kUnsupported, "up_proj.bias has no place"));
}

TEST(Experts, AreTheSameStackedOrOneByOne) {
  TestFolder folder;
  folder.Write("config.json", R"({"model_type": "granitemoe", "num_hidden_layers": 1,
      "hidden_size": 4, "intermediate_size": 3, "num_attention_heads": 2, "vocab_size": 3,
      "num_local_experts": 2})");
  const std::string in = "model.layers.0.block_sparse_moe.";
  std::erase_if(folder.tensors,
                [](const auto& each) { return absl::StrContains(each.first, "mlp."); });
  folder.tensors[in + "router.weight"] = {{2, 4}, std::string(16, '\0')};
  const TestTensors others = folder.tensors;
  TestTensor gate_up{{2, 6, 4}};
  TestTensor down{{2, 4, 3}};
  char fill = 'a';
  for (const char* expert : {"0.", "1."}) {
    for (const std::string part : {"gate", "up", "down"}) {
      const std::string bytes(24, fill++);
      folder.tensors[absl::StrCat(in, "experts.", expert, part, "_proj.weight")] = {
          part == "down" ? std::vector{4, 3} : std::vector{3, 4}, bytes};
      (part == "down" ? down : gate_up).bytes += bytes;
    }
  }
  ASSERT_OK(folder.SaveAndOpen());
  const std::vector<Bf16> one_by_one = LoadValues(folder.path()).value();

  folder.tensors[in + "input_linear.weight"] = gate_up;
  EXPECT_THAT(folder.SaveAndOpen(), Fails(errors::kDamaged, "is also stored by itself"));
  folder.tensors = others;
  folder.tensors[in + "input_linear.weight"] = gate_up;
  EXPECT_THAT(folder.SaveAndOpen(), Fails(errors::kDamaged, "has no " + in + "output_linear"));
  folder.tensors[in + "experts.down_proj"] = down;
  ASSERT_OK(folder.SaveAndOpen());
  EXPECT_EQ(LoadValues(folder.path()).value(), one_by_one);
}

TEST(Unused, Gemma4MayStoreKeysForTheLayersThatShareThem) {
  const std::filesystem::path config = ReferenceModelNamed("gemma4").folder / "config.json";
  const Storage storage = ReadModelConfig(config).value().storage;
  EXPECT_EQ(storage.TextName("model.language_model.layers.1.self_attn.k_proj.weight"),
            "model.layers.1.self_attn.k_proj.weight");
  for (const char* name : {"model.language_model.layers.2.self_attn.k_proj.weight",
                           "model.language_model.layers.3.self_attn.k_norm.weight",
                           "model.audio_tower.layers.0.norm.weight", "mtp.layers.0.norm.weight"}) {
    EXPECT_EQ(storage.TextName(name), std::nullopt) << name;
  }
}

TEST(Packing, KeepsFusedAndMultimodalCheckpointsThatTransformersSaved) {
  for (const char* name : {"phi3_partial", "mistral3", "mistral3_tied", "qwen3_vl", "qwen3_5",
                           "gemma3", "gemma4", "qwen3_moe", "qwen3_5_moe", "granitemoe"}) {
    SCOPED_TRACE(name);
    const std::filesystem::path source = ReferenceModelNamed(name).folder;
    const ScratchFolder scratch;
    ASSERT_OK(packed::Pack(source, scratch.path() / "packed", {}));
    EXPECT_TRUE(LoadValues(scratch.path() / "packed").value() == LoadValues(source).value());
    ASSERT_OK(packed::Unpack(scratch.path() / "packed", scratch.path() / "restored", {}));
    EXPECT_TRUE(ContentsOf(scratch.path() / "restored") == ContentsOf(source));
  }
}

}  // namespace
}  // namespace glyd
