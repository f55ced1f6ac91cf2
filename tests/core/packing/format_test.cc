// What is packed comes back, and what is damaged does not.
#include <bit>
#include <functional>
#include <numeric>

#include "absl/strings/str_replace.h"
#include "core/checkpoint/prefix_code.h"
#include "core/files/float16.h"
#include "tests/core/packing/forgery.h"
#include "tests/core/packing/packed_model.h"

namespace glyd::packed {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

// The size of the block that holds `source`, having checked that it decodes to it.
template <class T>
size_t RoundTrip(ValueType type, const std::vector<T>& source) {
  const std::string bytes = BytesOf(source);
  const std::vector<uint8_t> original(bytes.begin(), bytes.end());
  std::vector<Bf16> values;
  EXPECT_TRUE(NarrowExactly(type, original, values));
  std::vector<uint8_t> block;
  EncodeValues(values, block);
  std::vector<uint8_t> restored(original.size());
  EXPECT_TRUE(DecodeBlock(type, block, absl::MakeSpan(restored)));
  EXPECT_TRUE(restored == original) << source.size() << " values";
  return block.size();
}

TEST(PackedBlock, EveryPatternComesBackCodedOrPlain) {
  std::vector<Bf16> values(1 << 16);
  std::iota(values.begin(), values.end(), 0);
  EXPECT_EQ(RoundTrip(ValueType::kBf16, values), 1 + 2 * values.size());
  values.resize(1 << 18, ToBf16(1));
  EXPECT_LT(RoundTrip(ValueType::kBf16, values), 2 * values.size());
  std::vector<uint32_t> wide;
  for (const uint32_t value : values) wide.push_back(value << 16);
  EXPECT_LT(RoundTrip(ValueType::kFloat32, wide), 2 * values.size());
}

TEST(PackedBlock, EveryFloat16ThatIsABf16ComesBack) {
  std::vector<uint16_t> exact;
  for (int half = 0; half < 1 << 16; ++half) {
    if ((WidenFloat16(half) & 0xffff) == 0) exact.push_back(half);
  }
  // For each sign: 128 for each exponent but 0, and the subnormals with up to 8 significant bits.
  ASSERT_EQ(exact.size(), 2 * (31 * 128 + 512));
  RoundTrip(ValueType::kFloat16, exact);

  std::vector<uint8_t> block;
  uint8_t half[2];
  for (const float value : {1e6f, 1e-9f}) {
    EncodeValues({ToBf16(value)}, block);
    EXPECT_FALSE(DecodeBlock(ValueType::kFloat16, block, half));
  }
}

TEST(PackedBlock, EverySmallSizeComesBackAndIsNoLargerThanPlain) {
  for (size_t count = 1; count < 200; ++count) {
    EXPECT_LE(RoundTrip(ValueType::kBf16, GaussianValues(count, count)), 1 + 2 * count);
    EXPECT_LE(RoundTrip(ValueType::kBf16, std::vector<Bf16>(count)), 1 + 2 * count);
  }
}

TEST(PackedBlock, CountsThatWantLongCodesGetShortOnes) {
  std::vector<Bf16> values;
  for (int exponent = 0; exponent < 17; ++exponent) {
    values.insert(values.end(), size_t{1} << exponent, exponent << 7);
  }
  // Their entropy is just under 2 bits.
  EXPECT_LT(8.0 * RoundTrip(ValueType::kBf16, values) / values.size(), 10.05);
}

TEST(PackedBlock, CodesAreDeflates) {
  // RFC 1951's example: these lengths give 010 011 100 101 110 00 1110 1111, first bit lowest.
  const CodeLengths lengths = {3, 3, 3, 3, 3, 2, 4, 4};
  std::vector<uint8_t> symbols(32);
  std::iota(symbols.begin(), symbols.begin() + 8, 0);
  uint8_t out[32] = {};
  EXPECT_THAT(WriteStreams(lengths, symbols, out), testing::ElementsAre(4, 3, 3, 3));
  EXPECT_THAT(absl::MakeSpan(out, 4), testing::ElementsAre(0b01110010, 0b00111010, 0b11101110, 1));
}

TEST(PackedFolder, GaussianWeightsTakeLittleMoreThanTheirEntropy) {
  const PackedModel model(/*tied=*/false, 150000);
  ASSERT_OK_AND_ASSIGN(const PackFacts facts, model.Pack());
  EXPECT_EQ(facts.parameters, 2 * 150000 * 4 + 148);
  EXPECT_EQ(facts.source_bytes, fs::file_size(model.source.path() / "model.safetensors"));
  EXPECT_EQ(facts.packed_bytes, fs::file_size(model.folder / ContainerName(0)) +
                                    fs::file_size(model.folder / kManifestName));
  // A normal variable's 2.05 bits, and 8.41 for bf16's mean step.
  EXPECT_NEAR(*facts.entropy, 10.46, 0.01);
  EXPECT_LT(8.0 * facts.packed_bytes / facts.parameters, 10.7);
}

TEST(PackedFolder, AnyRangeReadsAsInTheSource) {
  const PackedModel model(/*tied=*/false, 20000);
  ASSERT_OK(model.Pack());
  ASSERT_OK_AND_ASSIGN(const auto plain, model.source.Open());
  ASSERT_OK_AND_ASSIGN(const auto packed, Checkpoint::Open(model.folder));
  ASSERT_OK_AND_ASSIGN(const std::vector<Bf16> all, ReadWhole(*plain, kHeadName));
  const int edges[] = {0, 1, 32767, 32768, 32769, 65536, 79999, 80000};
  for (const int first : edges) {
    for (const int end : edges) {
      if (end < first) continue;
      std::vector<Bf16> values(end - first);
      ASSERT_OK(packed->Read(packed->spec().head, first, absl::MakeSpan(values)));
      EXPECT_TRUE(std::equal(values.begin(), values.end(), all.begin() + first));
    }
  }
}

TEST(PackedFolder, ATiedDuplicateIsStoredOnceAndANearOneTwice) {
  PackedModel model(/*tied=*/true, 20000);
  std::string& head = model.source.tensors[kHeadName].bytes;
  head = model.source.tensors[kEmbeddingName].bytes;
  for (const int copies : {1, 2}) {
    model.Save();
    ASSERT_OK_AND_ASSIGN(const PackFacts facts, model.Pack({.overwrite = true}));
    EXPECT_NEAR(facts.packed_bytes, copies * 80000 * 10.6 / 8, 6000);
    std::filesystem::remove_all(model.restored);
    ASSERT_OK(model.Unpack());
    EXPECT_TRUE(ContentsOf(model.restored) == ContentsOf(model.source.path()));
    EXPECT_TRUE(LoadValues(model.folder).value() == LoadValues(model.source.path()).value());
    head.back() ^= 1;
  }
}

TEST(PackedFolder, WeightsThatNeedRoundingAreNotPacked) {
  PackedModel model;
  model.source.tensors["model.norm.weight"] = {{4}, BytesOf<float>({1, 2, 3, 0.1f}), "F32"};
  // The same bytes come first in a tensor that the model does not use.
  model.source.tensors["extra"] = model.source.tensors["model.norm.weight"];
  model.Save();
  EXPECT_THAT(model.Pack(),
              Fails(errors::kUnsupported, "is float32, with values that are not exactly"));
  model.source.tensors["model.norm.weight"] = {{4}, BytesOf<uint16_t>({0, 0, 0x3c01, 0}), "F16"};
  model.Save();
  EXPECT_THAT(model.Pack(), Fails(errors::kUnsupported, "model.norm.weight is float16"));
  EXPECT_TRUE(fs::is_empty(model.scratch.path()));
}

TEST(PackedFolder, Format1StaysReadable) {
  const PackedModel model;
  ASSERT_OK(Unpack(kFixture, model.restored));
  std::map<std::string, uint64_t> checksums;
  for (const auto& [name, bytes] : ContentsOf(model.restored)) {
    checksums[name] = Checksum(bytes.data(), bytes.size());
  }
  const std::map<std::string, uint64_t> originals = {
      {"config.json", 0xdaf79d0af95d9fe2},
      {"model-00001-of-00002.safetensors", 0xf856ba3e0ba71864},
      {"model-00002-of-00002.safetensors", 0x999ec45090541437},
      {"model.safetensors.index.json", 0x4c446069453f89f8},
      {"notes/about.txt", 0x197c7d91af3dbcb0},
      {"notes/extra.safetensors", 0x95c15a7456a92eec}};
  EXPECT_EQ(checksums, originals);
  EXPECT_TRUE(LoadValues(kFixture).value() == LoadValues(model.restored).value());

  ASSERT_OK(Pack(model.restored, model.folder));
  ASSERT_OK(Unpack(model.folder, model.scratch.path() / "again"));
  EXPECT_TRUE(ContentsOf(model.scratch.path() / "again") == ContentsOf(model.restored));
}

TEST(PackedFolder, OneThatWasPackedWithAnAdapterUnpacksWholeAndThenLoads) {
  const PackedModel model;
  fs::copy(kFixture, model.folder, fs::copy_options::recursive);
  fs::copy("tests/data/packed/format1_adapter", model.folder,
           fs::copy_options::recursive | fs::copy_options::overwrite_existing);
  EXPECT_THAT(LoadValues(model.folder), Fails(errors::kUnsupported, "unpack the model first"));

  ASSERT_OK(model.Unpack());
  EXPECT_EQ(ReadWholeFile(model.restored / "adapter_config.json"), "{\"peft_type\": \"LORA\"}\n");
  fs::remove(model.restored / "adapter_config.json");
  EXPECT_TRUE(LoadValues(model.restored).value() == LoadValues(kFixture).value());
}

TEST(PackedFolder, NothingInItPassesForPlainWeights) {
  const PackedModel model;
  model.source.Write("consolidated.safetensors", Safetensors(model.source.tensors));
  model.source.Write("model.safetensors.index.json", "{}");
  ASSERT_OK(model.Pack());
  EXPECT_THAT(ContentsOf(model.folder),
              testing::ElementsAre(testing::Key("config.json"), testing::Key(kManifestName),
                                   testing::Key(ContainerName(0)), testing::Key(ContainerName(1))));
  for (const StoredTensor& tensor : TensorsOrNone(model.folder / ContainerName(0))) {
    EXPECT_FALSE(model.source.tensors.contains(tensor.name));
  }
  fs::remove(model.folder / kManifestName);
  EXPECT_THAT(LoadValues(model.folder), Fails(errors::kNotFound, "without its glyd-packed.json"));
  fs::rename(model.folder / ContainerName(0), model.folder / "model.safetensors");
  EXPECT_THAT(LoadValues(model.folder), Fails(errors::kUnsupported, "has no place in the model"));
}

class PackedDamage : public testing::Test {
 protected:
  void SetUp() override {
    model_.source.tensors["unused"] = {{1}, "1234", "I32"};
    model_.source.Write("model.safetensors.index.json", "{}");
    model_.source.Write("tokenizer.json", "{}");
    model_.Save();
    ASSERT_OK(model_.Pack());
    sound_ = ContentsOf(model_.folder);
  }

