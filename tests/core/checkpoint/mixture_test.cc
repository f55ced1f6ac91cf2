// A folder that holds more than one model: at one time, or one after the other while it is read.
#include <chrono>
#include <functional>
#include <thread>

#include "tests/core/packing/packed_model.h"
#include "tests/support/reference_logits.h"

namespace glyd::packed {
namespace {

namespace fs = std::filesystem;

constexpr char kFirstShard[] = "model-00001-of-00003.safetensors";
constexpr char kLastShard[] = "model-00003-of-00003.safetensors";

// File times move in ticks of up to 10 ms.
void AwaitNextTick() { std::this_thread::sleep_for(std::chrono::milliseconds(11)); }

std::string WithLastByteChanged(const fs::path& file) {
  std::string bytes = ReadWholeFile(file);
  bytes.back() ^= 1;
  return bytes;
}

class ShardedFolder : public ScratchFolder {
 public:
  ShardedFolder() {
    fs::copy(ReferenceModelNamed("qwen3_yarn").folder, path());
    Write("tokenizer.json", "{}");
    AwaitNextTick();
  }
};

// Each changes a file as a common program does, and keeps its size.
const std::map<std::string, std::function<void(const ScratchFolder&, const fs::path&)>> kChanges = {
    {"cp", [](auto& folder, auto& file) { folder.Write(file, WithLastByteChanged(file)); }},
    {"cp -p",
     [](auto& folder, auto& file) {
       const auto time = fs::last_write_time(file);
       fs::last_write_time(folder.Write(file, WithLastByteChanged(file)), time);
     }},
    {"rsync", [](auto& folder,
                 auto& file) { fs::rename(folder.Write("new", WithLastByteChanged(file)), file); }},
};

TEST(Mixture, AnyFileThatChangesAfterOpeningIsNoticed) {
  for (const auto& [program, change] : kChanges) {
    for (const std::string name : {kFirstShard, kLastShard, "config.json", "tokenizer.json"}) {
      const ShardedFolder folder;
      ASSERT_OK_AND_ASSIGN(const auto checkpoint, Checkpoint::Open(folder.path()));
      ASSERT_OK(checkpoint->CheckUnchanged());
      change(folder, folder.path() / name);
      EXPECT_THAT(checkpoint->CheckUnchanged(),
                  Fails(errors::kDamaged, name + ": it changed while it was being read"))
          << program;
    }
  }
}

TEST(Mixture, NoValueIsReadFromAFileThatWasWrittenTo) {
  const TestFolder folder;
  ASSERT_OK(folder.SaveAndOpen());
  AwaitNextTick();
  ASSERT_OK_AND_ASSIGN(const auto checkpoint, folder.Open());
  kChanges.at("cp")(folder, folder.path() / "model.safetensors");
  Bf16 value = 0;
  EXPECT_THAT(checkpoint->Read(checkpoint->spec().head, 0, {&value, 1}),
              Fails(errors::kDamaged, "model.safetensors: it changed"));
}

TEST(Mixture, ABackupOrALogIsNoChange) {
  const ShardedFolder folder;
  ASSERT_OK_AND_ASSIGN(const auto checkpoint, Checkpoint::Open(folder.path()));
  fs::create_hard_link(folder.path() / kFirstShard, folder.path() / "backup");
  fs::permissions(folder.path() / kLastShard, fs::perms::owner_read);
  folder.Write("trainer_state.json", "{}");
  EXPECT_OK(ReadWhole(*checkpoint, kFinalNormName));
  EXPECT_OK(checkpoint->CheckUnchanged());
}

TEST(Mixture, AnyFileThatChangesDuringAPackEndsIt) {
  for (const auto& [program, change] : kChanges) {
    for (const bool at_the_end : {false, true}) {
      for (const std::string name : {kFirstShard, "tokenizer.json"}) {
        const ShardedFolder folder;
        const ScratchFolder place;
        const std::function<void()> meddle =
            std::bind_front(change, std::cref(folder), folder.path() / name);
        int changes = 0;
        const auto progress = [&](int64_t done, int64_t total) {
          if ((at_the_end ? done == total : done > 0) && changes++ == 0) meddle();
          return absl::OkStatus();
        };
        EXPECT_THAT(Pack(folder.path(), place.path() / "out", {.progress = progress}),
                    Fails(errors::kDamaged, name + ": it changed"))
            << program;
        EXPECT_TRUE(fs::is_empty(place.path()));
      }
    }
  }
}

TEST(Mixture, AContainerThatChangesDuringAnUnpackEndsIt) {
  const PackedModel model;
  ASSERT_OK(model.Pack());
  AwaitNextTick();
  const auto progress = [&](int64_t done, int64_t) {
    if (done == 0) kChanges.at("cp")(model.scratch, model.folder / "packed-00001.safetensors");
    return absl::OkStatus();
  };
  EXPECT_THAT(model.Unpack({.progress = progress}), Fails(errors::kDamaged, "it changed"));
  EXPECT_FALSE(fs::exists(model.restored));
}

TEST(Mixture, AnAdapterBesideTheWeightsIsRefusedWithBothNames) {
  for (const char* adapter :
       {"adapter_config.json", "adapter_model.safetensors", "adapter_model.bin"}) {
    const PackedModel model;
    const ShardedFolder sharded;
    ASSERT_OK(model.Pack());
    for (const auto& [folder, weights] : {std::pair(model.source.path(), "model.safetensors"),
                                          std::pair(sharded.path(), "model.safetensors.index.json"),
                                          std::pair(model.folder, "glyd-packed.json")}) {
      model.scratch.Write(folder / adapter, "{}");
      EXPECT_THAT(
          Checkpoint::Open(folder),
          Fails(errors::kUnsupported, absl::StrCat(adapter, ") beside the weights of ", weights)));
    }
    EXPECT_THAT(model.Pack({.overwrite = true}), Fails(errors::kUnsupported, adapter));
    EXPECT_OK(model.Unpack());
  }
}

TEST(Mixture, TwoSetsOfWeightsAreRefusedWithBothNames) {
  const ShardedFolder folder;
  folder.Write("model.safetensors", "");
  EXPECT_THAT(
      Checkpoint::Open(folder.path()),
      Fails(errors::kDamaged, "model.safetensors and the shards of model.safetensors.index.json"));
  fs::remove(folder.path() / "model.safetensors.index.json");
  EXPECT_THAT(Checkpoint::Open(folder.path()),
              Fails(errors::kDamaged, absl::StrCat("model.safetensors and ", kFirstShard)));

  const PackedModel model;
  ASSERT_OK(model.Pack());
  fs::copy(model.source.path() / "model.safetensors", model.folder);
  EXPECT_THAT(Checkpoint::Open(model.folder),
              Fails(errors::kDamaged, "glyd-packed.json and model.safetensors"));
}

TEST(Mixture, AnIndexMayCountTheSingleFileAmongItsShards) {
  TestFolder folder;
  folder.Write("head.safetensors", Safetensors({{kHeadName, folder.tensors[kHeadName]}}));
  folder.tensors.erase(kHeadName);
  folder.Write("model.safetensors.index.json",
               R"({"weight_map": {"a": "model.safetensors", "b": "head.safetensors"}})");
  EXPECT_OK(folder.SaveAndOpen());
}

}  // namespace
}  // namespace glyd::packed
