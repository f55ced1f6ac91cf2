// How a program speaks: results on stdout, all else on stderr, and an exit status.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "tools/client/handles.h"

namespace glyd::cli {

inline constexpr int kExitFailure = 1;
inline constexpr int kExitWrongCall = 2;

// Runs a program's body, and turns what it throws into a message and an exit status.
int RunProgram(const std::function<int()>& body);

// The text with its control characters spelt out, as \u001b, so that a terminal shows them and does
// not obey them. Tabs and line endings stay, and JSON keeps its meaning.
std::string WithControlsSpelt(std::string_view text);

// Writes to stdout at once, or throws. On a terminal, control characters are spelt out.
void Print(std::string_view text);

// A line on stderr, with control characters spelt out.
void Note(const std::string& line);

// Writes to stderr, dimmed and with control characters spelt out if that is a terminal.
void PrintAside(std::string_view text);

// Throws errno as a failure of `action`, such as "cannot read a.txt".
[[noreturn]] void ThrowSystemError(const std::string& action);

// Shows the progress of a call that is given `options`, if stderr is a terminal.
class ProgressBar {
 public:
  // `poll` is called whenever there is progress, shown or not.
  ProgressBar(const char* activity, glyd_options* options, std::function<void()> poll = {});
  // For a caller that advances it itself, and counts `units`, such as "lines", in place of bytes.
  ProgressBar(const char* activity, const char* units);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void Advance(int64_t done, int64_t total);

 private:
  const char* const activity_;
  const char* const units_ = nullptr;
  const std::function<void()> poll_;
  const bool shown_;
  int percent_ = -1;
};

// As Make, for a function that takes options last. They are the settings, with a progress bar.
template <class Handle>
Handle MakeWithProgress(const char* activity, const Settings& settings, auto function,
                        auto... arguments) {
  const Options options = MakeOptions(settings);
  ProgressBar bar(activity, options.get());
  return Make<Handle>(function, arguments..., options.get());
}

// Loads a model by name in that way. It says so when the model falls back to the CPU.
Model LoadModel(const std::string& name, const Settings& settings);

}  // namespace glyd::cli
