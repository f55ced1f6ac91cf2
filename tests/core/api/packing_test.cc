// Packing through the ABI: threads, progress, cancellation, failed allocations, and loading.
#include <algorithm>

#include "tests/core/api/allocations.h"
#include "tests/core/api/harness.h"
#include "tests/core/packing/packed_model.h"

namespace glyd {
namespace {

namespace fs = std::filesystem;
using packed::ContentsOf;

Facts Convert(decltype(glyd_model_pack) convert, const fs::path& from, const fs::path& to,
              const glyd_options* options = nullptr) {
  Owned<glyd_facts> facts;
  Must(convert(from.string().c_str(), to.string().c_str(), options, facts.out()));
  return FactsOf(facts);
}

class PackedModelTest : public ApiTest {
 protected:
  const ScratchFolder scratch_;
  const fs::path packed_ = scratch_.path() / "模型 é";
};
GLYD_ON_DEVICES(PackedModelTest, kTestCpu, kTestCuda);

TEST_P(PackedModelTest, GivesTheSourcesLogitsAndTakesItsSavedSequences) {
  Convert(glyd_model_pack, kChatModel, packed_);
  const auto plain = Load({{"layout", "bf16"}});
  const Tokens tokens = RandomTokens(20, 1);
  const fs::path file = scratch_.path() / "saved";
  Must(glyd_sequence_save(NewSequence(plain, tokens), file.string().c_str(), nullptr));
  for (const char* layout : {"bf16", "12bit", "smallest"}) {
    const auto model = Load({{"layout", layout}}, packed_);
    EXPECT_TRUE(LogitsOf(model, tokens, 10) == LogitsOf(plain, tokens, 10));
    EXPECT_EQ(FactsOf(model).Int("has_chat_template"), 1);
    Owned<glyd_sequence> restored;
    Must(glyd_sequence_restore(model, file.string().c_str(), nullptr, restored.out()));
    EXPECT_EQ(TokensOf(restored), tokens);
  }
}

TEST_P(PackedModelTest, ADamagedBlockEndsTheLoad) {
  Convert(glyd_model_pack, kChatModel, packed_);
  const fs::path container = packed_ / "packed-00001.safetensors";
  std::string bytes = ReadWholeFile(container);
  bytes[bytes.size() / 2] ^= 1;
  scratch_.Write(container, bytes);
  Owned<glyd_model> model;
  EXPECT_TRUE(FailsWith(glyd_model_load(packed_.string().c_str(), OptionsToLoad(), model.out()),
                        GLYD_ERROR_DAMAGED, "does not match its checksum in block"));
}

TEST(PackingTest, TheRealModelIsNearItsEntropyAndComesBack) {
  REAL_MODEL_OR_SKIP(model);
  const ScratchFolder scratch;
  const Facts facts = Convert(glyd_model_pack, model, scratch.path() / "packed");
  EXPECT_EQ(facts.Int("parameters"), 134515008);
  EXPECT_NEAR(facts.Float("entropy"), 10.54, 0.01);
  EXPECT_LT(facts.Float("bits_per_weight"), facts.Float("entropy") + 0.2);
  Convert(glyd_model_unpack, scratch.path() / "packed", scratch.path() / "restored");
  const std::string compare = "cmp '" + (model / "model.safetensors").string() + "' '" +
                              (scratch.path() / "restored/model.safetensors").string() + "'";
  EXPECT_EQ(std::system(compare.c_str()), 0);
}

TEST(PackingTest, AnyNumberOfThreadsWritesTheSameBytes) {
  const packed::PackedModel model(/*tied=*/false, 140000);
  const Facts alone =
      Convert(glyd_model_pack, model.source.path(), model.folder, Options({{"threads", 1}}));
  const packed::Contents expected = ContentsOf(model.folder);
  for (const int threads : {3, 40}) {
    const auto options = Options({{"threads", threads}, {"overwrite", 1}});
    EXPECT_EQ(Convert(glyd_model_pack, model.source.path(), model.folder, options).values,
              alone.values);
    EXPECT_TRUE(ContentsOf(model.folder) == expected);
    Facts unpacked = Convert(glyd_model_unpack, model.folder, model.restored, options);
    EXPECT_TRUE(unpacked.values.emplace("entropy", alone.Float("entropy")).second);
    EXPECT_EQ(unpacked.values, alone.values);
    EXPECT_TRUE(ContentsOf(model.restored) == ContentsOf(model.source.path()));
  }
}

TEST(PackingTest, ProgressReachesTheTotalAndCancellingLeavesNothing) {
  struct Watcher {
    std::vector<int64_t> left;
    size_t patience = SIZE_MAX;
    Owned<glyd_cancel> cancel;
  };
  const auto watch = [](void* context, int64_t done, int64_t total) {
    Watcher& watcher = *static_cast<Watcher*>(context);
    watcher.left.push_back(total - done);
    if (watcher.left.size() == watcher.patience) glyd_cancel_trigger(watcher.cancel);
  };
  for (const auto& [convert, source] :
       {std::pair(&glyd_model_pack, std::string(kChatModel)),
        std::pair(&glyd_model_unpack, std::string(packed::kFixture))}) {
    const ScratchFolder scratch;
    const fs::path folder = scratch.path() / "out";
    Watcher watcher;
    const auto options = Options();
    Must(glyd_cancel_new(watcher.cancel.out()));
    Must(glyd_options_set_cancel(options, watcher.cancel));
    Must(glyd_options_on_progress(options, watch, &watcher));
    Convert(convert, source, folder, options);
    EXPECT_TRUE(std::is_sorted(watcher.left.rbegin(), watcher.left.rend()));
    EXPECT_EQ(watcher.left.back(), 0);

    fs::remove_all(folder);
    watcher.patience = watcher.left.size() + 3;
    Owned<glyd_facts> facts;
    EXPECT_TRUE(FailsWith(convert(source.c_str(), folder.string().c_str(), options, facts.out()),
                          GLYD_ERROR_CANCELLED));
    EXPECT_TRUE(fs::is_empty(scratch.path()));
  }
}

TEST(PackingTest, WrongArgumentsAreRefused) {
  const ScratchFolder scratch;
  const std::string name_of_folder = scratch.path().string();
  const char* const folder = name_of_folder.c_str();
  Owned<glyd_facts> facts;
  for (const auto convert : {glyd_model_pack, glyd_model_unpack}) {
    const char* const name = convert == glyd_model_pack ? kChatModel : packed::kFixture;
    EXPECT_TRUE(FailsWith(convert(nullptr, folder, nullptr, facts.out()), GLYD_ERROR_ARGUMENT));
    EXPECT_TRUE(FailsWith(convert(name, nullptr, nullptr, facts.out()), GLYD_ERROR_ARGUMENT));
    EXPECT_TRUE(FailsWith(convert(name, "", nullptr, facts.out()), GLYD_ERROR_ARGUMENT));
    EXPECT_TRUE(FailsWith(convert(name, folder, nullptr, nullptr), GLYD_ERROR_ARGUMENT));
    EXPECT_TRUE(
        FailsWith(convert(name, folder, Options({{"seed", 1}}), facts.out()), GLYD_ERROR_ARGUMENT));
  }
  EXPECT_TRUE(fs::is_empty(scratch.path()));
}

TEST(PackingTest, AFailedAllocationLeavesNoFolderAndNoLeak) {
  const ScratchFolder scratch;
  const packed::PackedModel model;
  const fs::path folder = scratch.path() / "out";
  const auto options = Options({{"threads", 2}});
  ASSERT_OK(model.Pack());
  for (const auto convert : {glyd_model_pack, glyd_model_unpack}) {
    const fs::path& source = convert == glyd_model_pack ? model.source.path() : model.folder;
    Convert(convert, source, folder, options);  // for what is allocated once in a process
    const packed::Contents expected = ContentsOf(folder);
    fs::remove_all(folder);
    const std::string from = source.string();
    const std::string to = folder.string();
    int errors = 0;
    for (int n = 0, failed = true; failed; n += Sized(11, 97)) {
      const int64_t allocations = LiveAllocations();
      glyd_facts* facts = nullptr;
      FailAllocation(n, /*lasting=*/n % 2);
      glyd_error* const error = convert(from.c_str(), to.c_str(), options, &facts);
      failed = StopFailingAllocations();
      const int32_t code = glyd_error_code(error);
      glyd_error_free(error);
      glyd_facts_free(facts);
      ASSERT_EQ(LiveAllocations(), allocations) << n;
      ASSERT_TRUE(code == GLYD_OK || (failed && code == GLYD_ERROR_MEMORY)) << n << ": " << code;
      if (code == GLYD_OK) {
        ASSERT_TRUE(ContentsOf(folder) == expected) << n;
        fs::remove_all(folder);
      }
      ASSERT_TRUE(fs::is_empty(scratch.path())) << n;
      errors += code != GLYD_OK;
    }
    EXPECT_GT(errors, 0);
  }
}

}  // namespace
}  // namespace glyd
