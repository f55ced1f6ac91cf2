// `glyd run`: one reply, or a conversation.
#include "absl/strings/str_join.h"
#include "tools/command/commands.h"
#include "tools/command/converse.h"
#include "tools/command/input.h"

namespace glyd::cli {
namespace {

// The piped text, the file and the prompt, of those that there are.
std::string WholePrompt(const Call& call) {
  bool piped = InputIsPiped();
  for (const auto* file : {&call.file, &call.schema_file, &call.tools_file}) {
    if (*file && IsStandardInput(**file)) piped = false;
  }
  std::vector<std::string> parts;
  if (piped) parts.push_back(ReadProse("-"));
  if (call.file) parts.push_back(ReadProse(*call.file));
  if (call.prompt) parts.push_back(*call.prompt);
  std::erase(parts, "");
  return absl::StrJoin(parts, "\n\n");
}

}  // namespace

void Run(const Call& call) {
  if (call.prompt) RequireText(*call.prompt, "the prompt");
  if (call.system) RequireText(*call.system, "--system");
  const bool one_reply = call.prompt || call.file;
  const std::string prompt = one_reply ? WholePrompt(call) : "";
  Conversation conversation(call);
  one_reply ? conversation.Answer(prompt) : Converse(conversation);
}

}  // namespace glyd::cli
