// The library under the system's real limits, in processes of their own.
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "absl/strings/str_split.h"
#include "core/api/model_from_source.h"
#include "kernels/base/os_process.h"
#include "tests/core/api/harness.h"
#include "tests/support/random_model.h"

namespace glyd {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMiB = 1 << 20;

int64_t StatusBytes(const std::string& label) {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != label;) {
  }
  int64_t kibibytes = 0;
  status >> kibibytes;
  return kibibytes << 10;
}

// Its weights are all zero, and quick to read.
struct BlankModel : RandomModel {
  using RandomModel::RandomModel;
  absl::Status Read(const TensorInfo&, int64_t, absl::Span<Bf16> out) const override {
    ++reads;
    std::fill(out.begin(), out.end(), Bf16{0});
    return absl::OkStatus();
  }
  glyd_error* Load(Owned<glyd_model>& model, const Settings& settings = {}) const {
    return LoadModelFromSource(spec(), *this, Options(Settings{{"device", "cpu"}} + settings),
                               model.out());
  }

  mutable std::atomic<int> reads = 0;
};

// 190 million weights; 2.4 MiB a page.
constexpr RandomShape kLarge{
    .layers = 12, .hidden = 1024, .intermediate = 4096, .heads = 12, .kv_heads = 12};
// Few weights, and 8 MiB a page.
constexpr RandomShape kForgetful{
    .layers = 16, .hidden = 8, .intermediate = 8, .heads = 8, .kv_heads = 8, .head_size = 256};

// A group below this process's own, with one limit. It is empty where none can be made.
class Group {
 public:
  struct Limit {
    std::string file;
    std::string value;
  };

  Group(const std::string& controller, const Limit& first_version, const Limit& second_version) {
    std::ifstream groups("/proc/self/cgroup");
    for (std::string line; path_.empty() && std::getline(groups, line);) {
      const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
      if (fields[1] != controller && !fields[1].starts_with(controller + ",") && !fields[1].empty())
        continue;
      const fs::path path =
          "/sys/fs/cgroup/" + fields[1] + fields[2] + "/glyd-test-" + std::to_string(getpid());
      const Limit& limit = fields[1].empty() ? second_version : first_version;
      std::error_code error;
      if (!fs::exists(path.parent_path() / "cgroup.procs") || !fs::create_directory(path, error))
        continue;
      if (fs::exists(path / limit.file) && std::ofstream(path / limit.file)
                                               << limit.value << std::flush) {
        path_ = path;
      } else {
        fs::remove(path, error);
      }
    }
  }
  ~Group() {
    if (exists()) rmdir(path_.c_str());
  }

  bool exists() const { return !path_.empty(); }
  void Join() const { std::ofstream(path_ / "cgroup.procs") << getpid(); }

 private:
  fs::path path_;
};

Group MemoryGroup(int64_t bytes) {
  const std::string value = std::to_string(bytes);
  return {"memory", {"memory.limit_in_bytes", value}, {"memory.max", value}};
}

class SystemLimitTest : public testing::Test {
 protected:
  void SetUp() override {
    if (Sanitized()) GTEST_SKIP() << "a sanitizer's own memory would count";
    GTEST_FLAG_SET(death_test_style, "fast");
  }

  static void InAChild(const std::function<void()>& check) {
    EXPECT_EXIT((check(), std::_Exit(HasFailure())), testing::ExitedWithCode(0), "");
  }

  static void ExpectALargeModelToBeRefused(int64_t limit) {
    const BlankModel large(kLarge);
    Owned<glyd_model> model;
    const Outcome refusal = Take(large.Load(model));
    ASSERT_EQ(refusal.code, GLYD_ERROR_MEMORY);
    EXPECT_THAT(refusal.message, testing::HasSubstr("of RAM available"));
    EXPECT_GT(refusal.figures.Int("needed_bytes"), limit);
    EXPECT_THAT(refusal.figures.Int("available_bytes"),
                testing::AllOf(testing::Gt(0), testing::Lt(limit)));
    EXPECT_EQ(large.reads, 0);
  }
};

