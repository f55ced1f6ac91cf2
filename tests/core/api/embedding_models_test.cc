// Embedding models beside sentence-transformers, and what is made of their files.
#include <cmath>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/files/json_field.h"
#include "core/packing/destination.h"
#include "tests/core/api/embedding_harness.h"

namespace glyd {
namespace {

namespace fs = std::filesystem;

constexpr char kQwen3Embedding[] = "tests/data/embeddings/qwen3";
constexpr char kGemmaEmbedding[] = "tests/data/embeddings/gemma";

// As tests/reference/record_embeddings.py records it.
struct EmbeddingCase {
  explicit EmbeddingCase(const JsonField& json)
      : model(fs::path("tests/data") / json["model"].String()),
        bf16_error(json["bf16_error"].Number(0)) {
    json["files"].ForEachMember(
        [&](const std::string& name, const JsonField& text) { files[name] = text.String(); });
    json["options"].ForEachMember([&](const std::string& key, const JsonField& value) {
      options.emplace_back(key, value.is_string() ? Value(value.String()) : value.Integer(0, 0));
    });
    json["texts"].ForEachItem([&](const JsonField& text) { texts.push_back(text.String()); });
    json["token_counts"].ForEachItem(
        [&](const JsonField& count) { token_counts.push_back(count.Index()); });
    json["vectors"].ForEachItem([&](const JsonField& value) { exact.push_back(value.Number(0)); });
  }

  double RelativeError(const std::vector<float>& values) const {
    if (values.size() != exact.size()) return INFINITY;
    double error = 0, size = 0;
    for (size_t i = 0; i < exact.size(); ++i) {
      error += (values[i] - exact[i]) * (values[i] - exact[i]);
      size += exact[i] * exact[i];
    }
    return std::sqrt(error / size);
  }

  fs::path model;
  std::map<std::string, std::string> files;
  Settings options;
  Texts texts;
  std::vector<size_t> token_counts;
  std::vector<double> exact;
  double bf16_error;
};

JsonField EmbeddingCases() {
  return JsonField::Read("tests/data/embeddings/references.json").value()["cases"];
}

class EmbeddingModelTest : public ApiTest {
 protected:
  fs::path Copy(const fs::path& model) {
    const fs::path copy = std::to_string(++copies_);
    for (const std::string& name : FilesOf(model)) {
      scratch_.Write(copy / name, ReadWholeFile(model / name));
    }
    return scratch_.path() / copy;
  }

  static packed::FileNames FilesOf(const fs::path& model) {
    return packed::ListFiles(model, {}).value();
  }

  fs::path Edited(const std::string& name, const std::string& old, const std::string& text) {
    const fs::path copy = Copy(kGemmaEmbedding);
    const std::string before = ReadWholeFile(copy / name);
    EXPECT_THAT(before, testing::HasSubstr(old));
    scratch_.Write(copy / name, old.empty() ? text : absl::StrReplaceAll(before, {{old, text}}));
    return copy;
  }

  fs::path Convert(auto function, const fs::path& model) {
    const fs::path result = scratch_.path() / std::to_string(++copies_);
    Owned<glyd_facts> facts;
    Must(function(model.string().c_str(), result.string().c_str(), nullptr, facts.out()));
    return result;
  }

  // The model loads, and only the call fails.
  testing::AssertionResult IsRefused(const fs::path& model, int32_t code,
                                     const std::string& words) {
    return FailsWith(TryEmbed(Load({}, model), {"a"}, nullptr), code, words);
  }

