// The terminal and standard input: Ctrl-C, asides, and what is at the other end.
#pragma once

#include <string_view>

namespace glyd::cli {

// While one exists, Ctrl-C is noted here instead of ending the program.
class CtrlC {
 public:
  CtrlC();
  CtrlC(const CtrlC&) = delete;
  CtrlC& operator=(const CtrlC&) = delete;
  ~CtrlC();

  bool pressed() const;

 private:
  void (*before_)(int);
};

bool InputIsTerminal();

// Whether standard input is a pipe or a file, and not a terminal, /dev/null or closed.
bool InputIsPiped();

// Whether reading `path` reads standard input.
bool IsStandardInput(std::string_view path);

// Writes to stderr, dimmed and with control characters spelt out if that is a terminal.
void PrintAside(std::string_view text);

}  // namespace glyd::cli
