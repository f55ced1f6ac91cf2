// What packing and unpacking take from a folder, what they may replace, and what a failure leaves.
#include <sys/inotify.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "tests/core/packing/packed_model.h"

namespace glyd::packed {
namespace {

namespace fs = std::filesystem;

TEST(Packing, TakesEveryFileAndFollowsLinks) {
  const PackedModel model;
  const fs::path& source = model.source.path();
  const ScratchFolder blobs;
  fs::rename(source / "model.safetensors", blobs.path() / "weights");
  fs::create_symlink(blobs.path() / "weights", source / "model.safetensors");
  fs::create_symlink(blobs.Write("text", "\xef\xbb\xbf{}\r\n"), source / "tokenizer_config.json");
  for (const char* name : {".gitattributes", "a/b/模型 \"é\\\".txt", "broken.safetensors",
                           "packed-00001.safetensors"}) {
    model.source.Write(name, name);
  }
  model.source.Write("empty", "");
  model.source.Write("empty.safetensors", "");
  model.source.Write("large.bin", BytesOf(GaussianValues(600000, 1)));
  const Contents original = ContentsOf(source);
  model.source.Write(".git/HEAD", "");
  model.source.Write(".cache/huggingface/.gitignore", "*");

  ASSERT_OK(model.Pack());
  ASSERT_OK(model.Unpack());
  EXPECT_TRUE(ContentsOf(model.restored) == original);
  EXPECT_FALSE(fs::is_symlink(model.folder / "tokenizer_config.json"));

  // Loading has no use for it, but unpacking has.
  fs::resize_file(model.folder / "large.bin", 5);
  EXPECT_OK(LoadValues(model.folder));
  EXPECT_THAT(model.Unpack({.overwrite = true}), Fails(errors::kDamaged, "large.bin: "));
}

TEST(Packing, RefusesASourceThatItCouldNotRestore) {
  const PackedModel model;
  const fs::path odd = model.source.Write("caf\xe9", "");
  EXPECT_THAT(model.Pack(), Fails(errors::kUnsupported, "must be UTF-8"));
  fs::remove(odd);
  fs::create_symlink("gone", model.source.path() / "link");
  EXPECT_THAT(model.Pack(), Fails(errors::kDamaged, "link: a link to a file that is gone"));
  fs::remove(model.source.path() / "link");
  for (const char* loop : {"a", "b"}) fs::create_directory_symlink(".", model.source.path() / loop);
  EXPECT_THAT(model.Pack(), Fails(errors::kPastLimit, "more files than the limit"));

  EXPECT_THAT(Pack(kFixture, model.folder), Fails(errors::kBadArgument, "already packed"));
  EXPECT_THAT(Unpack(model.source.path(), model.folder),
              Fails(errors::kNotFound, "not a packed model"));
  EXPECT_TRUE(fs::is_empty(model.scratch.path()));
}

TEST(Packing, OverwritesOnlyAnEarlierResultAndOnlyWhenAsked) {
  const PackedModel model;
  fs::create_directory(model.folder);
  ASSERT_OK(Pack(model.source.path(), model.folder / ""));
  ASSERT_OK(model.Unpack());
  const Contents before = ContentsOf(model.scratch.path());
  const PackOptions overwrite = {.overwrite = true};
  EXPECT_THAT(model.Pack(), Fails(errors::kFileRefused, "--overwrite"));
  EXPECT_THAT(model.Unpack(), Fails(errors::kFileRefused, "--overwrite"));
  EXPECT_THAT(Pack(model.source.path(), model.restored, overwrite),
              Fails(errors::kFileRefused, "it has no glyd-packed.json"));
  EXPECT_THAT(Unpack(kFixture, model.folder, overwrite),
              Fails(errors::kFileRefused, "it has glyd-packed.json"));
  EXPECT_THAT(Pack(model.source.path(), model.folder / "config.json", overwrite),
              Fails(errors::kFileRefused, "not a folder"));
  for (const fs::path& folder : {model.folder, model.restored}) {
    const fs::path notes = model.scratch.Write(folder / "my/notes.txt", "mine");
    EXPECT_THAT(folder == model.folder ? model.Pack(overwrite) : model.Unpack(overwrite),
                Fails(errors::kFileRefused, "it has my/notes.txt"));
    EXPECT_EQ(fs::remove_all(notes.parent_path()), 2u);
  }
  EXPECT_TRUE(ContentsOf(model.scratch.path()) == before);

  // Another packed model, a damaged one, and a result that lacks a file.
  fs::remove_all(model.folder);
  fs::copy(kFixture, model.folder, fs::copy_options::recursive);
  EXPECT_OK(model.Pack(overwrite));
  model.scratch.Write("packed/glyd-packed.json", "");
  EXPECT_OK(model.Pack(overwrite));
  fs::remove(model.restored / "model.safetensors");
  EXPECT_OK(model.Unpack(overwrite));
  EXPECT_TRUE(ContentsOf(model.scratch.path()) == before);
}

TEST(Packing, NeverOverwritesAFineTuneOrAnEdit) {
  const PackedModel model;
  ASSERT_OK(model.Pack());
  ASSERT_OK(model.Unpack());
  for (const std::string name :
       {"restored/model.safetensors", "restored/config.json", "packed/config.json"}) {
    const std::string original = ReadWholeFile(model.scratch.path() / name);
    std::string changed = original;
    changed.back() ^= 1;
    const fs::path file = model.scratch.Write(name, changed);
    EXPECT_THAT(name.starts_with("packed") ? model.Pack({.overwrite = true})
                                           : model.Unpack({.overwrite = true}),
                Fails(errors::kFileRefused, file.filename().string() + " has other contents"));
    EXPECT_TRUE(ReadWholeFile(file) == changed);
    model.scratch.Write(name, original);
  }

  const auto edit = [&](int64_t done, int64_t total) {
    if (done == total) model.scratch.Write("restored/config.json", "mine");
    return absl::OkStatus();
  };
  EXPECT_THAT(model.Unpack({.overwrite = true, .progress = edit}),
              Fails(errors::kFileRefused, "config.json has other contents"));
  EXPECT_EQ(ReadWholeFile(model.restored / "config.json"), "mine");
}

TEST(Packing, NeverOverwritesLinksOrASnapshot) {
  const PackedModel model;
  ASSERT_OK(model.Pack());
  const fs::path snapshot = model.scratch.path() / "hub/models--a--b/snapshots/beef";
  ASSERT_OK(Unpack(model.folder, snapshot));
  EXPECT_THAT(Unpack(model.folder, snapshot, {.overwrite = true}),
              Fails(errors::kFileRefused, "Hugging Face cache"));
  fs::create_directory(model.restored);
  fs::create_symlink(snapshot / "config.json", model.restored / "config.json");
  EXPECT_THAT(model.Unpack({.overwrite = true}),
              Fails(errors::kFileRefused, "config.json is a link"));
}

class PackedPermissions : public testing::Test {
 protected:
  ~PackedPermissions() override { umask(umask_); }