  const ScratchFolder scratch_;
  int copies_ = 0;
};
GLYD_ON_DEVICES(EmbeddingModelTest, kTestCpu);

class EmbeddingReferenceTest : public EmbeddingModelTest {};
GLYD_ON_EVERY_DEVICE(EmbeddingReferenceTest);

TEST_P(EmbeddingReferenceTest, VectorsAreAsAccurateAsThoseOfSentenceTransformersInBf16) {
  const JsonField cases = EmbeddingCases();
  ASSERT_GE(cases.size(), 13);
  cases.ForEachMember([&](const std::string& name, const JsonField& json) {
    const EmbeddingCase reference(json);
    const fs::path folder = reference.files.empty() ? reference.model : Copy(reference.model);
    for (const auto& [file, text] : reference.files) scratch_.Write(folder / file, text);
    const Embedded result = Embed(Load({}, folder), reference.texts, reference.options);
    EXPECT_EQ(result.token_counts, reference.token_counts) << name;
    EXPECT_LE(reference.RelativeError(result.values), reference.bf16_error) << name;
  });
  EXPECT_OK(cases.status());
}

TEST_P(EmbeddingModelTest, OptionsOverrideTheFiles) {
  const auto model = Load({}, Edited("config_sentence_transformers.json", "null", "\"query\""));
  const Embedded usual = Embed(model, {"abc"});
  EXPECT_EQ(Embed(model, {"Find: abc"}, {{"prompt_name", ""}}), usual);
  EXPECT_NE(Embed(model, {"abc"}, {{"pooling", "last"}}), usual);
  EXPECT_EQ(Embed(model, {"abc"}, {{"add_special", 0}}).token_counts[0] + 2, usual.token_counts[0]);

  const std::vector<float> unscaled = Embed(model, {"abc"}, {{"normalize", 0}}).values;
  const float length = unscaled[0] / usual.values[0];
  EXPECT_GT(length, 2);
  for (size_t i = 0; i < unscaled.size(); ++i)
    EXPECT_NEAR(unscaled[i] / length, usual.values[i], 1e-6);
}

TEST_P(EmbeddingReferenceTest, AVectorDependsOnItsWholeTextAlone) {
  const std::string start(40, 'x');
  const Texts texts = {start + "a", start + "b", "", start};
  for (const char* folder : {kQwen3Embedding, kGemmaEmbedding}) {
    const auto plain = Load({{"layout", "bf16"}}, folder);
    std::vector<float> alone;
    for (const std::string& text : texts) {
      const std::vector<float> vector = Embed(plain, {text}).values;
      alone.insert(alone.end(), vector.begin(), vector.end());
    }
    for (const char* layout : {"12bit", "smallest"}) {
      const auto model = Load({{"layout", layout}, {"chunk", 16}}, folder);
      EXPECT_EQ(Embed(model, texts, {{"cache_scope", "shared"}}).values, alone) << folder;
    }
    const auto first = [&](int i) { return Embed(plain, {texts[i]}, {{"pooling", "first"}}); };
    EXPECT_EQ(first(0) == first(1), folder == std::string(kQwen3Embedding));
  }
}

TEST_P(EmbeddingModelTest, ItOnlyGivesEmbeddings) {
  for (const auto& [folder, pooling] :
       {std::pair{kQwen3Embedding, "last"}, std::pair{kGemmaEmbedding, "mean"}}) {
    const auto model = Load({}, folder);
    const Facts facts = FactsOf(model);
    EXPECT_EQ(facts.Int("generates"), 0);
    EXPECT_EQ(facts.Text("pooling"), pooling);
    EXPECT_EQ(facts.Int("dimensions"), 32);

    const int32_t tokens[] = {1, 2};
    size_t count = 0;
    Owned<glyd_sequence> sequence;
    Owned<glyd_model> drafted;
    const auto with_draft = OptionsToLoad({{"draft", folder}});
    for (glyd_error* error : {glyd_sequence_new(model, sequence.out()),
                              glyd_logits(model, tokens, 2, 2, nullptr, nullptr, 0, &count),
                              glyd_score(model, tokens, 2, nullptr, nullptr, 0, &count),
                              glyd_model_load(kChatModel, with_draft, drafted.out())}) {
      EXPECT_TRUE(FailsWith(error, GLYD_ERROR_UNSUPPORTED, "only gives embeddings"));
    }
    EXPECT_TRUE(FailsWith(TryEmbed(model, {std::string(64, 'x')}, nullptr), GLYD_ERROR_CONTEXT,
                          "more than the 64"));
    EXPECT_TRUE(FailsWith(TryEmbed(model, {"a"}, Options({{"prompt_name", "passage"}})),
                          GLYD_ERROR_ARGUMENT, R"(only "document", "query")"));
  }
}

TEST_P(EmbeddingModelTest, FilesAsPeopleSaveThemGiveTheSameVectors) {
  const Embedded expected = Embed(Load({}, kGemmaEmbedding), {"abc"});
  const std::string modules = ReadWholeFile(fs::path(kGemmaEmbedding) / "modules.json");
  for (const fs::path& folder :
       {Edited("modules.json", "", "\xef\xbb\xbf" + absl::StrReplaceAll(modules, {{"\n", "\r\n"}})),
        Edited("modules.json", R"("2_Dense")", R"("./2_Dense/")"),
        Edited("modules.json", R"("path": "",)", R"("path": ".",)"),
        Edited("1_Pooling/config.json", "", "{}"),
        Edited("sentence_bert_config.json", "", R"({"max_seq_length": null, "model_args": {}})"),
        Edited("tokenizer_config.json", ": 64", ": 1000000000000000019884624838656")}) {
    EXPECT_EQ(Embed(Load({}, folder), {"abc"}), expected) << folder;
  }
}

TEST_P(EmbeddingModelTest, WhatIsWrongOrNotSupportedFailsOnlyTheCall) {
  constexpr int32_t kDamaged = GLYD_ERROR_DAMAGED, kUnsupported = GLYD_ERROR_UNSUPPORTED;
  constexpr char kList[] = "modules.json", kPooling[] = "1_Pooling/config.json",
                 kDense[] = "2_Dense/config.json", kFirst[] = "sentence_bert_config.json",
                 kWhole[] = "config_sentence_transformers.json";
  const struct {
    const char *file, *old, *text;
    int32_t code;
    const char* words;
  } faults[] = {
      {kList, "", "[", kDamaged, "modules.json: "},
      {kList, "", "{}", kDamaged, "must be a JSON list"},
      {kList, "", "[]", kUnsupported, "has no Pooling"},
      {kList, "\"2_Dense", "\"../1/2_Dense", kDamaged, "not inside the model's folder"},
      {kList, "\"2_Dense", "\"/2_Dense", kDamaged, "not inside the model's folder"},
      {kList, "\"2_Dense", "\".//2_Dense", kDamaged, "not inside the model's folder"},
      {kList, "\"2_Dense", "\"absent", GLYD_ERROR_NOT_FOUND, "config.json"},
      {kList, "\"\",", "\"0_Transformer\",", kUnsupported, "0_Transformer"},
      {kList, "dense.Dense", "LayerNorm", kUnsupported, "LayerNorm"},
      {kList, "sentence_transformers.base.modules.dense", "own", kUnsupported, "own.Dense"},
      {kPooling, "\"mean\"", "\"max\"", kUnsupported, "the pooling \"max\""},
      {kPooling, "\"mean\"", R"(["mean", "cls"])", kUnsupported, "mean + cls"},
      {kPooling, "", R"({"pooling_mode_weightedmean_tokens": true})", kUnsupported, "weightedmean"},
      {kPooling, "include_prompt", "new_setting", kUnsupported, "new_setting"},
      {kDense, ": 32", ": 33", kDamaged, "in_features must be 32"},
      {kDense, ": 40", ": 41", kDamaged, "has the shape [40, 32]"},
      {kDense, "false", "true", kDamaged, "has no linear.bias"},
      {kDense, "linear.Identity", "GELU", kUnsupported, "GELU"},
      {kDense, "\"bias\"", R"("use_residual": true, "bias")", kUnsupported, "use_residual"},
      {kDense, "sentence_embedding", "token_embeddings", kUnsupported, "token_embeddings"},
      {"3_Dense/model.safetensors", "", "short", kDamaged, "truncated"},
      {"4_Normalize/config.json", "sentence_", "token_", kUnsupported, "token_embedding"},
      {kFirst, "", R"({"do_lower_case": true})", kUnsupported, "do_lower_case"},
      {kFirst, "", R"({"query_length": 8})", kUnsupported, "query_length"},
      {kFirst, "", R"({"max_seq_length": 0})", kDamaged, "max_seq_length"},
      {kFirst, "\"text\"", "\"message\"", kUnsupported, "chat template"},
      {kWhole, "null", "\"absent\"", kDamaged, "default_prompt_name"},
      {kWhole, "\"Find: \"", "1", kDamaged, "prompts.query"},
      {kWhole, "SentenceTransformer", "SparseEncoder", kUnsupported, "SparseEncoder"}};
  for (size_t i = 0; i < std::size(faults); i += Sized(1, 4)) {
    const auto& [file, old, text, code, words] = faults[i];
    EXPECT_TRUE(IsRefused(Edited(file, old, text), code, words)) << file << ": " << text;
  }

  const fs::path pickled = Copy(kGemmaEmbedding);
  fs::rename(pickled / "2_Dense/model.safetensors", pickled / "2_Dense/pytorch_model.bin");
  EXPECT_TRUE(IsRefused(pickled, kUnsupported, "pytorch_model.bin"));
  EXPECT_EQ(FactsOf(Load({}, pickled)).Int("dimensions"), 0);

  std::string weights = ReadWholeFile(fs::path(kGemmaEmbedding) / "3_Dense/model.safetensors");
  weights.replace(weights.size() - 4, 4, "\xff\xff\xff\xff");
  EXPECT_TRUE(IsRefused(Edited("3_Dense/model.safetensors", "", weights), kDamaged,
                        "texts[0]: its vector is not finite"));
}

TEST_P(EmbeddingModelTest, ItsModulesAreListedPackedAndUnpacked) {
  Owned<glyd_facts> facts;
  Must(glyd_model_files(kGemmaEmbedding, facts.out()));
  const std::vector<std::string> listed = absl::StrSplit(FactsOf(facts).Text("files"), '\n');
  EXPECT_THAT(listed, testing::IsSupersetOf(FilesOf(kGemmaEmbedding)));

  const fs::path packed = Convert(glyd_model_pack, kGemmaEmbedding);
  EXPECT_FALSE(fs::exists(packed / "2_Dense/model.safetensors"));
  EXPECT_EQ(Embed(Load({}, packed), {"abc"}), Embed(Load({}, kGemmaEmbedding), {"abc"}));
  const fs::path unpacked = Convert(glyd_model_unpack, packed);
  ASSERT_EQ(FilesOf(unpacked), FilesOf(kGemmaEmbedding));
  for (const std::string& name : FilesOf(unpacked)) {
    EXPECT_EQ(ReadWholeFile(unpacked / name), ReadWholeFile(fs::path(kGemmaEmbedding) / name));
  }

  fs::remove(packed / "4_Normalize/config.json");
  EXPECT_TRUE(IsRefused(packed, GLYD_ERROR_DAMAGED, "it is missing"));
  scratch_.Write(packed / "1_Pooling/config.json", R"({"pooling_mode": "cls"})");
  EXPECT_TRUE(IsRefused(packed, GLYD_ERROR_DAMAGED, "checksum"));
}

}  // namespace
}  // namespace glyd