TEST_F(SystemLimitTest, AModelLargerThanTheMachineDoesNotFit) {
  const ScratchFolder scratch;
  scratch.Write("config.json", R"({"model_type": "llama", "hidden_size": 65536,
    "intermediate_size": 131072, "num_hidden_layers": 500, "num_attention_heads": 512,
    "vocab_size": 32000, "max_position_embeddings": 4096, "rms_norm_eps": 1e-5})");
  Owned<glyd_facts> facts;
  Must(glyd_model_estimate(scratch.path().c_str(), Options({{"device", "cpu"}}), facts.out()));
  EXPECT_EQ(FactsOf(facts).Int("fits"), 0);
  EXPECT_LT(FactsOf(facts).Int("available_bytes"), sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

TEST_F(SystemLimitTest, AModelLargerThanTheAddressSpaceIsRefusedUnread) {
  InAChild([] {
    const rlim_t bytes = StatusBytes("VmSize:") + 200 * kMiB;
    const rlimit limit{bytes, bytes};
    ASSERT_EQ(setrlimit(RLIMIT_AS, &limit), 0);
    ExpectALargeModelToBeRefused(200 * kMiB);
  });
}

TEST_F(SystemLimitTest, AModelLargerThanItsCgroupIsRefusedUnread) {
  const Group group = MemoryGroup(200 * kMiB);
  if (!group.exists()) GTEST_SKIP() << "no cgroup can be made here";
  InAChild([&] {
    group.Join();
    ExpectALargeModelToBeRefused(200 * kMiB);
  });
}

TEST_F(SystemLimitTest, WeightsThatWillNotPackAreAnErrorAndNoKill) {
  struct Noise : BlankModel {
    using BlankModel::BlankModel;
    absl::Status Read(const TensorInfo&, int64_t first, absl::Span<Bf16> out) const override {
      std::generate(out.begin(), out.end(), [&] { return static_cast<Bf16>(++first * 40503); });
      return absl::OkStatus();
    }
  };
  // They would fit at 12 bits, and do not at 16.
  const Group group = MemoryGroup(540 * kMiB);
  if (!group.exists()) GTEST_SKIP() << "no cgroup can be made here";
  InAChild([&] {
    group.Join();
    Owned<glyd_model> model;
    EXPECT_TRUE(FailsWith(Noise({.layers = 46, .hidden = 1024, .intermediate = 1700})
                              .Load(model, {{"layout", "12bit"}, {"context", 64}}),
                          GLYD_ERROR_MEMORY, "more bytes are needed"));
  });
}

TEST_F(SystemLimitTest, IdleChatsStayWithinTheCgroup) {
  const Group group = MemoryGroup(200 * kMiB);
  if (!group.exists()) GTEST_SKIP() << "no cgroup can be made here";
  InAChild([&] {
    group.Join();
    Owned<glyd_model> model;
    Must(BlankModel(kForgetful).Load(model));
    std::vector<Owned<glyd_sequence>> chats(60);
    for (auto& chat : chats)
      Must(glyd_sequence_compute(chat = NewSequence(model, {1, 2}), nullptr));
    EXPECT_GT(FactsOf(model).Int("dropped_pages"), 35);
    EXPECT_GT(AvailableHostBytes(), 90 * kMiB);
  });
}

TEST_F(SystemLimitTest, IdleAndRestoredChatsStayWithinTheBudget) {
  const ScratchFolder scratch;
  const std::string path = scratch.path() / "saved";
  const int64_t before = StatusBytes("VmRSS:");
  Owned<glyd_model> model;
  Must(BlankModel(kForgetful).Load(model, {{"memory_budget", 64 * kMiB}}));
  std::vector<Owned<glyd_sequence>> chats(60);
  for (size_t i = 0; i < chats.size(); i += 2) {
    Must(glyd_sequence_compute(chats[i] = NewSequence(model, {1, 2}), nullptr));
    if (i == 0) Must(glyd_sequence_save(chats[i], path.c_str(), nullptr));
    Must(glyd_sequence_restore(model, path.c_str(), nullptr, chats[i + 1].out()));
  }
  // Saving and restoring take two pages of scratch.
  EXPECT_LT(StatusBytes("VmRSS:") - before, (64 + 16 + 16) * kMiB);
}

TEST_F(SystemLimitTest, UnloadingGivesTheMemoryBackToTheSystem) {
  const int64_t before = StatusBytes("VmRSS:");
  Owned<glyd_model> model;
  Must(BlankModel(kLarge).Load(model, {{"threads", 2}}));
  const auto chat = NewSequence(model, {1});
  Must(glyd_sequence_compute(chat, nullptr));
  const int64_t loaded = StatusBytes("VmRSS:") - before;
  ASSERT_GT(loaded, 250 * kMiB);
  glyd_model_unload(model);
  EXPECT_LT(StatusBytes("VmRSS:") - before, loaded / 20);
}

TEST_F(SystemLimitTest, AQuotaOfProcessorTimeSetsTheThreads) {
  if (UsableProcessors() == 1) GTEST_SKIP() << "there is only one processor";
  const Group group("cpu", {"cpu.cfs_quota_us", "150000"}, {"cpu.max", "150000 100000"});
  if (!group.exists()) GTEST_SKIP() << "no cgroup can be made here";
  InAChild([&] {
    group.Join();
    Owned<glyd_model> model;
    Must(BlankModel().Load(model));
    EXPECT_THAT(FactsOf(model).Text("device_name"), testing::EndsWith(", 1 thread)"));
  });
}

}  // namespace
}  // namespace glyd
