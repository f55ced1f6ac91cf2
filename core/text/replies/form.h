// How a model marks the parts of a reply: its thinking, its answer and its tool calls.
#pragma once

#include <string_view>

#include "core/text/marked_text.h"

namespace glyd {

enum class PieceKind { kAnswer, kThinking, kToolCall };

// An empty marker is one that the model does not have.
struct Markers {
  std::string_view open = "";
  std::string_view close = "";
};

// A call is {"name": ..., `arguments_key`: {...}}, written between `before` and `after`, inside the
// markers. Without a closing marker, it ends where its JSON does.
struct CallForm {
  Markers markers = {};
  std::string_view before = "";
  std::string_view after = "";
  std::string_view arguments_key = "arguments";
  std::string_view separator = "";  // between calls
  bool may_be_bare = false;         // a call that starts the reply needs no marker
  bool one_a_turn = false;          // the template refuses a message with more
};

struct ReplyForm {
  // The form that a chat template teaches.
  static ReplyForm Of(std::string_view template_source);

  bool thinks() const { return !thinking.open.empty(); }
  bool calls() const { return !call.markers.open.empty(); }
  bool IsMarker(std::string_view text) const;

  Markers thinking = {};
  Markers answer = {};  // around an answer that follows thinking
  CallForm call = {};
};

// Where the end of a prompt leaves the thinking block.
enum class Thinking { kNotBegun, kOpen, kClosed };
Thinking ThinkingAfter(const MarkedText& prompt, const ReplyForm& form);

inline constexpr std::string_view kWhiteSpace = " \t\r\n";

}  // namespace glyd