  void Set(const char* name, int mode) const {
    fs::permissions(model_.source.path() / name, fs::perms(mode));
  }

  // Of everything that packing and then unpacking write.
  std::map<std::string, int> ModesWritten() const {
    EXPECT_OK(model_.Pack({.overwrite = true}));
    EXPECT_OK(model_.Unpack({.overwrite = true}));
    std::map<std::string, int> modes;
    for (const auto& entry : fs::recursive_directory_iterator(model_.scratch.path())) {
      modes[entry.path().lexically_relative(model_.scratch.path())] =
          static_cast<int>(entry.status().permissions());
    }
    return modes;
  }

  const mode_t umask_ = umask(022);
  const PackedModel model_;
};

TEST_F(PackedPermissions, AreNoWiderThanTheSources) {
  model_.source.Write("token.txt", "secret");
  model_.source.Write("private/extra.safetensors", "secret");
  Set(".", 0750);
  Set("config.json", 0666);
  Set("model.safetensors", 0640);
  Set("token.txt", 0600);
  Set("private", 0700);
  const std::map<std::string, int> expected = {{"packed", 0750},
                                               {"packed/config.json", 0644},
                                               {"packed/glyd-packed.json", 0600},
                                               {"packed/packed-00001.safetensors", 0640},
                                               {"packed/packed-00002.safetensors", 0600},
                                               {"packed/token.txt", 0600},
                                               {"restored", 0750},
                                               {"restored/config.json", 0644},
                                               {"restored/model.safetensors", 0640},
                                               {"restored/private", 0755},
                                               {"restored/private/extra.safetensors", 0600},
                                               {"restored/token.txt", 0600}};
  EXPECT_EQ(ModesWritten(), expected);

  fs::permissions(model_.restored / "config.json", fs::perms(0600));
  EXPECT_EQ(ModesWritten().at("restored/config.json"), 0600);
}

TEST_F(PackedPermissions, DoNotPassFromOneGroupToAnother) {
  Set("model.safetensors", 0640);
  if (chown((model_.source.path() / "model.safetensors").c_str(), geteuid(), getegid() + 1) != 0) {
    GTEST_SKIP() << "this user cannot give a file to another group";
  }
  EXPECT_EQ(ModesWritten().at("packed/packed-00001.safetensors"), 0600);
}

TEST(Packing, APrivateFolderStaysPrivate) {
  const PackedModel model;
  fs::create_directory(model.folder);
  fs::permissions(model.folder, fs::perms::owner_all);
  for (const bool overwrite : {false, true}) {
    ASSERT_OK(model.Pack({.overwrite = overwrite}));
    EXPECT_EQ(fs::status(model.folder).permissions(), fs::perms::owner_all);
  }
}

TEST(Packing, NeverWritesOverOrIntoTheSource) {
  const PackedModel model;
  ASSERT_OK(model.Pack());
  const fs::path link = model.scratch.path() / "link";
  fs::create_directory_symlink(model.source.path(), link);
  const Contents before = ContentsOf(model.source.path());
  const auto refused = Fails(errors::kBadArgument, "overlaps the source");
  for (const fs::path& folder : {model.source.path(), link, link / "inner", link / "a/../b/c"}) {
    EXPECT_THAT(Pack(model.source.path(), folder, {.overwrite = true}), refused);
  }
  EXPECT_TRUE(ContentsOf(model.source.path()) == before);
  for (const fs::path& folder : {model.folder, model.folder / "inner", model.scratch.path()}) {
    EXPECT_THAT(Unpack(model.folder, folder, {.overwrite = true}), refused);
  }
  // A source whose file lies in the folder that would be replaced.
  fs::remove(model.source.path() / "config.json");
  fs::create_symlink(model.folder / "config.json", model.source.path() / "config.json");
  EXPECT_THAT(model.Pack({.overwrite = true}), refused);
  EXPECT_OK(LoadValues(model.folder));
}

TEST(Packing, ASecondWriterIsTurnedAwayAndAFolderThatAppearsIsKept) {
  const PackedModel model;
  const auto meddle = [&](int64_t done, int64_t total) {
    EXPECT_THAT(model.Pack(), Fails(errors::kBusy, "another call is writing it"));
    if (done == total) model.scratch.Write("packed/notes.txt", "mine");
    return absl::OkStatus();
  };
  EXPECT_THAT(model.Pack({.overwrite = true, .progress = meddle}),
              Fails(errors::kFileRefused, "not an earlier result"));
  EXPECT_EQ(ContentsOf(model.scratch.path()), (Contents{{"packed/notes.txt", "mine"}}));
}

// Runs each test for packing, and for unpacking.
class InterruptedPacking : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    model_.source.Write("tokenizer.json", "{}");
    ASSERT_OK(model_.Pack());
    before_ = ContentsOf(source_);
  }
  void TearDown() override { EXPECT_TRUE(ContentsOf(source_) == before_); }

