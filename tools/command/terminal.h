// The user's side of a conversation: typed lines, Ctrl-C, and asides.
#pragma once

#include <csignal>
#include <optional>
#include <string>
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
  struct sigaction before_;
};

bool InputIsTerminal();

// Writes to stderr, dimmed and with control characters spelt out if that is a terminal.
void PrintAside(std::string_view text);

// The next line of standard input, and those that a final backslash joins to it. It is empty where
// Ctrl-C dropped it at a terminal, and absent at the end of the input.
std::optional<std::string> ReadTurn();

}  // namespace glyd::cli