  void Mend() const {
    for (const auto& [name, bytes] : sound_) Overwrite(model_.folder / name, bytes);
  }

  void ExpectRefused(errors::Code code, const std::string& words) const {
    EXPECT_THAT(LoadValues(model_.folder), Fails(code, words));
    EXPECT_THAT(model_.Unpack(), Fails(code, words));
    EXPECT_FALSE(fs::exists(model_.restored));
  }

  PackedModel model_;
  Contents sound_;
};

TEST_F(PackedDamage, AFlipOrACutAnywhereIsRefusedByName) {
  for (const auto& [name, bytes] : sound_) {
    for (size_t place = 0; place < bytes.size(); ++place) {
      std::string damaged = bytes;
      damaged[place] ^= 1 << place % 8;
      Overwrite(model_.folder / name, damaged);
      ASSERT_THAT(LoadValues(model_.folder).status().ToString(), HasSubstr(name + ": ")) << place;
      if (place % 16 != 0 && place + 1 != bytes.size()) continue;
      ASSERT_THAT(model_.Unpack().status().ToString(), HasSubstr(name + ": ")) << place;
      Overwrite(model_.folder / name, bytes.substr(0, place));
      ASSERT_THAT(LoadValues(model_.folder), Fails(errors::kDamaged, name + ": ")) << place;
    }
    Overwrite(model_.folder / name, bytes + " ");
    ExpectRefused(errors::kDamaged, name);
    Mend();
  }
  EXPECT_OK(LoadValues(model_.folder));
}

TEST_F(PackedDamage, MessagesSayWhatHappened) {
  const fs::path container = model_.folder / ContainerName(0);
  std::string bytes = sound_[ContainerName(0)];
  bytes[TensorsOrNone(container)[1].offset + 50] ^= 1;
  Overwrite(container, bytes);
  ExpectRefused(errors::kDamaged, "lm_head.weight#1 does not match its checksum in block 0");
  fs::resize_file(container, bytes.size() - 1);
  ExpectRefused(errors::kDamaged, "packed-00001.safetensors: truncated");
  Overwrite(container, "version https://git-lfs.github.com/spec/v1\n");
  ExpectRefused(errors::kDamaged, "Git LFS pointer");
  fs::remove(container);
  ExpectRefused(errors::kNotFound, "packed-00001.safetensors");
  Overwrite(model_.folder / kManifestName,
            absl::StrReplaceAll(sound_[kManifestName], {{"\"version\": 1", "\"version\": 2"}}));
  ExpectRefused(errors::kUnsupported, "version 2 of the packed format is newer than version 1");
}

TEST_F(PackedDamage, AnInconsistentFileWithValidChecksumsIsRefused) {
  ASSERT_OK_AND_ASSIGN(const Manifest sound, ReadManifest(model_.folder));
  const StoredTensor head = TensorsOrNone(model_.folder / ContainerName(0))[1];
  Manifest manifest;
  std::string bytes;
  const auto block = [&](int64_t place) -> char& { return bytes[head.offset + place]; };
  const auto sizes = [&] { return 4 + (uint8_t(block(2)) - uint8_t(block(1))) / 2; };
  const int64_t table = head.bytes - sizeof(BlockEntry);
  const std::pair<std::function<void()>, const char*> forgeries[] = {
      {[&] { --block(table); }, "is not filled by its blocks"},
      {[&] { block(table + 3) = 0x7f; }, "a block of an impossible size"},
      {[&] { manifest.parts[1].values = int64_t{1} << 40; }, "is too small for its values"},
      {[&] { manifest.parts[1].block_values = 100; }, "lm_head.weight#1 "},
      {[&] { manifest.parts[1].block_values = 0; }, "must be at least 1"},
      {[&] { manifest.parts[1].container = 1; }, "container is 1, but there are 1"},
      {[&] { manifest.parts[2].name = manifest.parts[1].name; }, "is missing"},
      {[&] { manifest.files[0].parts[1] = 99; }, "parts[1] is 99"},
      {[&] { manifest.files[0].name = "../escaped"; }, "is not a file inside the folder"},
      {[&] { manifest.copies[0].name = model_.source.path() / "config.json"; },
       "inside the folder"},
      {[&] { block(0) = 3; }, "cannot be decoded"},
      {[&] { block(0) = 1; }, "cannot be decoded"},
      {[&] { block(1) = block(2) + 1; }, "cannot be decoded"},
      {[&] { block(3) ^= 1; }, "cannot be decoded"},
      {[&] { block(sizes() + 3) = 0x7f; }, "cannot be decoded"},
      {[&] { block(sizes()) += 2, block(sizes() + 12) -= 2; }, "cannot be decoded"},
      {[&] { std::fill_n(&block(sizes() + 16), 20, 0xff); }, "cannot be decoded"},
  };
  for (const auto& [forge, words] : forgeries) {
    manifest = sound;
    bytes = sound_[ContainerName(0)];
    forge();
    Overwrite(model_.folder / ContainerName(0), bytes);
    Reseal(model_.folder, manifest);
    ExpectRefused(errors::kDamaged, words);
  }
  Mend();
  Reseal(model_.folder, sound);
  EXPECT_TRUE(ContentsOf(model_.folder) == sound_);
}

}  // namespace
}  // namespace glyd::packed
