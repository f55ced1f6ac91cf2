#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "tools/client/console.h"
#include "tools/command/process.h"

namespace glyd::cli {

std::optional<bool> RunWithoutOutput(std::vector<std::string> arguments) {
  std::vector<char*> pointers(arguments.size() + 1);
  for (size_t i = 0; i < arguments.size(); ++i) pointers[i] = arguments[i].data();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  const int error = posix_spawnp(&child, pointers[0], &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error == ENOENT) return std::nullopt;
  errno = error;
  if (error != 0) ThrowSystemError("cannot start " + arguments[0]);
  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) ThrowSystemError("cannot wait for " + arguments[0]);
  }
  return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

void BecomeProgram(const char* name, char** arguments) {
  std::string program = std::filesystem::read_symlink("/proc/self/exe").parent_path() / name;
  arguments[0] = program.data();
  execv(program.c_str(), arguments);
  ThrowSystemError("cannot start " + program);
}

}  // namespace glyd::cli
