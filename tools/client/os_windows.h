// What the programs' files for Windows share.
#pragma once

#include <cstdio>
#include <string>
#include <string_view>

#include "core/files/os_windows.h"

namespace glyd::cli {

std::wstring ToUtf16(std::string_view text);
std::string ToUtf8(std::wstring_view text);

HANDLE HandleOfStream(FILE* stream);

// Throws a value of GetLastError() as a failure of `action`, such as "cannot start hf".
[[noreturn]] void ThrowWindowsError(DWORD error, const std::string& action);

// Text reaches a console as UTF-16, since its code page belongs to the shell. False on a failure.
bool WriteToConsole(HANDLE console, std::string_view text);

}  // namespace glyd::cli
