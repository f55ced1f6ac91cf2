#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <string>

#include "tools/client/console.h"
#include "tools/command/terminal.h"

namespace glyd::cli {
namespace {

std::atomic<bool> ctrl_c_pressed = false;

}  // namespace

CtrlC::CtrlC() {
  ctrl_c_pressed = false;
  before_ = std::signal(SIGINT, [](int) { ctrl_c_pressed = true; });
}

CtrlC::~CtrlC() { std::signal(SIGINT, before_); }

bool CtrlC::pressed() const { return ctrl_c_pressed; }

bool InputIsTerminal() { return isatty(STDIN_FILENO); }

bool InputIsPiped() {
  struct stat input;
  return fstat(STDIN_FILENO, &input) == 0 &&
         (S_ISFIFO(input.st_mode) || S_ISREG(input.st_mode) || S_ISSOCK(input.st_mode));
}

bool IsStandardInput(std::string_view path) {
  struct stat input, named;
  return path == "-" ||
         (fstat(STDIN_FILENO, &input) == 0 && stat(std::string(path).c_str(), &named) == 0 &&
          input.st_dev == named.st_dev && input.st_ino == named.st_ino);
}

void PrintAside(std::string_view text) {
  std::string shown(text);
  if (isatty(STDERR_FILENO)) shown = "\033[2m" + WithControlsSpelt(text) + "\033[0m";
  std::fwrite(shown.data(), 1, shown.size(), stderr);
}

}  // namespace glyd::cli
