#include "core/text/replies/segmenter.h"

#include <iterator>
#include <utility>

namespace glyd {

Segmenter::Segmenter(SplitRules rules)
    : rules_(std::move(rules)),
      splitter_(rules_),
      kind_(splitter_.kind()),
      marked_(kind_ == PieceKind::kThinking) {}

std::vector<Segment> Segmenter::Push(const Stretch& stretch, bool last) {
  if (!rules_.form.thinks() && rules_.tools.empty()) {
    Emit(stretch.text);
    return std::exchange(settled_, {});
  }
  splitter_.Push(stretch, last, *this);
  if (last && draft_) {
    std::move(draft_->calls.begin(), draft_->calls.end(), std::back_inserter(settled_));
    draft_.reset();
  }
  if (last && kind_ == PieceKind::kAnswer && !(at_edge_ && marked_)) Emit(space_);
  if (last) space_.clear();
  return std::exchange(settled_, {});
}

void Segmenter::OnMarker(std::string_view text, PieceKind next) {
  using enum PieceKind;
  if (next == kToolCall && kind_ == kAnswer) MakeDraftAThought();
  if (next == kToolCall && kind_ == kThinking && !draft_) {
    if (!has_spoken()) space_.clear();
    draft_.emplace();
  }
  if (draft_ && (next == kToolCall || kind_ == kToolCall)) draft_->text.append(space_).append(text);
  kind_ = next;
  space_.clear();
  at_edge_ = marked_ = true;
  if (next != kToolCall) return;
  has_spoken() = false;
  OnNextInList();
}

void Segmenter::OnText(char byte) {
  // An answer's white space waits only where a marker is likely to follow it.
  if (IsWhiteSpace(byte) && (at_edge_ || kind_ != PieceKind::kAnswer || !rules_.tools.empty())) {
    space_ += byte;
    return;
  }
  if (kind_ != PieceKind::kToolCall) MakeDraftAThought();
  if (draft_) draft_->text.append(space_).push_back(byte);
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
}

void Segmenter::OnNextInList() { output().push_back({.kind = kind_, .starts_call = true}); }

void Segmenter::OnName(size_t tool) {
  current().name = rules_.tools[tool].name;
  arguments_.emplace(rules_.form.call.notation, &rules_.tools[tool]);
}

void Segmenter::OnArguments(char byte) {
  OnText(byte);
  arguments_->Take(byte);
  if (const std::string json = arguments_->TakeJson(); !json.empty()) current().arguments += json;
}

void Segmenter::OnFault(bool in_name) {
  current().fault = in_name ? "it names none of the tools" : "it is not in the model's own form";
}

void Segmenter::Emit(std::string_view text) {
  if (!text.empty()) current().text += text;
}

void Segmenter::MakeDraftAThought() {
  if (!draft_) return;
  settled_.push_back({.kind = PieceKind::kThinking, .text = std::move(draft_->text)});
  draft_.reset();
  has_spoken_[static_cast<size_t>(PieceKind::kThinking)] = true;
}

Segment& Segmenter::current() {
  if (output().empty() || output().back().kind != kind_) output().push_back({.kind = kind_});
  return output().back();
}

}  // namespace glyd
