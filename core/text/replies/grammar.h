// What a reply is held to, by its tools and the options "schema" and "tool_choice".
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "core/text/replies/splitter.h"
#include "core/text/schema/constraint.h"

namespace glyd {

inline constexpr std::string_view kAutoToolChoice = "auto";

struct ReplyGrammar {
  // Anything may be written.
  bool is_free() const { return !answer && rules.tools.empty(); }

  SplitRules rules;
  std::shared_ptr<const schema::Grammar> answer;                  // null for a free one
  std::vector<std::shared_ptr<const schema::Grammar>> arguments;  // for each of the rules' tools
  bool one_call = false;
};

struct ReplyWishes {
  std::string_view schema = "";
  std::string_view tool_choice = kAutoToolChoice;
  std::optional<bool> parallel_calls = std::nullopt;  // by default, unless a call is forced
};

// `offered` has the form, the thinking and all of the request's tools.
absl::StatusOr<ReplyGrammar> CompileReply(SplitRules offered, const ReplyWishes& wishes);

}  // namespace glyd
