// Bracketed paste, in which the terminal marks the start and the end of what is pasted.
#pragma once

namespace glyd::cli {

// The mode is on while one exists. If a signal ends or suspends the program meanwhile, the terminal
// first gets back the settings that it had when this was made.
class PasteMode {
 public:
  explicit PasteMode(int screen);
  PasteMode(const PasteMode&) = delete;
  PasteMode& operator=(const PasteMode&) = delete;
  ~PasteMode();

  // Whether the program has been resumed since the last call, so that its line has left the screen.
  bool TakeResumed();
};

}  // namespace glyd::cli
