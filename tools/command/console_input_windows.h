// Lines from a standard input that is a console, which does the editing and keeps the history.
#pragma once

#include <string>

#include "tools/command/line_editor.h"

namespace glyd::cli {

// In UTF-8, with no line ending. Throws for a line that the console may have cut.
LineEditor::Ending ReadConsoleLine(std::string& line);

enum class WaitingInput { kNothing, kPartOfLine, kWholeLine };

// What has been typed or pasted and not yet read. It waits a moment for the rest of a paste.
WaitingInput PeekConsoleLine();

}  // namespace glyd::cli
