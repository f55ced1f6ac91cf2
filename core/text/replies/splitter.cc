#include "core/text/replies/splitter.h"

#include <algorithm>
#include <utility>

namespace glyd {
namespace {

enum class Match { kNo, kYes, kUndecided };

bool IsSpace(char byte) { return kWhiteSpace.find(byte) != std::string_view::npos; }

// Whether `text` starts with `pattern`, white space aside. A * stands for the inside of a string.
Match MatchLoosely(std::string_view text, std::string_view pattern) {
  constexpr size_t kLongest = 1024;
  size_t matched = 0;
  bool escaped = false;
  for (const char byte : text.substr(0, kLongest)) {
    if (pattern[matched] == '*') {
      if (byte == '"' && !escaped) matched += 2;
      escaped = byte == '\\' && !escaped;
    } else if (!IsSpace(byte) && byte != pattern[matched++]) {
      return Match::kNo;
    }
    if (matched == pattern.size()) return Match::kYes;
  }
  return text.size() < kLongest ? Match::kUndecided : Match::kNo;
}

Match MatchBareCall(std::string_view text) {
  Match best = Match::kNo;
  for (const char* start :
       {R"({"name":"*","parameters")", R"({"name":"*","arguments")", R"({"type":"function")"}) {
    const Match match = MatchLoosely(text, start);
    if (match == Match::kYes) return match;
    if (match == Match::kUndecided) best = match;
  }
  return best;
}

}  // namespace

Splitter::Splitter(const SplitRules& rules)
    : rules_(rules),
      kind_(rules.thinking == Thinking::kOpen ? PieceKind::kThinking : PieceKind::kAnswer),
      marked_(rules.thinking == Thinking::kOpen) {}

std::vector<Segment> Splitter::Push(std::string_view text, bool last) {
  if (!rules_.form.thinks() && !rules_.form.calls()) {
    Emit(text);
    return std::exchange(settled_, {});
  }
  held_ += text;
  size_t at = 0;
  while (at < held_.size()) {
    const std::optional<size_t> marker = TakeMarker(std::string_view(held_).substr(at), last);
    if (!marker) break;
    at += *marker;
    if (*marker == 0) TakeByte(held_[at++]);
  }
  held_.erase(0, at);
  if (last && kind_ == PieceKind::kAnswer && !(at_edge_ && marked_)) Emit(space_);
  return std::exchange(settled_, {});
}

std::optional<size_t> Splitter::TakeMarker(std::string_view text, bool last) {
  using enum PieceKind;
  const ReplyForm& form = rules_.form;
  size_t length = 0;
  bool undecided = false;
  const auto is = [&](std::string_view marker) {
    undecided |= text.size() < marker.size() && marker.starts_with(text);
    length = text.starts_with(marker) ? marker.size() : 0;
    return length > 0;
  };

  if (kind_ == kThinking) {
    if (is(form.thinking.close)) {
      Enter(kAnswer);
    } else {
      is(form.thinking.open);  // a model may repeat the template's
    }
  } else if (kind_ == kToolCall) {
    if (scan_.in_string) return 0;
    if (is(form.call.markers.close)) {
      Enter(kAnswer);
    } else if (is(form.call.markers.open)) {
      Enter(kToolCall);
    }
  } else if (rules_.answer_is_json && !at_edge_) {
    return 0;
  } else if (is(form.thinking.open)) {
    Enter(kThinking);
  } else if (is(form.call.markers.open)) {
    Enter(kToolCall);
  } else if (at_edge_ && marked_ && is(form.answer.open)) {
    wrapped_ = true;
  } else if (wrapped_ && is(form.answer.close)) {
    Enter(kAnswer);
  } else if (is(form.thinking.close) || is(form.call.markers.close) ||
             (at_edge_ && has_called_ && is(form.call.separator))) {
    marked_ = true;
  } else if (at_edge_ && text[0] == '{' && form.call.may_be_bare && rules_.has_tools &&
             !rules_.answer_is_json) {
    const Match bare = MatchBareCall(text);
    if (bare == Match::kYes) Enter(kToolCall);
    undecided |= bare == Match::kUndecided;
  }
  if (length == 0 && undecided && !last) return std::nullopt;
  return length;
}

void Splitter::TakeByte(char byte) {
  const bool ends_call = kind_ == PieceKind::kToolCall && ScanCall(byte);
  // An answer's white space waits only where a marker is likely to follow it.
  if (IsSpace(byte) && (at_edge_ || kind_ != PieceKind::kAnswer || rules_.has_tools)) {
    space_ += byte;
    return;
  }
  if (at_edge_ && marked_ && !has_spoken()) {
    // The first line keeps its indentation.
    const size_t line_end = kind_ == PieceKind::kToolCall ? space_.npos : space_.rfind('\n');
    space_.erase(0, line_end == space_.npos ? line_end : line_end + 1);
  }
  space_ += byte;
  Emit(space_);
  space_.clear();
  at_edge_ = false;
  has_spoken() = true;
  if (ends_call && rules_.form.call.markers.close.empty()) Enter(PieceKind::kAnswer);
}

bool Splitter::ScanCall(char byte) {
  if (scan_.in_string) {
    // No JSON string holds a line's end, so a missing quote does not swallow the calls after it.
    scan_.in_string = byte != '\n' && (byte != '"' || scan_.escaped);
    scan_.escaped = byte == '\\' && !scan_.escaped;
    return false;
  }
  const bool opens = byte == '{' || byte == '[';
  if (at_edge_) scan_.bracketed = opens;
  scan_.in_string = byte == '"';
  scan_.depth += opens;
  return (byte == '}' || byte == ']') && --scan_.depth == 0 && scan_.bracketed;
}

void Splitter::Enter(PieceKind kind) {
  kind_ = kind;
  space_.clear();
  at_edge_ = marked_ = true;
  if (kind != PieceKind::kToolCall) return;
  scan_ = {};
  has_called_ = true;
  has_spoken() = false;
  settled_.push_back({.kind = kind, .starts_call = true});
}

void Splitter::Emit(std::string_view text) {
  if (text.empty()) return;
  if (settled_.empty() || settled_.back().kind != kind_) settled_.push_back({.kind = kind_});
  settled_.back().text += text;
}

}  // namespace glyd
