#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <string>

#include "tools/command/terminal.h"

namespace glyd::cli {
namespace {

std::atomic<bool> ctrl_c_pressed = false;
int ctrl_c_holders = 0;
void (*usual_handler)(int) = SIG_DFL;

}  // namespace

CtrlC::CtrlC() {
  ctrl_c_pressed = false;
  if (ctrl_c_holders++ == 0)
    usual_handler = std::signal(SIGINT, [](int) { ctrl_c_pressed = true; });
}

CtrlC::~CtrlC() {
  if (--ctrl_c_holders == 0) std::signal(SIGINT, usual_handler);
}

bool CtrlC::pressed() const { return ctrl_c_pressed; }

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

FILE* OpenStream(const std::string& path, const char* mode) {
  return std::fopen(path.c_str(), mode);
}

std::string ReadBlock(FILE* stream) {
  std::string block(kBlockBytes, '\0');
  block.resize(std::fread(block.data(), 1, block.size(), stream));
  return block;
}

}  // namespace glyd::cli
