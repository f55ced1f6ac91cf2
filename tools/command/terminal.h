// The user's side of a conversation: typed lines, and Ctrl-C.
#pragma once

#include <csignal>
#include <optional>
#include <string>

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

// The next line of standard input, and those that a final backslash joins to it. It is empty where
// Ctrl-C dropped it at a terminal, and absent at the end of the input.
std::optional<std::string> ReadTurn();

}  // namespace glyd::cli
