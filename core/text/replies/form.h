// How a model marks the parts of a reply: its thinking, its answer and its tool calls.
#pragma once

#include <array>
#include <string_view>

#include "absl/types/span.h"
#include "core/base/marked_text.h"
#include "core/text/schema/constraint.h"

namespace glyd {

enum class PieceKind { kAnswer, kThinking, kToolCall };

struct Marker {
  std::string_view text = "";  // empty for one that the model does not have
  bool is_token = false;       // so past the reply's start, its spelling in other tokens is text
};

struct BlockForm {
  Marker open = {};
  Marker close = {};
  std::string_view label = "";  // it follows `open`
};

// `pattern` is what stands between the markers. These characters are not literal in it:
//
//   @      a tool's name               %   its arguments, in `notation`
//   #      an id, which is ignored     !   text that has come this far is a call
//   (a|b)  a or b, told apart by their first bytes; a is the usual one, and may be empty
//   &      another call follows, from the ^
//   ~      white space may stand here, as it may in place of a space or a line feed
struct CallForm {
  Marker open = {};
  std::string_view stray_open = "";  // what some of its models write instead
  std::string_view pattern = "";
  std::string_view close = "";
  schema::Notation notation = schema::Notation::kJson;
  std::array<std::string_view, 2> words = {};  // inside a call, and perhaps special tokens
  std::string_view separator = "";             // between calls
  std::string_view turn_end = "";              // a token that ends a turn of calls
  bool may_be_bare = false;                    // a call that starts the answer needs no marker
  bool sorts_keys =
      false;  // the template shows keys in alphabetical order, so the model writes them so
  // How instructions that teach the form name it, without white space.
  std::string_view instruction = "";
};

struct ReplyForm {
  bool thinks() const { return !thinking.open.text.empty(); }
  bool calls() const { return !call.open.text.empty(); }
  // Whether the form needs a token that has this text, even if it is special.
  bool IsMarker(std::string_view text) const;

  BlockForm thinking = {};
  BlockForm answer = {};  // around an answer that follows thinking
  CallForm call = {};
};

absl::Span<const BlockForm> KnownThinkingForms();
absl::Span<const CallForm> KnownCallForms();
inline constexpr BlockForm kWrappedAnswer = {{"<response>"}, {"</response>"}};

// Where the end of a prompt leaves the thinking block.
enum class Thinking { kNotBegun, kOpen, kClosed };
Thinking ThinkingAfter(const MarkedText& prompt, const ReplyForm& form);

inline constexpr std::string_view kWhiteSpace = " \t\r\n";
inline bool IsWhiteSpace(char byte) { return kWhiteSpace.find(byte) != std::string_view::npos; }

}  // namespace glyd
