#include <io.h>

#include <atomic>

#include "core/files/os_paths.h"
#include "tools/client/os.h"
#include "tools/client/os_windows.h"
#include "tools/command/console_input_windows.h"
#include "tools/command/terminal.h"

namespace glyd::cli {
namespace {

std::atomic<bool> ctrl_c_pressed = false;

BOOL WINAPI NoteCtrlC(DWORD event) {
  if (event == CTRL_C_EVENT) ctrl_c_pressed = true;
  return event == CTRL_C_EVENT;
}

// Windows has no names for these, so Linux's serve.
FILE* StandardStreamNamed(std::string_view path) {
  if (path == "/dev/stdin") return stdin;
  if (path == "/dev/stdout") return stdout;
  return path == "/dev/stderr" ? stderr : nullptr;
}

}  // namespace

CtrlC::CtrlC() {
  ctrl_c_pressed = false;
  SetConsoleCtrlHandler(NoteCtrlC, TRUE);
}

CtrlC::~CtrlC() { SetConsoleCtrlHandler(NoteCtrlC, FALSE); }

bool CtrlC::pressed() const { return ctrl_c_pressed; }

bool InputIsPiped() {
  const DWORD type = GetFileType(HandleOfStream(stdin));
  return type == FILE_TYPE_PIPE || type == FILE_TYPE_DISK;
}

bool IsStandardInput(std::string_view path) {
  if (path == "-" || StandardStreamNamed(path) == stdin) return true;
  const HANDLE input = HandleOfStream(stdin);
  return GetFileType(input) == FILE_TYPE_DISK && KindOf(path) == FileKind::kFile &&
         AreSameFile(input, HandleOf(OpenToAsk(path)));
}

FILE* OpenStream(const std::string& path, const char* mode) {
  if (FILE* standard = StandardStreamNamed(path)) return _fdopen(_dup(_fileno(standard)), mode);
  return _wfopen(LongPath(path).c_str(), ToUtf16(mode).c_str());
}

// As bytes, a console would give its code page, and would have no end.
std::string ReadBlock(FILE* stream) {
  std::string block;
  if (IsTerminal(stream)) {
    LineEditor::Ending ending = LineEditor::Ending::kCtrlC;
    // Ctrl-C ends the program, but from another thread.
    while (ending == LineEditor::Ending::kCtrlC) ending = ReadConsoleLine(block);
    return ending == LineEditor::Ending::kEnter ? block + '\n' : "";
  }
  block.resize(kBlockBytes);
  block.resize(std::fread(block.data(), 1, block.size(), stream));
  return block;
}

}  // namespace glyd::cli
