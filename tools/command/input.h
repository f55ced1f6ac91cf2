// The text that users give, in files and at the terminal.
#pragma once

#include <string>
#include <string_view>

namespace glyd::cli {

// Throws, naming `source`, unless `text` is UTF-8 with no NUL.
void RequireText(std::string_view text, const std::string& source);

// The text less a leading byte-order mark, which tells the encoding and is no part of it.
std::string WithoutByteOrderMark(std::string text);

// A file in UTF-8, or in UTF-16 with a byte-order mark, as UTF-8 with no mark. "-" is standard
// input.
std::string ReadText(const std::string& path);

// The same, whatever editor saved it: lines end in LF, and the line endings at its end are dropped.
// A NUL is refused.
std::string ReadProse(const std::string& path);

// Throws a failure of the file's contents, which is not a wrong call.
[[noreturn]] void RefuseFile(const std::string& path, const std::string& cause);

}  // namespace glyd::cli
