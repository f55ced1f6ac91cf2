#include "core/text/replies/reply_matcher.h"

#include <utility>

#include "kernels/base/sampling.h"

namespace glyd {
namespace {

constexpr int kBlanksAfterThinking = 4;
constexpr int kBlanksAfterCall = 2;

}  // namespace

ReplyMatcher::ReplyMatcher(const ReplyGrammar& grammar, schema::Meter* meter)
    : grammar_(&grammar), meter_(meter), splitter_(grammar.rules), kind_(splitter_.kind()) {}

bool ReplyMatcher::Advance(const Stretch& stretch, bool last) {
  splitter_.Push(stretch, last, *this);
  return !refused_;
}

bool ReplyMatcher::MayEnd() const {
  ReplyMatcher ended = *this;
  if (!ended.Advance({}, /*last=*/true)) return false;
  if (const CallScanner* call = ended.splitter_.call()) {
    return grammar_->rules.demand != Demand::kCall && call->lacks_only_closing_marker();
  }
  if (!answer_is_held() || ended.has_called_ || ended.has_draft_) return true;
  return ended.value_ && ended.value_->IsComplete();
}

bool ReplyMatcher::IsFulfilled() const {
  if (kind_ != PieceKind::kAnswer || !answer_is_held()) return false;
  return has_called_ || (value_ && !value_->CanContinue());
}

bool ReplyMatcher::is_free() const {
  return kind_ == PieceKind::kThinking || (kind_ == PieceKind::kAnswer && !answer_is_held());
}

bool ReplyMatcher::is_near_marker() const {
  return splitter_.at_start() || !splitter_.held().empty() || splitter_.may_open_bare_call();
}

bool ReplyMatcher::answer_is_held() const {
  return grammar_->rules.answer_is_held() || (has_called_ && grammar_->one_call);
}

void ReplyMatcher::OnMarker(std::string_view text, PieceKind next) {
  using enum PieceKind;
  const PieceKind previous = std::exchange(kind_, next);
  value_.reset();
  in_value_ = false;
  if (next == kToolCall) {
    refused_ |= grammar_->rules.demand == Demand::kNoCall;
    // Calls in thinking are all reported, if the reply ends with them.
    refused_ |= previous == kThinking && has_draft_ && grammar_->one_call;
  } else if (previous == kToolCall) {
    (next == kAnswer ? has_called_ : has_draft_) = true;
    blanks_left_ = kBlanksAfterCall;
  } else if (previous == kThinking) {
    blanks_left_ = kBlanksAfterThinking;
  } else if (text == grammar_->rules.form.call.separator && answer_is_held()) {
    refused_ |= blanks_left_-- == 0;
  }
}

void ReplyMatcher::OnText(char byte) {
  if (kind_ == PieceKind::kToolCall) return;
  has_draft_ &= IsWhiteSpace(byte);
  if (is_free()) return;
  if (blanks_left_ > 0 && (byte == ' ' || byte == '\n')) {
    --blanks_left_;
  } else if (grammar_->answer && !has_called_) {
    blanks_left_ = 0;
    TakeInto(grammar_->answer, byte);
  } else {
    refused_ = true;
  }
}

void ReplyMatcher::OnName(size_t tool) {
  tool_ = tool;
  call_hash_ = Scramble(tool + 1);
}

void ReplyMatcher::OnArguments(char byte) {
  if (refused_) return;
  TakeInto(grammar_->arguments[tool_], byte);
  call_hash_ = Scramble(call_hash_ + static_cast<unsigned char>(byte));
  if (!splitter_.call()->arguments().done()) return;
  value_.reset();
  in_value_ = false;
  // A model that may write nothing but calls can fall into making the same one for ever.
  const bool repeats = std::exchange(last_call_hash_, call_hash_) == call_hash_;
  if (grammar_->one_call || (repeats && answer_is_held())) splitter_.EndCalls();
}

void ReplyMatcher::TakeInto(const std::shared_ptr<const schema::Grammar>& grammar, char byte) {
  if (!value_) value_.emplace(grammar, meter_);
  refused_ |= !value_->Advance({&byte, 1});
  in_value_ |= !IsWhiteSpace(byte);
}

}  // namespace glyd
