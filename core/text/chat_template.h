// A model's own way of writing a conversation as a prompt.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/clock.h"
#include "core/base/marked_text.h"
#include "core/text/lazy.h"
#include "core/text/replies/tools.h"
#include "core/text/request_settings.h"
#include "core/text/template_habits.h"
#include "kernels/base/status.h"

namespace glyd {

struct WrittenPrompt {
  MarkedText text;
  std::string prefill = "";  // the start of the last message, if that is to go on
  bool prefill_is_thinking = false;
};

// All that a request says.
struct RenderedChat {
  WrittenPrompt prompt;
  std::vector<Tool> tools;
  RequestSettings settings;
};

// Immutable, and safe to share between threads.
class ChatTemplate {
 public:
  // From chat_template.jinja, or else from tokenizer_config.json. kNotFound when the folder has no
  // template; kDamaged or kUnsupported, with the file and the line, when it cannot be parsed.
  static absl::StatusOr<std::unique_ptr<ChatTemplate>> Load(const std::filesystem::path& folder);

  // `request` is a JSON object of template variables, `messages` among them, as
  // docs/chat-templates.md describes. A malformed request, or one that the template rejects, is
  // kBadArgument; one that asks for what the model cannot be shown is kUnsupported; one that
  // passes a limit is kPastLimit. `now` is the time that the template's strftime_now()
  // shows, in the local zone.
  absl::StatusOr<RenderedChat> Render(std::string_view request, absl::Time now = absl::Now()) const;
  // The same for what ReadChatRequest gave.
  absl::StatusOr<RenderedChat> Render(const jinja::Value& keys, absl::Time now = absl::Now()) const;

  // Those of the template for a request with tools, or without. The first call finds them.
  const TemplateHabits& habits(bool with_tools) const;

  // The text of every template that the model has, in which a tokenizer finds their markers.
  const std::string& source() const { return source_; }

 private:
  struct Parsed {
    jinja::Template jinja;
    std::string text;
    std::string origin;  // for messages
    Lazy<TemplateHabits> habits;
  };

  ChatTemplate() = default;

  const Parsed& For(bool with_tools) const {
    return tool_use_ && (with_tools || !standard_) ? *tool_use_ : *standard_;
  }

  std::optional<Parsed> standard_;
  std::optional<Parsed> tool_use_;
  SpecialTokens special_tokens_;
  std::string source_;
};

}  // namespace glyd
