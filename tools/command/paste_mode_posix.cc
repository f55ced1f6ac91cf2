#include "tools/command/paste_mode_posix.h"

#include <termios.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <string_view>
#include <tuple>

namespace glyd::cli {
namespace {

constexpr int kSignals[] = {SIGHUP, SIGQUIT, SIGTERM, SIGTSTP};

int screen_descriptor = -1;
termios usual_settings;
std::atomic<bool> resumed = false;

void SwitchPaste(bool on) {
  const std::string_view code = on ? "\033[?2004h" : "\033[?2004l";
  std::ignore = write(screen_descriptor, code.data(), code.size());
}

void OnSignal(int number);

void Catch(int number) {
  struct sigaction action = {};
  action.sa_handler = OnSignal;
  action.sa_flags = SA_RESTART | SA_NODEFER | SA_RESETHAND;
  sigaction(number, &action, nullptr);
}

void OnSignal(int number) {
  const int error = errno;
  termios editing;
  tcgetattr(STDIN_FILENO, &editing);
  // In the background, these would stop the program instead.
  if (tcgetpgrp(STDIN_FILENO) == getpgrp()) {
    SwitchPaste(false);
    tcsetattr(STDIN_FILENO, TCSANOW, &usual_settings);
  }
  raise(number);
  // Only a suspended program gets here, once it is resumed.
  Catch(number);
  tcsetattr(STDIN_FILENO, TCSANOW, &editing);
  SwitchPaste(true);
  resumed = true;
  errno = error;
}

}  // namespace

PasteMode::PasteMode(int screen) {
  screen_descriptor = screen;
  tcgetattr(STDIN_FILENO, &usual_settings);
  for (const int number : kSignals) {
    if (std::signal(number, SIG_IGN) != SIG_IGN) Catch(number);
  }
  SwitchPaste(true);
}

PasteMode::~PasteMode() {
  SwitchPaste(false);
  for (const int number : kSignals) {
    if (std::signal(number, SIG_IGN) != SIG_IGN) std::signal(number, SIG_DFL);
  }
}

bool PasteMode::TakeResumed() { return resumed.exchange(false); }

}  // namespace glyd::cli
