// What a save replaces, and what a killed one leaves.
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <functional>
#include <thread>

#include "core/files/os.h"
#include "tests/support/testing.h"

namespace glyd {
namespace {

namespace fs = std::filesystem;

absl::Status SaveText(
    const fs::path& path, const std::string& text,
    const std::function<void()>& before_commit = [] {}) {
  AtomicFile file(path);
  GLYD_RETURN_IF_ERROR(file.Open());
  GLYD_RETURN_IF_ERROR(file.Write(text.data(), text.size()));
  before_commit();
  return file.Commit();
}

void SaveAndBeKilled(const fs::path& path) {
  const pid_t child = fork();
  if (child == 0) _exit(SaveText(path, "secret", [] { raise(SIGKILL); }).ok());
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  ASSERT_TRUE(WIFSIGNALED(status));
}

// Makes this thread's file systems answer as NFS does, which has no files without names.
bool ForbidNamelessFiles() {
  sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 3),
                         BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
                         BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, O_TMPFILE & ~O_DIRECTORY, 0, 1),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EOPNOTSUPP),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const sock_fprog program = {std::size(steps), steps};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

TEST(AtomicFile, AKilledSaveLeavesNothing) {
  const ScratchFolder folder;
  const int probe = open(folder.path().c_str(), O_TMPFILE | O_WRONLY, 0600);
  if (probe < 0) GTEST_SKIP() << "this file system has no files without names";
  close(probe);
  const fs::path path = folder.path() / "chat";
  SaveAndBeKilled(path);
  EXPECT_TRUE(fs::is_empty(folder.path()));
  ASSERT_OK(SaveText(path, "earlier"));
  SaveAndBeKilled(path);
  EXPECT_THAT(ListFolder(folder.path()), testing::ElementsAre(path));
  EXPECT_EQ(ReadWholeFile(path), "earlier");
}

TEST(AtomicFile, WhereFilesNeedNamesTheNextSaveClearsUpButSparesOneAtWork) {
  const ScratchFolder folder;
  const fs::path path = folder.path() / "chat";
  bool imitated = false;
  std::thread([&] {
    imitated = ForbidNamelessFiles();
    if (!imitated) return;
    for (int kill = 0; kill < 3; ++kill) SaveAndBeKilled(path);
    EXPECT_EQ(ListFolder(folder.path()).size(), 1);
    EXPECT_OK(SaveText(path, "outer", [&] { EXPECT_OK(SaveText(path, "inner")); }));
    AtomicFile dropped(path);
    EXPECT_OK(dropped.Open());
  }).join();
  if (!imitated) GTEST_SKIP() << "seccomp is not available";
  EXPECT_THAT(ListFolder(folder.path()), testing::ElementsAre(path));
  EXPECT_EQ(ReadWholeFile(path), "outer");
  EXPECT_EQ(fs::status(path).permissions(), fs::perms(0600));
}

TEST(AtomicFile, WritesWhereLinksLead) {
  const ScratchFolder folder;
  const fs::path link = folder.path() / "link";
  const fs::path target = folder.path() / "store" / std::string(255, 'a');
  fs::create_directory(target.parent_path());
  fs::create_symlink("store/next", link);
  fs::create_symlink(target.filename(), folder.path() / "store/next");
  for (const char* text : {"to a file that is not there yet", "over it"}) {
    ASSERT_OK(SaveText(link, text));
    EXPECT_EQ(ReadWholeFile(target), text);
    EXPECT_EQ(fs::status(target).permissions(), fs::perms(0600));
    EXPECT_TRUE(fs::is_symlink(link));
    EXPECT_EQ(ListFolder(target.parent_path()).size(), 2);
  }
  fs::create_symlink("loop", folder.path() / "loop");
  EXPECT_THAT(SaveText(folder.path() / "loop", ""),
              Fails(errors::kFileRefused, "loop: Too many levels"));
}

TEST(AtomicFile, LeavesAReaderWithTheEarlierFile) {
  const ScratchFolder folder;
  const fs::path path = folder.Write("chat", "old");
  ASSERT_OK_AND_ASSIGN(const InputFile reader, InputFile::Open(path));
  ASSERT_OK(SaveText(path, "new"));
  std::string text(3, ' ');
  EXPECT_OK(reader.Read(0, 3, text.data()));
  EXPECT_EQ(text, "old");
}

}  // namespace
}  // namespace glyd
