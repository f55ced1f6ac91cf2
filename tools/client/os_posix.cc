#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <string>

#include "tools/client/console.h"
#include "tools/client/os.h"

namespace glyd::cli {

void PrepareStreams() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

void UseUtf8Arguments(int&, char**&) {}

bool IsTerminal(FILE* stream) { return isatty(fileno(stream)); }

bool WriteToStdout(std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(STDOUT_FILENO, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(written);
    } else if (errno == EPIPE) {
      return false;
    } else if (errno != EINTR) {
      ThrowSystemError("cannot write the output");
    }
  }
  return true;
}

void WriteToStderr(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

void WriteDimmed(std::string_view text) {
  WriteToStderr("\033[2m" + std::string(text) + "\033[0m");
}

void EraseLine() { WriteToStderr("\r\033[K"); }

}  // namespace glyd::cli
