// What is particular to Windows about names, and about replacing files and folders.
#include "core/checkpoint/locate.h"
#include "core/checkpoint/shards.h"
#include "core/files/json_file.h"
#include "core/files/os_output.h"
#include "core/files/os_paths.h"
#include "core/files/os_windows.h"
#include "tests/core/api/harness.h"

namespace glyd {
namespace {

namespace fs = std::filesystem;

absl::Status Replace(const fs::path& path, const std::string& text) {
  AtomicFile file(path);
  GLYD_RETURN_IF_ERROR(file.Open());
  GLYD_RETURN_IF_ERROR(file.Write(text.data(), text.size()));
  return file.Commit();
}

std::string TextOf(const fs::path& path) { return ReadTextFile(path, 100).value(); }

TEST(WindowsPathTest, IsUtf8WhateverTheCodePage) {
  ASSERT_NE(GetACP(), CP_UTF8);
  const std::string name = "模型 é 😀";
  EXPECT_EQ(fs::path(name).native(), L"模型 é 😀");
  EXPECT_EQ(fs::path(L"模型 é 😀").string(), name);
  EXPECT_THAT(LocateModel("absent \xff"), Fails(errors::kNotFound, "absent"));
}

TEST(WindowsPathTest, ModelsAndSequencesLiveAtAnyDepth) {
  const ScratchFolder scratch;
  const fs::path deep = scratch.path() / std::string(200, 'a') / std::string(200, 'b') / "模型 é";
  const std::string packed = (deep / "packed").string();
  const std::string restored = (deep / "restored").string();
  Owned<glyd_facts> facts;
  Must(glyd_model_pack(kChatModel, packed.c_str(), nullptr, facts.out()));
  Must(glyd_model_pack(kChatModel, packed.c_str(), Options({{"overwrite", 1}}), facts.out()));
  Must(glyd_model_unpack(packed.c_str(), restored.c_str(), nullptr, facts.out()));
  EXPECT_THAT(ListFolder(deep), testing::ElementsAre(packed, restored));

  Owned<glyd_model> model;
  Must(glyd_model_load(restored.c_str(), Options({{"device", "cpu"}}), model.out()));
  const std::string saved = (deep / "会話").string();
  Must(glyd_sequence_save(NewSequence(model, {5, 6, 7}), saved.c_str(), nullptr));
  Owned<glyd_sequence> sequence;
  Must(glyd_sequence_restore(model, saved.c_str(), nullptr, sequence.out()));
  EXPECT_EQ(TokensOf(sequence), Tokens({5, 6, 7}));
}

TEST(WindowsPathTest, TakesTheLongFormOnlyOnce) {
  EXPECT_EQ(LongPath("C:/a/../b"), LR"(\\?\C:\b)");
  EXPECT_EQ(LongPath(R"(\\?\C:\b)"), LR"(\\?\C:\b)");
  EXPECT_EQ(LongPath("//./NUL"), LR"(\\.\NUL)");
}

TEST(WindowsPathTest, ANameInAModelsFilesCannotLeaveItsFolder) {
  for (const char* name : {R"(..\a)", R"(a\..\..\b)", "C:a", "C:/a", R"(\a)", "/a", "a:stream",
                           "a.", ".. ", "a /b", "NUL", "b/con.txt", "COM1 .json", "a*"}) {
    EXPECT_FALSE(StaysInFolder(name)) << name;
  }
  for (const char* name : {"a", "./a", "a/b.c", "console", "COM10", ".gitattributes", "模型"}) {
    EXPECT_TRUE(StaysInFolder(name)) << name;
  }
}

TEST(WindowsPathTest, TheHubsCacheIsWhereItsClientPutsIt) {
  const ScratchFolder scratch;
  const auto set = [](const wchar_t* name, const wchar_t* value) {
    ASSERT_TRUE(SetEnvironmentVariableW(name, value) || value == nullptr);
  };
  for (const auto* name :
       {L"HF_HUB_CACHE", L"HUGGINGFACE_HUB_CACHE", L"HF_HOME", L"XDG_CACHE_HOME"}) {
    set(name, nullptr);
  }
  const fs::path home = scratch.path() / "用户";
  const fs::path own_home = HomeFolder();
  set(L"USERPROFILE", home.c_str());
  const auto download = [&](const std::string& cache) {
    scratch.Write("用户/" + cache + "/models--a--b/refs/main", "c");
    return scratch.Write("用户/" + cache + "/models--a--b/snapshots/c/config.json", "")
        .parent_path();
  };
  const fs::path usual = download(".cache/huggingface/hub");
  const fs::path other = download("other/hub");
  EXPECT_TRUE(AreSameFile(LocateModel("a/b").value(), usual));
  for (const wchar_t* spelling :
       {LR"(~\other)", LR"(%USERPROFILE%\other)", L"$USERPROFILE/other"}) {
    set(L"HF_HOME", spelling);
    EXPECT_TRUE(AreSameFile(LocateModel("a/b").value(), other));
  }
  set(L"HF_HOME", nullptr);
  set(L"USERPROFILE", own_home.c_str());
}

TEST(WindowsFileTest, IsReplacedWholeOrNotAtAll) {
  const ScratchFolder scratch;
  const fs::path path = scratch.Write("file", "old");
  {
    AtomicFile first(path);
    AtomicFile second(path);
    ASSERT_OK(first.Open());
    ASSERT_OK(second.Open());
    ASSERT_OK(first.Write("never", 5));
    ASSERT_OK(second.Write("ne", 2));
    ASSERT_OK(second.Write("w", 1));
    EXPECT_EQ(TextOf(path), "old");
    ASSERT_OK(second.Commit());
  }
  EXPECT_EQ(TextOf(path), "new");
  EXPECT_THAT(ListFolder(scratch.path()), testing::ElementsAre(path));
  EXPECT_THAT(Replace(scratch.path(), ""), Fails(errors::kFileRefused, "not a regular file"));
  EXPECT_THAT(Replace("NUL", ""), Fails(errors::kFileRefused, "not a regular file"));
  EXPECT_THAT(Replace(scratch.path() / "no/file", ""), Fails(errors::kNotFound, "file"));
}

TEST(WindowsFileTest, AKilledWriterLeavesNothing) {
  // The child runs this test from its start, so both must come to the same name.
  const fs::path folder = fs::temp_directory_path() / "glyd-test-killed-writer";
  fs::create_directories(folder);
  ASSERT_OK(Replace(folder / "file", "old"));
  const auto killed = [&] {
    AtomicFile file(folder / "file");
    if (file.Open().ok() && file.Write("new", 3).ok()) TerminateProcess(GetCurrentProcess(), 9);
  };
  EXPECT_EXIT(killed(), testing::ExitedWithCode(9), "");
  EXPECT_THAT(ListFolder(folder), testing::ElementsAre(folder / "file"));
  EXPECT_EQ(TextOf(folder / "file"), "old");
  fs::remove_all(folder);
}

TEST(WindowsFileTest, IsPrivateWhenSavedAndStaysSoWhenPacked) {
  const ScratchFolder scratch;
  const auto is_private = [](const fs::path& path) { return Access::Of(path).ModeFor(0) == 0700; };
  const fs::path source = CopyChatModel(scratch);
  ASSERT_FALSE(is_private(source / "config.json"));
  ASSERT_OK(Replace(source / "notes", "secret"));
  EXPECT_TRUE(is_private(source / "notes"));

  const fs::path packed = scratch.path() / "packed";
  Owned<glyd_facts> facts;
  Must(glyd_model_pack(source.string().c_str(), packed.string().c_str(), nullptr, facts.out()));
  EXPECT_TRUE(is_private(packed / "notes"));
  EXPECT_FALSE(is_private(packed / "config.json"));
}

TEST(WindowsFileTest, CannotBeWrittenWhileItIsRead) {
  const ScratchFolder scratch;
  const fs::path path = scratch.Write("file", "text");
  const auto open_to_write = [&] {
    return OpenFile(LongPath(path), GENERIC_WRITE, kShareAll, OPEN_EXISTING);
  };
  {
    ASSERT_OK_AND_ASSIGN(const InputFile file, InputFile::Open(path));
    EXPECT_FALSE(open_to_write().is_open());
    char bytes[5];
    EXPECT_THAT(file.Read(1, 4, bytes), Fails(errors::kDamaged, "ends at byte 4 of 5"));
  }
  const Descriptor writer = open_to_write();
  EXPECT_THAT(InputFile::Open(path), Fails(errors::kDamaged, "once nothing is writing it"));
}

TEST(WindowsFolderTest, HasOneWriterAtATime) {
  const ScratchFolder scratch;
  {
    AtomicFolder first(scratch.path() / "out");
    ASSERT_OK(first.Open());
    EXPECT_THAT(AtomicFolder(scratch.path() / "out").Open(), Fails(errors::kBusy, "another call"));
    ASSERT_OK(OutputFile::Create(first.draft() / "inner/file"));
  }
  EXPECT_THAT(ListFolder(scratch.path()), testing::IsEmpty());
}

}  // namespace
}  // namespace glyd
