#include "tests/tools/command.h"

#include <poll.h>
#include <pty.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <thread>

#include "absl/strings/str_replace.h"
#include "tests/support/testing.h"

namespace glyd {
namespace {

constexpr int kPatienceMilliseconds = 60000;

// Found from the test's own place, so that a build folder can be moved to another machine.
std::string Program() {
  return Quoted(std::filesystem::read_symlink("/proc/self/exe").parent_path() / "../glyd");
}

int ShellStatus(int status) {
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace

std::string Quoted(const std::filesystem::path& word) {
  return "'" + absl::StrReplaceAll(word.string(), {{"'", "'\\''"}}) + "'";
}

Outcome Glyd(const std::string& arguments, std::string_view input) {
  const ScratchFolder folder;
  const std::string line = "bash -o pipefail -c " + Quoted(Program() + " " + arguments) + " <" +
                           Quoted(folder.Write("in", input)) + " >" +
                           Quoted(folder.path() / "out") + " 2>" + Quoted(folder.path() / "err");
  const int status = ShellStatus(std::system(line.c_str()));
  return {status, ReadWholeFile(folder.path() / "out"), ReadWholeFile(folder.path() / "err")};
}

nlohmann::json GlydJson(const std::string& arguments, std::string_view input) {
  const size_t after_command = std::min(arguments.find(' '), arguments.size());
  const Outcome outcome = Glyd(std::string(arguments).insert(after_command, " --json"), input);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return nlohmann::json::parse(outcome.out);
}

void ExpectRefusal(const Outcome& outcome, int status, const std::string& words) {
  EXPECT_EQ(outcome.status, status) << outcome.err;
  EXPECT_THAT(outcome.err, testing::HasSubstr(words));
  EXPECT_EQ(outcome.out, "");
}

Terminal::Terminal(const std::string& arguments) {
  const std::string line =
      "TERM=xterm EDITRC=/dev/null LC_ALL=C exec " + Program() + " " + arguments;
  child_ = forkpty(&master_, nullptr, nullptr, nullptr);
  if (child_ == 0) {
    execlp("bash", "bash", "-c", line.c_str(), nullptr);
    _exit(127);
  }
  EXPECT_GT(child_, 0);
}

Terminal::~Terminal() {
  if (child_ > 0 && kill(child_, SIGKILL) == 0) waitpid(child_, nullptr, 0);
  close(master_);
}

void Terminal::Type(std::string_view keys) {
  EXPECT_EQ(write(master_, keys.data(), keys.size()), std::ssize(keys));
}

void Terminal::Signal(int number) const { EXPECT_EQ(kill(child_, number), 0); }

bool Terminal::EchoesLines() const {
  termios settings;
  EXPECT_EQ(tcgetattr(master_, &settings), 0);
  return (settings.c_lflag & ICANON) && (settings.c_lflag & ECHO);
}

bool Terminal::ReadMore() {
  pollfd waited = {.fd = master_, .events = POLLIN};
  char block[4096];
  const ssize_t size =
      poll(&waited, 1, kPatienceMilliseconds) > 0 ? read(master_, block, sizeof block) : 0;
  if (size > 0) unread_.append(block, size);
  return size > 0;
}

std::string Terminal::ReadUntil(std::string_view text) {
  while (unread_.find(text) == unread_.npos) {
    if (ReadMore()) continue;
    ADD_FAILURE() << "no \"" << text << "\" in: " << unread_;
    return std::exchange(unread_, "");
  }
  std::string shown = unread_.substr(0, unread_.find(text) + text.size());
  unread_.erase(0, shown.size());
  return shown;
}

std::string Terminal::ReadUntilPrompt() {
  std::string shown = ReadUntil("\r\n\r\n> ");
  const std::string stat = "/proc/" + std::to_string(child_) + "/stat";
  while (ReadWholeFile(stat).find(") R ") != stat.npos) std::this_thread::yield();
  return shown;
}

std::string Terminal::ReadAll() {
  while (ReadMore()) continue;
  return std::exchange(unread_, "");
}

int Terminal::ExitStatus() {
  ReadAll();
  close(std::exchange(master_, -1));
  int status = 0;
  EXPECT_GT(waitpid(std::exchange(child_, 0), &status, 0), 0);
  return ShellStatus(status);
}

}  // namespace glyd
