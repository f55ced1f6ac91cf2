#include "core/text/replies/splitter.h"

#include <utility>

namespace glyd {
namespace {

using Strictness = CallScanner::Strictness;

constexpr size_t kLongestLookahead = 1024;

}  // namespace

// The text that has yet to be taken.
class Splitter::Lookahead {
 public:
  // `as_token`: a marker that is a token counts here.
  Lookahead(std::string_view text, bool as_token, bool last)
      : text_(text), as_token_(as_token), last_(last) {}

  bool Takes(const Marker& marker) {
    if (!Sees(marker)) return false;
    taken_ = marker.text.size();
    return true;
  }

  // The same, if the text after the marker is a call by `scanner`'s account.
  bool TakesCall(const Marker& marker, CallScanner scanner) {
    return Sees(marker) && SeesCall(std::move(scanner), marker.text.size()) && Takes(marker);
  }

  bool SeesCall(CallScanner scanner, size_t at = 0) {
    for (; !scanner.is_call(); ++at) {
      if (at == kLongestLookahead) return false;
      if (at == text_.size()) return Undecided();
      if (scanner.Take(text_[at]) == CallScanner::Role::kRefused) return false;
    }
    return true;
  }

  char first() const { return text_[0]; }
  size_t taken() const { return taken_; }
  // Only more text can tell.
  bool waits() const { return undecided_ && taken_ == 0; }

 private:
  bool Sees(const Marker& marker) {
    if (marker.text.empty() || (marker.is_token && !as_token_)) return false;
    if (text_.starts_with(marker.text)) return true;
    return marker.text.starts_with(text_) && Undecided();
  }

  bool Undecided() {
    undecided_ = !last_;
    return false;
  }

