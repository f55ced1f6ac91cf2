// What a sound checkpoint gives.
#include <cmath>
#include <thread>

#include "tests/core/checkpoint/test_folder.h"
#include "tests/support/reference_logits.h"

namespace glyd {
namespace {

// With the embedding of this many rows, a tensor has each 16-bit pattern three times, and spans
// several of the loader's chunks.
constexpr int kManyRows = 3 * 65536 / 4;

std::vector<Bf16> Counting(int size) {
  std::vector<Bf16> values(size);
  for (int i = 0; i < size; ++i) values[i] = static_cast<Bf16>(i + (i >> 16));
  return values;
}

TEST(Checkpoint, ReadsEveryTensorThatTransformersSaved) {
  ASSERT_GE(ReferenceModels().size(), 10);
  for (const ReferenceModel& model : ReferenceModels()) {
    SCOPED_TRACE(model.name);
    ASSERT_OK_AND_ASSIGN(const auto checkpoint, Checkpoint::Open(model.folder));
    EXPECT_TRUE(model.name.starts_with(checkpoint->family()));
    EXPECT_EQ(checkpoint->spec().vocabulary, model.vocabulary);
    std::string files;
    for (const auto& file : std::filesystem::directory_iterator(model.folder)) {
      files += ReadWholeFile(file);
    }
    for (const TensorInfo& info : ListTensors(checkpoint->spec())) {
      if (info.keeps_float32) continue;
      ASSERT_OK_AND_ASSIGN(const auto values, ReadWhole(*checkpoint, info.name));
      // Rows change places where RoPE turns only part of a head, and so do a norm's values.
      const bool partial = model.name == "phi3_partial" || model.name.starts_with("qwen3_5");
      const int64_t piece = !partial ? info.size() : info.is_vector ? 1 : info.columns;
      for (auto first = values.begin(); first != values.end(); first += piece) {
        EXPECT_NE(files.find(BytesOf(std::vector(first, first + piece))), files.npos) << info.name;
      }
    }
  }
}

TEST(Checkpoint, OpensTheRealModel) {
  REAL_MODEL_OR_SKIP(folder);
  ASSERT_OK_AND_ASSIGN(const auto checkpoint, Checkpoint::Open(folder));
  EXPECT_EQ(checkpoint->family(), "llama");
  EXPECT_TRUE(checkpoint->spec().tied_embeddings);
  EXPECT_EQ(checkpoint->spec().vocabulary, RealReferenceModel(folder).vocabulary);
  EXPECT_OK(ReadWhole(*checkpoint, "model.layers.29.mlp.down_proj.weight"));
}

TEST(Checkpoint, ReadsSlicesFromSeveralThreads) {
  TestFolder folder(/*tied=*/false, kManyRows);
  const std::vector<Bf16> expected = Counting(kManyRows * 4);
  folder.tensors[kHeadName].bytes = BytesOf(expected);
  ASSERT_OK_AND_ASSIGN(const auto checkpoint, folder.SaveAndOpen());
  const TensorInfo head = checkpoint->spec().head;

  constexpr int kThreads = 4;
  constexpr int kSlice = 101;
  std::vector<Bf16> values(expected.size());
  std::vector<std::thread> threads;
  for (int thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      for (int first = thread * kSlice; first < head.size(); first += kThreads * kSlice) {
        EXPECT_OK(checkpoint->Read(head, first, absl::MakeSpan(values).subspan(first, kSlice)));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(values, expected);

  for (const int64_t first : {int64_t{-1}, int64_t{1}, INT64_MAX}) {
    EXPECT_THAT(checkpoint->Read(head, first, absl::MakeSpan(values)),
                Fails(errors::kBadArgument, kHeadName));
  }
  EXPECT_THAT(ReadWhole(*checkpoint, "model.layers.0.mlp.up_proj.bias"),
              Fails(errors::kBadArgument, "up_proj.bias"));
}

TEST(Checkpoint, TiedEmbeddingsAreOneTensorHoweverStored) {
  const std::vector<Bf16> table = Counting(kManyRows * 4);
  for (const char* left_out : {kHeadName, kEmbeddingName, "neither"}) {
    SCOPED_TRACE(left_out);
    TestFolder folder(/*tied=*/true, kManyRows);
    folder.tensors[kEmbeddingName].bytes = folder.tensors[kHeadName].bytes = BytesOf(table);
    folder.tensors.erase(left_out);
    ASSERT_OK_AND_ASSIGN(const auto checkpoint, folder.SaveAndOpen());
    EXPECT_TRUE(checkpoint->spec().tied_embeddings);
    EXPECT_EQ(ReadWhole(*checkpoint, kEmbeddingName).value(), table);
    EXPECT_EQ(ReadWhole(*checkpoint, kHeadName).value(), table);
  }
}

TEST(Checkpoint, TiedEmbeddingsThatDifferAreUntied) {
  for (const int index : {0, kManyRows * 4 - 1}) {
    TestFolder folder(/*tied=*/true, kManyRows);
    folder.tensors[kHeadName].bytes[index * sizeof(Bf16)] = 1;
    ASSERT_OK_AND_ASSIGN(const auto checkpoint, folder.SaveAndOpen());
    EXPECT_FALSE(checkpoint->spec().tied_embeddings);
    EXPECT_EQ(ReadWhole(*checkpoint, kEmbeddingName).value()[index], 0);
    EXPECT_EQ(ReadWhole(*checkpoint, kHeadName).value()[index], 1);
  }
}

TEST(Checkpoint, Float32KeepsEveryBf16AndRoundsOnlyWhenAsked) {
  std::vector<Bf16> expected = Counting(kManyRows * 4);
  std::vector<uint32_t> wide;
  for (const Bf16 value : expected) wide.push_back(uint32_t{value} << 16);
  TestFolder folder(/*tied=*/false, kManyRows);
  folder.tensors[kHeadName] = {{kManyRows, 4}, BytesOf(wide), "F32"};
  EXPECT_EQ(ReadWhole(*folder.SaveAndOpen().value(), kHeadName).value(), expected);

  // Two ties, which go to the even neighbour.
  wide.end()[-2] = 0x3f808000;
  wide.end()[-1] = 0x3f818000;
  expected.end()[-2] = 0x3f80;
  expected.end()[-1] = 0x3f82;
  folder.tensors[kHeadName].bytes = BytesOf(wide);
  const auto refused = ReadWhole(*folder.SaveAndOpen().value(), kHeadName);
  for (const char* words : {"model.safetensors: lm_head.weight is float32", "--round-to-bf16"}) {
    EXPECT_THAT(refused, Fails(errors::kUnsupported, words));
  }
  EXPECT_EQ(ReadWhole(*folder.Open({.round_to_bf16 = true}).value(), kHeadName).value(), expected);
}

float Float16ByDefinition(int bits) {
  const int exponent = bits >> 10 & 31;
  const int mantissa = bits & 1023;
  float value = std::ldexp(exponent == 0 ? 2.0f * mantissa : 1024.0f + mantissa, exponent - 25);
  if (exponent == 31) value = mantissa == 0 ? INFINITY : NAN;
  return bits >> 15 ? -value : value;
}

TEST(Checkpoint, EachFloat16IsExactOrElseRoundedWhenAsked) {
  TestFolder folder(/*tied=*/false, 65536 / 4);
  folder.tensors[kHeadName] = {{65536 / 4, 4}, BytesOf(Counting(65536)), "F16"};
  ASSERT_OK_AND_ASSIGN(const auto exact, folder.SaveAndOpen());
  ASSERT_OK_AND_ASSIGN(const auto rounding, folder.Open({.round_to_bf16 = true}));
  ASSERT_OK_AND_ASSIGN(const auto rounded, ReadWhole(*rounding, kHeadName));
  for (int bits = 0; bits < 65536; ++bits) {
    const float value = Float16ByDefinition(bits);
    if (std::isnan(value)) {
      ASSERT_TRUE(std::isnan(ToFloat(rounded[bits]))) << bits;
      continue;
    }
    ASSERT_EQ(rounded[bits], ToBf16(value)) << bits;
    Bf16 read = rounded[bits];
    const absl::Status status = exact->Read(exact->spec().head, bits, {&read, 1});
    ASSERT_EQ(status.ok(), ToFloat(rounded[bits]) == value) << bits;
    ASSERT_EQ(read, rounded[bits]) << bits;
  }
}

TEST(Checkpoint, IgnoresTensorsThatLeaveTheLogitsAlone) {
  TestFolder folder;
  folder.tensors["model.layers.0.self_attn.rotary_emb.inv_freq"] = {{1}, "1234", "F32"};
  folder.tensors["v_head.steps"] = {{}, "12345678", "I64"};
  folder.tensors["empty"] = {{0, 5}, ""};
  EXPECT_OK(folder.SaveAndOpen());
}

TEST(Checkpoint, FollowsTheCachesLinksAndIgnoresStrays) {
  const ScratchFolder scratch;
  const std::filesystem::path folder = scratch.path() / "模型 é";
  for (const char* stray : {"consolidated.safetensors", "pytorch_model.bin", "model.gguf"}) {
    scratch.Write(folder / stray, "stray");
  }
  std::filesystem::copy(ReferenceModelNamed("qwen3_yarn").folder, scratch.path() / "blobs");
  for (const auto& blob : std::filesystem::directory_iterator(scratch.path() / "blobs")) {
    const std::filesystem::path name = blob.path().filename();
    std::filesystem::create_symlink("../blobs" / name, folder / name);
  }
  ASSERT_OK(Checkpoint::Open(folder));

  const std::string shard = "model-00002-of-00003.safetensors";
  ASSERT_TRUE(std::filesystem::remove(scratch.path() / "blobs" / shard));
  EXPECT_THAT(Checkpoint::Open(folder),
              Fails(errors::kDamaged, shard + ": a link to a file that is gone"));
  ASSERT_TRUE(std::filesystem::remove(folder / shard));
  EXPECT_THAT(Checkpoint::Open(folder),
              Fails(errors::kNotFound, shard + ": this shard is missing"));
}

TEST(Checkpoint, ASingleFileWinsOverALeftoverIndex) {
  const TestFolder folder;
  folder.Write("model.safetensors.index.json", R"({"weight_map": {"a": "gone.safetensors"}})");
  EXPECT_OK(folder.SaveAndOpen());
}

TEST(ReferenceLogits, MeasureRelativeError) {
  const ReferenceModel& model = ReferenceModelNamed("granite");
  std::vector<float> logits = model.logits;
  EXPECT_EQ(model.RelativeError(logits), 0);
  for (float& logit : logits) logit *= 1.25f;
  EXPECT_NEAR(model.RelativeError(logits), 0.25, 1e-6);
  EXPECT_EQ(model.RelativeError({logits.data(), logits.size() - 1}), INFINITY);
  logits.back() = NAN;
  EXPECT_EQ(model.RelativeError(logits), INFINITY);
}

}  // namespace
}  // namespace glyd
