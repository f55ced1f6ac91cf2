// The terminal and standard input: Ctrl-C, and what is at the other end of a stream.
#pragma once

#include <cstdio>
#include <string>
#include <string_view>

namespace glyd::cli {

// While one exists, Ctrl-C is noted here instead of ending the program.
class CtrlC {
 public:
  CtrlC();
  CtrlC(const CtrlC&) = delete;
  CtrlC& operator=(const CtrlC&) = delete;
  ~CtrlC();

  bool pressed() const;
};

// Whether standard input is a pipe or a file, and not a terminal, /dev/null or closed.
bool InputIsPiped();

// Whether reading `path` reads standard input.
bool IsStandardInput(std::string_view path);

// As std::fopen, for a name in UTF-8.
FILE* OpenStream(const std::string& path, const char* mode);

inline constexpr size_t kBlockBytes = 1 << 16;

// The next bytes. There are none at the end, or after an error, which std::ferror tells.
std::string ReadBlock(FILE* stream);

}  // namespace glyd::cli
