// A conversation's turns and its slash commands, from a terminal or from piped lines.
#pragma once

#include "tools/command/conversation.h"

namespace glyd::cli {

// Returns at the end of the input, or at /exit.
void Converse(Conversation& conversation);

}  // namespace glyd::cli
