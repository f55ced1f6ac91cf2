#include "tools/command/converse.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <iostream>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/files/os_paths.h"
#include "tools/client/console.h"
#include "tools/client/os.h"
#include "tools/command/input.h"
#include "tools/command/line_editor.h"

namespace glyd::cli {
namespace {

constexpr char kHelp[] = R"(  /save FILE   Save the conversation
  /load FILE   Go on with a saved conversation
  /clear       Forget the conversation
  /help        Show this
  /exit        Leave, as %s and /bye do

  Ctrl-C stops a reply, or discards the line. Up, Down and %s find earlier lines.
  A final \ continues a message on the next line. A paste is one message.)";

// The next line of standard input, and those that a final backslash joins to it. It is empty where
// Ctrl-C dropped it at a terminal, and absent at the end of the input.
std::optional<std::string> ReadTurn(std::optional<LineEditor>& editor) {
  if (editor) Note("");
  std::string turn;
  for (std::string line;; turn.back() = '\n') {
    if (editor) {
      const LineEditor::Ending ending = editor->Read(turn.empty() ? "> " : ". ", line);
      if (ending == LineEditor::Ending::kEndOfInput) break;
      if (ending == LineEditor::Ending::kCtrlC) {
        Note(absl::StrCat(LineEditor::kLeaveKey, " or /exit leaves."));
        return "";
      }
    } else if (!std::getline(std::cin, line)) {
      if (std::ferror(stdin)) ThrowSystemError("cannot read standard input");
      break;
    }
    while (line.ends_with('\r') || line.ends_with('\n')) line.pop_back();
    turn += line;
    if (!line.ends_with('\\')) return WithoutByteOrderMark(turn);
  }
  return turn.empty() ? std::nullopt : std::optional(WithoutByteOrderMark(turn));
}

// No shell has seen the word, but people write it as they would for one.
std::string FileNamed(std::string word, const std::string& command) {
  if (word.size() > 1 && word.front() == word.back() && (word[0] == '"' || word[0] == '\'')) {
    word = word.substr(1, word.size() - 2);
  }
  if (word.empty()) {
    throw Failure(GLYD_ERROR_ARGUMENT, absl::StrCat("name a file, as in ", command, " a.glydchat"));
  }
  if (const std::string home = HomeFolder(); IsUnderTilde(word) && !home.empty()) {
    word.replace(0, 1, home);
  }
  return word == "-" ? "./-" : word;
}

enum class Outcome { kMessage, kDone, kExit };

Outcome ObeyCommand(const std::string& turn, Conversation& conversation) {
  if (!turn.starts_with('/') || turn.find('\n') != turn.npos) return Outcome::kMessage;
  const std::string command = turn.substr(0, turn.find_first_of(" \t"));
  const std::string rest(absl::StripAsciiWhitespace(turn.substr(command.size())));
  if (command == "/save") {
    const std::string file = FileNamed(rest, command);
    conversation.Save(file);
    Note(absl::StrCat("Saved ", conversation.size(), " messages in ", file));
  } else if (command == "/load") {
    const std::string file = FileNamed(rest, command);
    conversation.Load(file);
    Note(absl::StrCat("Loaded ", conversation.size(), " messages from ", file));
  } else if (!rest.empty()) {
    return Outcome::kMessage;
  } else if (command == "/exit" || command == "/bye") {
    return Outcome::kExit;
  } else if (command == "/clear") {
    conversation.Clear();
    Note("Forgot the conversation");
  } else if (command == "/help" || command == "/?") {
    Note(absl::StrFormat(kHelp, LineEditor::kLeaveKey, LineEditor::kSearchKey));
  } else if (IsTerminal(stdin) &&
             std::all_of(command.begin() + 1, command.end(), absl::ascii_isalpha)) {
    throw Failure(GLYD_ERROR_ARGUMENT, "there is no command " + command + "; /help lists them");
  } else {
    return Outcome::kMessage;
  }
  return Outcome::kDone;
}

// Whether another turn can do better. None can with a damaged model.
bool IsTheTurnsFault(const Failure& failure) {
  return failure.code() == GLYD_ERROR_CONTEXT || failure.code() == GLYD_ERROR_MEMORY ||
         failure.code() == GLYD_ERROR_LIMIT;
}

}  // namespace

void Converse(Conversation& conversation) {
  std::optional<LineEditor> editor;
  if (IsTerminal(stdin)) {
    editor.emplace();
    Note(absl::StrCat("Type a message, or /help. Ctrl-C stops a reply, and ", LineEditor::kLeaveKey,
                      " leaves."));
  }
  while (const std::optional<std::string> turn = ReadTurn(editor)) {
    if (turn->empty()) continue;
    Outcome outcome = Outcome::kDone;
    try {
      RequireText(*turn, "the prompt");
      outcome = ObeyCommand(*turn, conversation);
      if (outcome == Outcome::kExit) return;
      if (outcome == Outcome::kMessage) {
        const CtrlC ctrl_c;
        conversation.Answer(*turn, &ctrl_c);
      }
      if (const auto* call = conversation.awaited(); call && editor) {
        Note("Type the result of " + call->json);
      }
    } catch (const Failure& failure) {
      const bool was_sent = outcome == Outcome::kMessage;
      if (!editor || (was_sent && !IsTheTurnsFault(failure))) throw;
      Note(absl::StrCat("glyd: ", failure.what(),
                        was_sent ? ". Try another message, or /clear." : ""));
    }
  }
}

}  // namespace glyd::cli
