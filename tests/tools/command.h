// Runs the built `glyd` as a user does: from a shell, or at a terminal.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace glyd {

// Random weights, a tokenizer of single bytes, and a chat template.
inline constexpr char kChatModel[] = "tests/data/chat_model";

struct Outcome {
  int status = 0;  // 128 and up for a signal
  std::string out;
  std::string err;
};

// A word for the shell.
std::string Quoted(const std::filesystem::path& word);

// `arguments` go through bash, so they may redirect and pipe; the status is that of `glyd`.
Outcome Glyd(const std::string& arguments, std::string_view input = "");

// What a call that must succeed prints with --json.
nlohmann::json GlydJson(const std::string& arguments, std::string_view input = "");

void ExpectRefusal(const Outcome& outcome, int status, const std::string& words);

// `glyd` on a pseudo-terminal, which is its stdin, stdout and stderr.
class Terminal {
 public:
  explicit Terminal(const std::string& arguments);
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  void Type(std::string_view keys);

  void Signal(int number) const;

  // Whether the terminal is in its usual mode, in which the system echoes and edits lines.
  bool EchoesLines() const;

  // What is shown up to and including `text`. The test fails if that does not come.
  std::string ReadUntil(std::string_view text);

  // Reads on until the program sleeps at its prompt.
  std::string ReadUntilPrompt();

  // All that is shown until the program ends.
  std::string ReadAll();

  int ExitStatus();

 private:
  bool ReadMore();

  int master_ = -1;
  pid_t child_ = 0;
  std::string unread_;
};

}  // namespace glyd
