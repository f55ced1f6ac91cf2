// A chat request, brought from the shapes that clients send into the one that a template takes.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "core/text/jinja/value.h"
#include "core/text/template_habits.h"
#include "kernels/base/status.h"

namespace glyd {

inline constexpr size_t kMaxRequestBytes = 16 << 20;

// A checked dict of the request's keys, with "chat_template_kwargs" among them, and without an
// empty list of tools.
absl::StatusOr<jinja::Value> ReadChatRequest(std::string_view json);

struct Conversation {
  struct Message {
    std::string_view role() const;
    const jinja::Value& content() const { return *fields.dict().Find("content"); }

    jinja::Value fields;
    size_t place;  // in the request, for errors
  };

  // `request` is what ReadChatRequest gave. Every string gets its author.
  static absl::StatusOr<Conversation> Of(const jinja::Value& request, const TemplateHabits& habits,
                                         const SpecialTokens& special_tokens);

  // What the template sees.
  jinja::Dict Variables() const;

  std::vector<Message> messages;
  jinja::Value variables;  // a dict of the others
  bool needs_parts = false;
};

// Where a message's thinking may be; the first is the usual one.
inline constexpr std::string_view kReasoningFields[] = {"reasoning_content", "thinking",
                                                        "reasoning"};

}  // namespace glyd
