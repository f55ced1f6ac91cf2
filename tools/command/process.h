// Other programs that the command starts.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace glyd::cli {

// Runs the program `arguments[0]` from the PATH, with no shell, and says whether it succeeded. Its
// stdout is discarded, and its stderr is ours. There is no result if there is no such program.
std::optional<bool> RunWithoutOutput(std::vector<std::string> arguments);

// Hands this process over to a program that is in the same folder as this one.
[[noreturn]] void BecomeProgram(const char* name, char** arguments);

}  // namespace glyd::cli
