// Chat templates from text, for tests.
#pragma once

#include <memory>
#include <string>

#include "core/text/chat_template.h"
#include "tests/support/testing.h"

namespace glyd {

inline absl::StatusOr<std::unique_ptr<ChatTemplate>> TemplateOf(const std::string& source) {
  const ScratchFolder folder;
  folder.Write("chat_template.jinja", source);
  folder.Write("tokenizer_config.json", R"({"bos_token": "<s>", "eos_token": "</s>"})");
  return ChatTemplate::Load(folder.path());
}

inline ReplyForm FormOf(const std::string& source) {
  return TemplateOf(source).value()->habits(/*with_tools=*/true).form;
}

}  // namespace glyd
