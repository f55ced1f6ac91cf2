// Reading a reply, and printing it as text or as JSON.
#pragma once

#include <string>

#include "tools/client/json_text.h"
#include "tools/command/terminal.h"

namespace glyd::cli {

struct Reply {
  std::string text;
  std::string message;
  ToolCalls::Arguments arguments;
  Tokens tokens;
  int32_t finish = GLYD_FINISH_NONE;
  Facts facts;
};

// Prints the text as it comes, if `show`. The reply is cut short once `ctrl_c`, if any, is pressed.
Reply ReadReply(Stream stream, bool show, const CtrlC* ctrl_c);

// Ends the answer's line, and gives each call one of its own.
void PrintEnding(const Reply& reply, const ToolCalls& calls);

void PrintAsJson(const Reply& reply, const Sequence& sequence);

void NoteSpeed(const Reply& reply);

}  // namespace glyd::cli
