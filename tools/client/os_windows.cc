#include "tools/client/os_windows.h"

#include <fcntl.h>
#include <io.h>

#include <algorithm>
#include <new>
#include <vector>

#include "kernels/base/os_error_windows.h"
#include "tools/client/handles.h"
#include "tools/client/os.h"

// The C library's own parser. CommandLineToArgvW would load the desktop's libraries, and a process
// that has those is no longer told of a shutdown.
extern "C" int __wgetmainargs(int* count, wchar_t*** words, wchar_t*** environment,
                              int expand_wildcards, int* new_mode);

namespace glyd::cli {
namespace {

constexpr size_t kMostInOneWrite = 1 << 20;

bool WriteToStream(FILE* stream, std::string_view text) {
  const HANDLE handle = HandleOfStream(stream);
  if (IsTerminal(stream)) return WriteToConsole(handle, text);
  for (DWORD written = 0; !text.empty(); text.remove_prefix(written)) {
    const auto size = static_cast<DWORD>(std::min(text.size(), kMostInOneWrite));
    if (!WriteFile(handle, text.data(), size, &written, nullptr)) return false;
  }
  return true;
}

}  // namespace

std::wstring ToUtf16(std::string_view text) {
  std::wstring wide(text.size(), 0);
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), static_cast<int>(text.size()),
                                  wide.data(), static_cast<int>(wide.size())));
  return wide;
}

std::string ToUtf8(std::wstring_view text) {
  std::string narrow(3 * text.size(), 0);
  narrow.resize(WideCharToMultiByte(CP_UTF8, 0, text.data(), static_cast<int>(text.size()),
                                    narrow.data(), static_cast<int>(narrow.size()), nullptr,
                                    nullptr));
  return narrow;
}

HANDLE HandleOfStream(FILE* stream) {
  return reinterpret_cast<HANDLE>(_get_osfhandle(_fileno(stream)));
}

void ThrowWindowsError(DWORD error, const std::string& action) {
  throw Failure(GLYD_ERROR_FILE, action + ": " + DescribeError(error));
}

bool WriteToConsole(HANDLE console, std::string_view text) {
  const std::wstring wide = ToUtf16(text);
  DWORD written = 0;
  return WriteConsoleW(console, wide.data(), static_cast<DWORD>(wide.size()), &written, nullptr);
}

void PrepareStreams() {
  for (FILE* stream : {stdin, stdout, stderr}) _setmode(_fileno(stream), _O_BINARY);
}

void UseUtf8Arguments(int& argc, char**& argv) {
  static std::vector<std::string> words;
  static std::vector<char*> pointers;
  wchar_t** wide = nullptr;
  wchar_t** environment = nullptr;
  int new_mode = 0;
  if (__wgetmainargs(&argc, &wide, &environment, 0, &new_mode) != 0) throw std::bad_alloc();
  words.resize(argc);
  pointers.resize(argc + 1);
  for (int i = 0; i < argc; ++i) pointers[i] = (words[i] = ToUtf8(wide[i])).data();
  argv = pointers.data();
}

// _isatty would take NUL for one. A console that was opened only for writing tells no mode.
bool IsTerminal(FILE* stream) {
  const HANDLE handle = HandleOfStream(stream);
  DWORD mode = 0;
  return GetFileType(handle) == FILE_TYPE_CHAR &&
         (GetConsoleMode(handle, &mode) || WriteToConsole(handle, ""));
}

bool WriteToStdout(std::string_view text) {
  if (WriteToStream(stdout, text)) return true;
  const DWORD error = GetLastError();
  if (error == ERROR_NO_DATA || error == ERROR_BROKEN_PIPE || error == ERROR_PIPE_NOT_CONNECTED) {
    return false;
  }
  ThrowWindowsError(error, "cannot write the output");
}

void WriteToStderr(std::string_view text) { WriteToStream(stderr, text); }

// Escape sequences would need a mode that stays changed if the program is killed.
void WriteDimmed(std::string_view text) {
  constexpr WORD kForeground = 0xf;
  const HANDLE console = HandleOfStream(stderr);
  CONSOLE_SCREEN_BUFFER_INFO screen;
  if (!GetConsoleScreenBufferInfo(console, &screen)) return WriteToStderr(text);
  SetConsoleTextAttribute(console, (screen.wAttributes & ~kForeground) | FOREGROUND_INTENSITY);
  WriteToStderr(text);
  SetConsoleTextAttribute(console, screen.wAttributes);
}

void EraseLine() {
  const HANDLE console = HandleOfStream(stderr);
  CONSOLE_SCREEN_BUFFER_INFO screen;
  if (!GetConsoleScreenBufferInfo(console, &screen)) return;
  const COORD start = {0, screen.dwCursorPosition.Y};
  DWORD erased = 0;
  FillConsoleOutputCharacterW(console, L' ', screen.dwSize.X, start, &erased);
  SetConsoleCursorPosition(console, start);
}

}  // namespace glyd::cli
