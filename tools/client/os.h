// What the programs ask of the operating system: their arguments and their standard streams.
#pragma once

#include <cstdio>
#include <string_view>

namespace glyd::cli {

// After this the standard streams carry bytes unchanged, and a write that fails is an error like
// any other.
void PrepareStreams();

// Replaces those of main, which on Windows have lost whatever the code page lacks.
void UseUtf8Arguments(int& argc, char**& argv);

bool IsTerminal(FILE* stream);

// Writes at once, or throws. False if whoever read stdout has gone.
bool WriteToStdout(std::string_view text);

void WriteToStderr(std::string_view text);

// These two are for a stderr that is a terminal.
void WriteDimmed(std::string_view text);
void EraseLine();

}  // namespace glyd::cli