  std::string_view text_;
  bool as_token_;
  bool last_;
  size_t taken_ = 0;
  bool undecided_ = false;
};

Splitter::Splitter(const SplitRules& rules)
    : rules_(&rules),
      kind_(rules.thinking == Thinking::kOpen ? PieceKind::kThinking : PieceKind::kAnswer),
      has_thought_(rules.thinking == Thinking::kOpen) {}

void Splitter::Push(const Stretch& stretch, bool last, Listener& listener) {
  held_ += stretch.text;
  const size_t token_at = held_.size() - stretch.marker_bytes;
  const auto is_token = [&](size_t at) { return at == token_at || (at == 0 && holds_token_); };
  size_t at = 0;
  while (at < held_.size()) {
    // A constraint offers the model the token, so that it does not stray into a spelling.
    const bool any_spelling = stretch.is_prompt || (at_start_ && !rules_->answer_is_held());
    Lookahead ahead(std::string_view(held_).substr(at), any_spelling || is_token(at), last);
    if (kind_ == PieceKind::kThinking) {
      TakeMarkerInThinking(ahead, listener);
    } else if (kind_ == PieceKind::kAnswer) {
      TakeMarkerInAnswer(ahead, listener);
    } else if (!call_) {
      TakeMarkerInFaultyCall(ahead, listener);
    }
    if (ahead.waits()) break;
    at += ahead.taken();
    if (ahead.taken() == 0) TakeByte(held_[at++], listener);
  }
  holds_token_ = at < held_.size() && is_token(at);
  held_.erase(0, at);
}

void Splitter::TakeMarkerInThinking(Lookahead& ahead, Listener& listener) {
  const BlockForm& thinking = rules_->form.thinking;
  const Marker& call = rules_->form.call.open;
  if (ahead.Takes(thinking.close)) {
    Enter(PieceKind::kAnswer, thinking.close.text, listener);
  } else if (at_start_ && ahead.Takes(thinking.open)) {  // a model may repeat the template's
    Enter(PieceKind::kThinking, thinking.open.text, listener);
    awaits_label_ = true;
  } else if (awaits_label_ && ahead.Takes({thinking.label})) {
    Enter(PieceKind::kThinking, thinking.label, listener);
  } else if (may_call() && rules_->demand != Demand::kNoCall &&
             ahead.TakesCall(call, NewScanner())) {
    // Models think aloud about the marker, so here it is not enough.
    Enter(PieceKind::kToolCall, call.text, listener);
  }
}

void Splitter::TakeMarkerInAnswer(Lookahead& ahead, Listener& listener) {
  const ReplyForm& form = rules_->form;
  const bool free = !rules_->answer_is_held();
  if (!free && !at_edge_) return;
  const bool may_think = at_start_ && (free || rules_->thinking == Thinking::kNotBegun);
  if (may_think && ahead.Takes(form.thinking.open)) {
    Enter(PieceKind::kThinking, form.thinking.open.text, listener);
    has_thought_ = awaits_label_ = true;
  } else if (at_start_ && free && ahead.Takes(form.thinking.close)) {
    Enter(PieceKind::kAnswer, form.thinking.close.text, listener);
  } else if (may_call() && ahead.Takes(form.call.open)) {
    Enter(PieceKind::kToolCall, form.call.open.text, listener);
  } else if (may_call() && free && ahead.Takes({form.call.stray_open})) {
    Enter(PieceKind::kToolCall, form.call.stray_open, listener);
  } else if (free && at_edge_ && has_thought_ && !wrapped_ && ahead.Takes(form.answer.open)) {
    Enter(PieceKind::kAnswer, form.answer.open.text, listener);
    wrapped_ = true;
  } else if (wrapped_ && ahead.Takes(form.answer.close)) {
    Enter(PieceKind::kAnswer, form.answer.close.text, listener);
  } else if (may_call() && at_edge_ && has_called_ && ahead.Takes({form.call.separator})) {
    Enter(PieceKind::kAnswer, form.call.separator, listener);
  } else if (ahead.first() == '{' && may_open_bare_call()) {
    const Strictness names =
        rules_->reports_unknown_tools ? Strictness::kAnyName : Strictness::kLoose;
    if (has_called_ || rules_->demand != Demand::kNothing ||
        ahead.SeesCall({form.call, rules_->tools, names})) {
      Enter(PieceKind::kToolCall, "", listener);
    }
  }
}

void Splitter::TakeMarkerInFaultyCall(Lookahead& ahead, Listener& listener) {
  const CallForm& form = rules_->form.call;
  if (ahead.Takes({form.close})) {
    Enter(around_call_, form.close, listener);
  } else if (ahead.Takes(form.open)) {
    Enter(PieceKind::kToolCall, form.open.text, listener);
  }
}

bool Splitter::may_open_bare_call() const {
  // The marker tells a call from a document that looks like one.
  return kind_ == PieceKind::kAnswer && at_edge_ && rules_->form.call.may_be_bare && may_call() &&
         (rules_->demand != Demand::kJson || has_called_);
}

void Splitter::TakeByte(char byte, Listener& listener) {
  awaits_label_ = false;
  if (!IsWhiteSpace(byte)) at_start_ = at_edge_ = false;
  if (call_) return TakeByteOfCall(byte, listener);
  listener.OnText(byte);
}

void Splitter::TakeByteOfCall(char byte, Listener& listener) {
  using Role = CallScanner::Role;
  const int index = call_->index();
  const bool was_named = call_->tool().has_value();
  const Role role = call_->Take(byte);
  if (call_->index() != index) listener.OnNextInList();
  if (role == Role::kRefused) {
    listener.OnFault(call_->in_name());
    call_.reset();
    return listener.OnText(byte);
  }
  if (!was_named && call_->tool()) listener.OnName(*call_->tool());
  if (role == Role::kFrame) listener.OnText(byte);
  if (role == Role::kArguments) listener.OnArguments(byte);
  if (call_->done()) Enter(around_call_, rules_->form.call.close, listener);
}

void Splitter::Enter(PieceKind kind, std::string_view marker, Listener& listener) {
  call_.reset();
  if (kind == PieceKind::kToolCall) {
    if (kind_ != kind) around_call_ = kind_;
    has_called_ |= around_call_ == PieceKind::kAnswer;
    call_ = NewScanner();
  }
  kind_ = kind;
  at_edge_ = true;
  at_start_ = awaits_label_ = false;
  listener.OnMarker(marker, kind);
}

CallScanner Splitter::NewScanner() const {
  const bool forced = rules_->demand == Demand::kCall;
  return {rules_->form.call, rules_->tools, forced ? Strictness::kExact : Strictness::kLoose};
}

void Splitter::EndCalls() {
  if (call_) call_->EndList();
  // A call in thinking may turn out to be a draft of the real one.
  calls_ended_ = around_call_ == PieceKind::kAnswer;
}

}  // namespace glyd
