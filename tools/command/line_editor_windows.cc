#include "tools/client/console.h"
#include "tools/client/os_windows.h"
#include "tools/command/console_input_windows.h"
#include "tools/command/line_editor.h"
#include "tools/command/terminal.h"

namespace glyd::cli {

const char LineEditor::kLeaveKey[] = "Ctrl-Z then Enter";
const char LineEditor::kSearchKey[] = "F8";

class LineEditor::Session {
 public:
  Session() {
    if (!screen_.is_open()) ThrowWindowsError(GetLastError(), "cannot write to the console");
  }

  // The console does not mark a paste. A line ending is taken to be part of one if more text
  // follows it at once, or if it came along with the line before.
  Ending Read(const char* prompt, std::string& line) {
    line.clear();
    for (WaitingInput before = WaitingInput::kNothing;; prompt = ". ", line += '\n') {
      WriteToConsole(HandleOf(screen_), prompt);
      std::string part;
      const Ending ending = ReadConsoleLine(part);
      if (ending == Ending::kCtrlC) WriteToConsole(HandleOf(screen_), "\n");
      if (ending != Ending::kEnter) return ending;
      line += part;
      const WaitingInput after = PeekConsoleLine();
      if (after == WaitingInput::kNothing && before != WaitingInput::kWholeLine) return ending;
      before = after;
    }
  }

 private:
  const CtrlC ctrl_c_;
  // Stdout may be piped and stderr logged, and the prompt must still be seen.
  const Descriptor screen_{HandleToLong(CreateFileW(L"CONOUT$", GENERIC_READ | GENERIC_WRITE,
                                                    FILE_SHARE_READ | FILE_SHARE_WRITE, nullptr,
                                                    OPEN_EXISTING, 0, nullptr))};
};

LineEditor::LineEditor() : session_(std::make_unique<Session>()) {}
LineEditor::~LineEditor() = default;

LineEditor::Ending LineEditor::Read(const char* prompt, std::string& line) {
  try {
    return session_->Read(prompt, line);
  } catch (const Failure& too_long) {
    // The conversation is worth more than the line.
    Note(std::string("glyd: ") + too_long.what());
    return Ending::kCtrlC;
  }
}

}  // namespace glyd::cli
