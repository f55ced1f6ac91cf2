// What is said of a damaged or unsupported checkpoint, when it is opened.
#include "tests/core/checkpoint/test_folder.h"

namespace glyd {
namespace {

struct BadText {
  std::string text;
  errors::Code code;
  std::string words;
};

TEST(Refusal, NamesATensorThatDoesNotFitTheConfig) {
  const std::string eight(8, '\0');
  const struct {
    std::string name;
    TestTensor tensor;
    errors::Code code;
    std::string words;
  } cases[] = {
      {kHeadName,
       {{4, 3}, eight + eight + eight},
       errors::kDamaged,
       "has shape [4, 3], but config.json implies [3, 4]"},
      {"model.norm.weight", {{1, 4}, eight}, errors::kDamaged, "has shape [1, 4]"},
      {"model.norm.weight", {{4}, eight + eight}, errors::kDamaged, "has 16 bytes"},
      {"model.layers.0.self_attn.q_proj.bias", {{4}, eight}, errors::kUnsupported, "has no place"},
      {"model.layers.1.input_layernorm.weight", {{4}, eight}, errors::kUnsupported, "has no place"},
      {"lm_head.bias", {{4}, eight}, errors::kUnsupported, "has no place"},
      {"model.norm.weight",
       {{4}, "1234", "F8_E4M3"},
       errors::kUnsupported,
       "is stored as FP8, which is not supported; get the model's original"},
      {"model.norm.weight", {{4}, "1234", "I8"}, errors::kUnsupported, "is stored as I8"},
      {"model.layers.0.mlp.up_proj.qweight",
       {{2}, eight, "I32"},
       errors::kUnsupported,
       "is stored as AWQ or GPTQ"},
  };
  for (const auto& bad : cases) {
    TestFolder folder;
    folder.tensors[bad.name] = bad.tensor;
    EXPECT_THAT(folder.SaveAndOpen(),
                Fails(bad.code, "model.safetensors: " + bad.name + " " + bad.words));
  }
}

TEST(Refusal, NamesAMissingTensor) {
  for (const auto& [name, tensor] : TestFolder().tensors) {
    TestFolder folder;
    folder.tensors.erase(name);
    EXPECT_THAT(folder.SaveAndOpen(), Fails(errors::kDamaged, "model.safetensors: has no " + name));
  }
  TestFolder tied(/*tied=*/true);
  tied.tensors.erase(kEmbeddingName);
  tied.tensors.erase(kHeadName);
  EXPECT_THAT(tied.SaveAndOpen(), Fails(errors::kDamaged, std::string("has no ") + kEmbeddingName));
}

TEST(Refusal, SaysTruncatedAtEveryLength) {
  const TestFolder folder;
  ASSERT_OK_AND_ASSIGN(const auto opened_before, folder.SaveAndOpen());
  const std::filesystem::path file = folder.path() / "model.safetensors";
  for (auto size = std::filesystem::file_size(file); size-- > 0;) {
    std::filesystem::resize_file(file, size);
    ASSERT_THAT(folder.Open(), Fails(errors::kDamaged, "model.safetensors: truncated")) << size;
  }
  EXPECT_THAT(ReadWhole(*opened_before, kHeadName), Fails(errors::kDamaged, "model.safetensors"));
}

TEST(Refusal, SaysWhatIsWrongWithAWeightsFile) {
  const auto two_tensors = [](const std::string& shape, const std::string& offsets) {
    return Safetensors(R"({"a": {"dtype": "BF16", "shape": [2], "data_offsets": [0, 4]},
                           "b": {"dtype": "BF16", "shape": )" +
                           shape + R"(, "data_offsets": )" + offsets + "}}",
                       "12345678");
  };
  const BadText cases[] = {
      {"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", errors::kDamaged,
       "a Git LFS pointer"},
      {"GGUF and the rest", errors::kUnsupported, "a GGUF file"},
      {"PK\3\4 and the rest", errors::kUnsupported, "a PyTorch .bin file"},
      {"<!DOCTYPE html>" + std::string(2000, ' '), errors::kDamaged, "not a safetensors file"},
      {std::string(100, '\0'), errors::kDamaged, "not a safetensors file"},
      {Safetensors(std::string(17 << 20, ' '), ""), errors::kPastLimit,
       "a header of 17825792 bytes is over the limit"},
      {Safetensors("{", ""), errors::kDamaged, "not valid JSON"},
      {Safetensors(std::string(100000, '['), ""), errors::kDamaged, "JSON nested deeper"},
      {Safetensors(R"({"a": 1})", ""), errors::kDamaged, "a must be an object"},
      {Safetensors(R"({"a": {}})", ""), errors::kDamaged, "a.dtype is missing"},
      {two_tensors("[2]", "[2, 6]"), errors::kDamaged, "b overlaps"},
      {two_tensors("[1]", "[6, 8]"), errors::kDamaged, "b follows bytes that no tensor owns"},
      {two_tensors("[1]", "[4, 6]"), errors::kDamaged, "2 bytes follow the last tensor"},
      {two_tensors("[2]", "[8, 4]"), errors::kDamaged,
       "b.data_offsets[1] is 4, and must be at least 8"},
      {two_tensors("[2]", "[4]"), errors::kDamaged, "b.data_offsets must be a start and an end"},
      {two_tensors("[2]", "[4, 18446744073709551615]"), errors::kPastLimit, "b.data_offsets[1]"},
      {two_tensors("[-1, -2]", "[4, 8]"), errors::kDamaged, "b.shape[0] is -1"},
      {two_tensors("[4294967296, 4294967296]", "[4, 4]"), errors::kDamaged, "b has 0 bytes"},
      {two_tensors("[2,1,1,1,1,1,1,1,1]", "[4, 8]"), errors::kPastLimit, "b.shape has 9 items"},
  };
  const TestFolder folder;
  for (const BadText& bad : cases) {
    folder.Write("model.safetensors", bad.text);
    EXPECT_THAT(folder.Open(), Fails(bad.code, "model.safetensors: " + bad.words));
  }
}

TEST(Refusal, SaysWhatIsWrongWithAnIndex) {
  const TestFolder folder;
  const ScratchFolder outside;
  const std::string sound = Safetensors(folder.tensors);
  const std::string elsewhere = outside.Write("w", sound);
  const std::string up_and_over = "../" + outside.path().filename().string() + "/w";
  folder.Write("inner/w", sound);
  folder.Write("w", sound);
  const auto open = [&](const std::string& weight_map) {
    folder.Write("model.safetensors.index.json", R"({"weight_map": )" + weight_map + "}");
    return folder.Open();
  };
  EXPECT_OK(open(R"({"a": "inner/w", "b": "./inner//w"})"));

  std::string many = "{";
  for (int i = 0; i < 513; ++i) absl::StrAppend(&many, i ? "," : "", "\"", i, "\":\"", i, "\"");
  const std::string not_inside = "which is not a file inside the folder";
  const BadText cases[] = {
      {R"({"a": ")" + elsewhere + "\"}", errors::kDamaged, not_inside},
      {R"({"a": ")" + up_and_over + "\"}", errors::kDamaged, not_inside},
      {R"({"a": "inner/../)" + up_and_over + "\"}", errors::kDamaged, not_inside},
      {R"({"a": "w\u0000x"})", errors::kDamaged, not_inside},
      {R"({"a": ""})", errors::kDamaged, not_inside},
      {R"({"a": 1})", errors::kDamaged, "index.json: weight_map.a must be a string"},
      {R"({"a": "inner"})", errors::kDamaged, "inner: not a regular file"},
      {R"({"a": "w", "b": "inner/w"})", errors::kDamaged, "lm_head.weight is also stored in"},
      {"null", errors::kDamaged, "index.json: weight_map is missing"},
      {"{}", errors::kDamaged, "has no model.embed_tokens.weight"},
      {many + "}", errors::kPastLimit, "more shards than the limit of 512"},
  };
  for (const BadText& bad : cases) EXPECT_THAT(open(bad.text), Fails(bad.code, bad.words));
}

TEST(Refusal, NamesOtherFormatsAndWhatToGetInstead) {
  const std::pair<std::string, std::string> cases[] = {
      {"model-Q4_K_M.gguf", "a GGUF file"},
      {"pytorch_model-00001-of-00002.bin", "a PyTorch .bin checkpoint"},
      {"consolidated.00.pth", "a PyTorch .pth checkpoint"},
      {"consolidated.safetensors", "a checkpoint in Mistral's own layout"},
      {"adapter_model.safetensors", "an adapter"},
      {"model.onnx", "an ONNX model"},
  };
  for (const auto& [name, format] : cases) {
    const TestFolder with_config;
    const ScratchFolder without_config;
    with_config.Write(name, "weights");
    const std::filesystem::path file = without_config.Write(name, "weights");
    for (const std::filesystem::path& path : {with_config.path(), without_config.path(), file}) {
      EXPECT_THAT(Checkpoint::Open(path), Fails(errors::kUnsupported, name + ": " + format));
      EXPECT_THAT(Checkpoint::Open(path),
                  Fails(errors::kUnsupported, "bf16 safetensors checkpoint"));
    }
  }
}

TEST(Refusal, NamesTheFileThatAnIncompleteDownloadLacks) {
  EXPECT_THAT(Checkpoint::Open(ScratchFolder().path()), Fails(errors::kNotFound, "config.json"));
  const TestFolder folder;
  folder.Write("training_args.bin", "");
  EXPECT_THAT(folder.Open(), Fails(errors::kNotFound, "neither model.safetensors nor"));
  folder.Write("consolidated.safetensors", "");
  folder.Write("model-00001-of-00002.safetensors", "");
  EXPECT_THAT(folder.Open(), Fails(errors::kNotFound, "model.safetensors.index.json"));
}

}  // namespace
}  // namespace glyd
