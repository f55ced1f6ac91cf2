#include "tools/command/terminal.h"

#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <iostream>

#include "tools/client/console.h"
#include "tools/command/input.h"

namespace glyd::cli {
namespace {

std::atomic<bool> ctrl_c_pressed = false;

}  // namespace

CtrlC::CtrlC() {
  ctrl_c_pressed = false;
  // Without SA_RESTART, so that a read of the terminal returns.
  struct sigaction action = {};
  action.sa_handler = [](int) { ctrl_c_pressed = true; };
  sigaction(SIGINT, &action, &before_);
}

CtrlC::~CtrlC() { sigaction(SIGINT, &before_, nullptr); }

bool CtrlC::pressed() const { return ctrl_c_pressed; }

bool InputIsTerminal() { return isatty(STDIN_FILENO); }

void PrintAside(std::string_view text) {
  std::string shown(text);
  if (isatty(STDERR_FILENO)) shown = "\033[2m" + WithControlsSpelt(text) + "\033[0m";
  std::fwrite(shown.data(), 1, shown.size(), stderr);
}

std::optional<std::string> ReadTurn() {
  std::optional<CtrlC> ctrl_c;
  if (InputIsTerminal()) ctrl_c.emplace();
  std::string turn;
  while (true) {
    if (ctrl_c) std::fputs(turn.empty() ? "\n> " : ". ", stderr);
    std::string line;
    if (!std::getline(std::cin, line)) break;
    if (line.ends_with('\r')) line.pop_back();
    turn += line;
    if (!line.ends_with('\\')) return WithoutByteOrderMark(turn);
    turn.back() = '\n';
  }
  if (ctrl_c && ctrl_c->pressed()) {
    std::cin.clear();
    std::clearerr(stdin);
    Note("\nCtrl-D or /exit leaves.");
    return "";
  }
  if (std::ferror(stdin)) ThrowSystemError("cannot read standard input");
  if (ctrl_c) Note("");
  return turn.empty() ? std::nullopt : std::optional(WithoutByteOrderMark(turn));
}

}  // namespace glyd::cli
