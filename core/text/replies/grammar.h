// What a reply's answer is held to, by the options "schema" and "tool_choice".
#pragma once

#include <memory>
#include <string>

#include "core/text/replies/message.h"
#include "core/text/schema/constraint.h"

namespace glyd {

// Null for a free answer. With a schema and the choice of auto, a call may take the answer's place.
absl::StatusOr<std::shared_ptr<const schema::Grammar>> AnswerGrammar(
    const std::string& answer_schema, const std::string& tool_choice, const CallForm& form,
    absl::Span<const Tool> tools);

}  // namespace glyd
