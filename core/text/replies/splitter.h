// Says what each byte of a streamed reply is: thinking, answer, part of a call, or a marker. The
// reader of a reply and its constraint each run one, and so agree.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/text/replies/call_scanner.h"
#include "core/text/replies/form.h"

namespace glyd {

// What the options demand of the text after any thinking.
enum class Demand {
  kNothing,
  kNoCall,
  kJson,  // a document, or calls
  kCall,
};

struct SplitRules {
  bool answer_is_held() const { return demand == Demand::kJson || demand == Demand::kCall; }

  ReplyForm form = {};
  Thinking thinking = Thinking::kNotBegun;
  std::vector<Tool> tools = {};  // those that may be called; without any there are no calls
  Demand demand = Demand::kNothing;
  // Unmarked JSON that would be a call but for its name is a faulty call, and not an answer.
  bool reports_unknown_tools = true;
};

// Some of a reply's text.
struct Stretch {
  std::string_view text = "";
  size_t marker_bytes = 0;  // so many at the end of `text` are one token, which is a marker
  bool is_prompt = false;   // the start of a message that goes on, whose markers are all tokens
};

// Cheap to copy.
class Splitter {
 public:
  class Listener {
   public:
    // Text of the kind `next` follows. A call without markers has empty ones.
    virtual void OnMarker(std::string_view text, PieceKind next) = 0;
    // For a call, this is the text around its arguments.
    virtual void OnText(char byte) = 0;
    virtual void OnNextInList() = 0;
    virtual void OnName(size_t tool) = 0;
    virtual void OnArguments(char byte) = 0;
    // The call has left its form, or names no tool. The rest of it is text.
    virtual void OnFault(bool in_name) = 0;

   protected:
    ~Listener() = default;
  };

  // `rules` outlives the splitter.
  explicit Splitter(const SplitRules& rules);

  // With `last`, nothing is held back.
  void Push(const Stretch& stretch, bool last, Listener& listener);

  // No call opens after this one.
  void EndCalls();

  // The kind of the text that would come next. A call that opens in thinking goes back to it.
  PieceKind kind() const { return kind_; }
  // Null outside a call, and after a fault.
  const CallScanner* call() const { return call_ ? &*call_ : nullptr; }
  // What may be the start of a marker or of a call.
  std::string_view held() const { return held_; }
  // There has been nothing but white space.
  bool at_start() const { return at_start_; }
  bool may_open_bare_call() const;

 private:
  class Lookahead;

  // These act on a marker, if `ahead` starts with one.
  void TakeMarkerInThinking(Lookahead& ahead, Listener& listener);
  void TakeMarkerInAnswer(Lookahead& ahead, Listener& listener);
  void TakeMarkerInFaultyCall(Lookahead& ahead, Listener& listener);
  void TakeByte(char byte, Listener& listener);
  void TakeByteOfCall(char byte, Listener& listener);
  void Enter(PieceKind kind, std::string_view marker, Listener& listener);
  CallScanner NewScanner() const;
  bool may_call() const { return !rules_->tools.empty() && !calls_ended_; }

  const SplitRules* rules_;
  PieceKind kind_;
  PieceKind around_call_ = PieceKind::kAnswer;
  std::optional<CallScanner> call_;
  std::string held_;
  bool holds_token_ = false;  // `held_` starts with a marker's own token
  bool at_start_ = true;
  bool at_edge_ = true;  // there has been only white space since the start or the last marker
  bool awaits_label_ = false;
  bool has_thought_;
  bool wrapped_ = false;  // the answer has had its opening marker
  bool has_called_ = false;
  bool calls_ended_ = false;
};

}  // namespace glyd