  absl::Status Write(const PackOptions& options = {}) const {
    return (GetParam() ? Pack : Unpack)(source_, folder_, options).status();
  }

  // Whether the process died, at its `call`th report of progress.
  bool WriteAndBeKilled(int call) const {
    const pid_t child = fork();
    if (child == 0) {
      const auto die = [&](int64_t, int64_t) {
        if (call-- == 0) raise(SIGKILL);
        return absl::OkStatus();
      };
      _exit(Write({.progress = die}).ok() ? 0 : 1);
    }
    int status = 0;
    EXPECT_EQ(waitpid(child, &status, 0), child);
    EXPECT_TRUE(WIFSIGNALED(status) ? WTERMSIG(status) == SIGKILL : WEXITSTATUS(status) == 0);
    return WIFSIGNALED(status);
  }

  absl::Status WriteToAFullDisk(rlim_t bytes) const {
    rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    const rlimit low = {bytes, usual.rlim_max};
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &low);
    const absl::Status status = Write({.overwrite = true});
    setrlimit(RLIMIT_FSIZE, &usual);
    std::signal(SIGXFSZ, handler);
    return status;
  }

  const PackedModel model_{/*tied=*/false, 2000};
  const fs::path source_ = GetParam() ? model_.source.path() : model_.folder;
  const ScratchFolder place_;
  const fs::path folder_ = place_.path() / "out";
  Contents before_;
};
INSTANTIATE_TEST_SUITE_P(, InterruptedPacking, testing::Bool(),
                         [](const auto& test) { return test.param ? "pack" : "unpack"; });

