// Lines typed at a terminal, with editing, pasting, and a history that is kept only in memory.
#pragma once

#include <memory>
#include <string>

namespace glyd::cli {

// While one exists, what is typed between two reads is not shown, and waits whole for the next.
class LineEditor {
 public:
  enum class Ending { kEnter, kCtrlC, kEndOfInput };

  // What this system's users press to end the input, and to search the earlier lines.
  static const char kLeaveKey[];
  static const char kSearchKey[];

  LineEditor();
  ~LineEditor();

  // A paste is part of one line, which may then hold newlines. Bytes that are not UTF-8 are kept.
  Ending Read(const char* prompt, std::string& line);

 private:
  class Session;
  std::unique_ptr<Session> session_;
};

}  // namespace glyd::cli
