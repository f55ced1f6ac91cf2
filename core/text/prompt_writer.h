// Renders a conversation so that none of it is lost, which templates do not see to themselves.
#pragma once

#include "absl/functional/function_ref.h"
#include "core/text/chat_template.h"
#include "core/text/conversation.h"

namespace glyd {

using Renderer = absl::FunctionRef<absl::StatusOr<MarkedText>(const jinja::Dict& variables)>;

// A system message that the template would leave out joins a user's message. Any other message or
// tool that it leaves out is an error.
absl::StatusOr<WrittenPrompt> WritePrompt(Conversation conversation, const TemplateHabits& habits,
                                          Renderer render);

}  // namespace glyd