TEST_P(InterruptedPacking, AKillLeavesNothingThatLoadsAndTheNextRunClearsUp) {
  int kills = 0;
  for (; WriteAndBeKilled(kills); ++kills) {
    ASSERT_FALSE(fs::exists(folder_));
    ASSERT_FALSE(fs::is_empty(place_.path()));
    for (const auto& entry : fs::recursive_directory_iterator(place_.path())) {
      // Unpacking's last report follows its last byte, so that draft is a whole model.
      if (!LoadValues(entry.path()).ok()) continue;
      EXPECT_FALSE(GetParam());
      EXPECT_TRUE(ContentsOf(entry.path()) == ContentsOf(model_.source.path()));
    }
  }
  EXPECT_GE(kills, 4);
  EXPECT_OK(LoadValues(folder_));
  fs::remove_all(folder_);
  EXPECT_TRUE(fs::is_empty(place_.path()));
}

TEST_P(InterruptedPacking, AFullDiskLeavesNothingAndKeepsAnEarlierResult) {
  for (const rlim_t bytes : {0, 100, 20000}) {
    EXPECT_THAT(WriteToAFullDisk(bytes), Fails(errors::kFileRefused, "File too large"));
    EXPECT_TRUE(fs::is_empty(place_.path()));
  }
  ASSERT_OK(Write());
  const Contents earlier = ContentsOf(place_.path());
  EXPECT_THAT(WriteToAFullDisk(20000), Fails(errors::kFileRefused, "File too large"));
  EXPECT_TRUE(ContentsOf(place_.path()) == earlier);
}

// Windows refuses to move a folder that has an open file, which Wine does not imitate.
TEST_P(InterruptedPacking, ClosesEveryFileBeforeTheFolderMoves) {
  const Descriptor watcher(inotify_init1(IN_NONBLOCK));
  const fs::path draft = folder_.string() + ".glyd-partial/new";
  const auto watch = [&](int64_t, int64_t) {
    EXPECT_GE(inotify_add_watch(watcher.get(), draft.c_str(), IN_CLOSE_WRITE | IN_MOVE_SELF), 0);
    return absl::OkStatus();
  };
  ASSERT_OK(Write({.progress = watch}));
  std::vector<char> events(1 << 16);
  const ssize_t size = read(watcher.get(), events.data(), events.size());
  inotify_event event{};
  for (ssize_t at = 0; at < size; at += static_cast<ssize_t>(sizeof event + event.len)) {
    std::memcpy(&event, &events[at], sizeof event);
  }
  EXPECT_EQ(event.mask, IN_MOVE_SELF);
}

}  // namespace
}  // namespace glyd::packed
