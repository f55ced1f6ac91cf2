// The place that a reply has reached in its grammar.
#pragma once

#include <cstdint>
#include <optional>

#include "core/text/replies/grammar.h"

namespace glyd {

// Whatever it has accepted can be completed. Cheap to copy.
class ReplyMatcher final : private Splitter::Listener {
 public:
  // Both outlive the matcher and its copies, which charge the work of schemas to `meter`.
  explicit ReplyMatcher(const ReplyGrammar& grammar, schema::Meter* meter = nullptr);

  // False unless all of the text may come next. The matcher is then of no further use.
  [[nodiscard]] bool Advance(const Stretch& stretch, bool last = false);

  bool MayEnd() const;
  // The reply has all that was demanded of it, and is not inside a value that may go on.
  bool IsFulfilled() const;

  // Any text may come here, short of a marker or a call.
  bool is_free() const;
  // Text without a whole marker in it may yet complete one, or open a call.
  bool is_near_marker() const;
  // Set inside a document or a call's arguments, where it alone says what may come, up to the end
  // of the arguments.
  const schema::Matcher* value() const { return in_value_ ? &*value_ : nullptr; }

  const Splitter& splitter() const { return splitter_; }

 private:
  void OnMarker(std::string_view text, PieceKind next) override;
  void OnText(char byte) override;
  void OnNextInList() override {}
  void OnName(size_t tool) override;
  void OnArguments(char byte) override;
  void OnFault(bool) override { refused_ = true; }

  bool answer_is_held() const;
  void TakeInto(const std::shared_ptr<const schema::Grammar>& grammar, char byte);

  const ReplyGrammar* grammar_;
  schema::Meter* meter_;
  Splitter splitter_;
  PieceKind kind_;
  std::optional<schema::Matcher> value_;
  bool in_value_ = false;  // it has more than white space
  int blanks_left_ = 0;    // that may set a marker off
  size_t tool_ = 0;
  uint64_t call_hash_ = 0;
  uint64_t last_call_hash_ = 0;
  bool has_called_ = false;
  bool has_draft_ = false;  // the thinking so far ends with a call
  bool refused_ = false;
};

}  // namespace glyd
