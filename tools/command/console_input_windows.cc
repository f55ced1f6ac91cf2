#include "tools/command/console_input_windows.h"

#include <vector>

#include "absl/cleanup/cleanup.h"
#include "tools/client/handles.h"
#include "tools/client/os_windows.h"

namespace glyd::cli {
namespace {

// The console drops what does not fit the reader's buffer.
constexpr size_t kMaxLineLength = 1'000'000;
constexpr DWORD kRoom = kMaxLineLength + 16;
constexpr DWORD kPasteGapMilliseconds = 50;
constexpr wchar_t kCtrlD = 4, kCtrlZ = 26;

WaitingInput PeekNow() {
  std::vector<INPUT_RECORD> events;
  WaitingInput waiting = WaitingInput::kNothing;
  // Looking at all that waits, for each line of a paste, would take quadratic time.
  for (DWORD count = 0; count == events.size();) {
    events.resize(2 * count + 256);
    if (!PeekConsoleInputW(HandleOfStream(stdin), events.data(), static_cast<DWORD>(events.size()),
                           &count)) {
      break;
    }
    for (DWORD i = 0; i < count; ++i) {
      const KEY_EVENT_RECORD& key = events[i].Event.KeyEvent;
      if (events[i].EventType != KEY_EVENT || !key.bKeyDown) continue;
      if (key.uChar.UnicodeChar == '\r') return WaitingInput::kWholeLine;
      if (key.uChar.UnicodeChar != 0) waiting = WaitingInput::kPartOfLine;
    }
  }
  return waiting;
}

}  // namespace

LineEditor::Ending ReadConsoleLine(std::string& line) {
  const HANDLE console = HandleOfStream(stdin);
  DWORD mode = 0;
  GetConsoleMode(console, &mode);
  const absl::Cleanup restore = [&] { SetConsoleMode(console, mode); };
  SetConsoleMode(console, (mode | ENABLE_PROCESSED_INPUT | ENABLE_LINE_INPUT | ENABLE_ECHO_INPUT) &
                              ~ENABLE_VIRTUAL_TERMINAL_INPUT);

  static std::vector<wchar_t> buffer(kRoom);
  DWORD count = 0;
  SetLastError(ERROR_SUCCESS);
  if (!ReadConsoleW(console, buffer.data(), kRoom, &count, nullptr) || count == 0) {
    return GetLastError() == ERROR_OPERATION_ABORTED ? LineEditor::Ending::kCtrlC
                                                     : LineEditor::Ending::kEndOfInput;
  }
  std::wstring_view typed(buffer.data(), count);
  while (typed.ends_with('\n') || typed.ends_with('\r')) typed.remove_suffix(1);
  if (typed.size() > kMaxLineLength) {
    FlushConsoleInputBuffer(console);
    throw Failure(GLYD_ERROR_LIMIT, "a line at the console may have " +
                                        std::to_string(kMaxLineLength) + " characters; use --file");
  }
  if (typed.size() == 1 && (typed[0] == kCtrlZ || typed[0] == kCtrlD)) {
    return LineEditor::Ending::kEndOfInput;
  }
  line = ToUtf8(typed);
  return LineEditor::Ending::kEnter;
}

WaitingInput PeekConsoleLine() {
  if (const WaitingInput waiting = PeekNow(); waiting == WaitingInput::kWholeLine) return waiting;
  Sleep(kPasteGapMilliseconds);
  return PeekNow();
}

}  // namespace glyd::cli
