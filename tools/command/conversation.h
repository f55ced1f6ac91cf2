// The model and the messages of `glyd run`.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "tools/client/json_text.h"
#include "tools/command/commands.h"
#include "tools/command/terminal.h"

namespace glyd::cli {

class Conversation {
 public:
  // What a loaded request has beside its messages, such as tools: each key, and its whole member.
  using Variables = std::vector<std::pair<std::string, std::string>>;

  // Reads the files that `call` names, and loads its model.
  explicit Conversation(const Call& call);

  // Prints the reply. A turn that fails is not remembered.
  void Answer(const std::string& turn, const CtrlC* ctrl_c = nullptr);

  void Clear();
  void Save(const std::string& path) const;
  // If this fails, the conversation stays as it was.
  void Load(const std::string& path);

  size_t size() const { return messages_.size(); }

  // The call whose result the next turn is, if there is one.
  const ToolCalls::Valid* awaited() const { return awaited_.empty() ? nullptr : &awaited_.front(); }

 private:
  void CheckSchema();
  // Blames the file if the chat template refuses the messages, or the tools.
  void CheckRenders(const std::string& request, const std::string& path) const;
  void RequireHistory() const;
  std::string Request(const std::vector<JsonObject>& messages, const Variables& variables) const;
  Stream Complete(const std::string& text);
  Stream Chat(const std::vector<JsonObject>& messages);

  const Call& call_;
  const std::string schema_;
  const std::string tools_;
  Options options_;
  Model model_;
  Sequence sequence_;
  std::vector<JsonObject> messages_;
  Variables variables_;
  std::vector<ToolCalls::Valid> awaited_;
  int64_t dropped_turns_ = 0;
};

}  // namespace glyd::cli
