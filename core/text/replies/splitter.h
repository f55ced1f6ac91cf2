// Sorts a streamed reply into thinking, answer and tool calls, however it is cut into pieces.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/text/replies/form.h"

namespace glyd {

struct Segment {
  PieceKind kind = PieceKind::kAnswer;
  std::string text = "";
  bool starts_call = false;
};

struct SplitRules {
  ReplyForm form = {};
  Thinking thinking = Thinking::kNotBegun;
  bool has_tools = false;
  bool answer_is_json = false;  // once it has begun, nothing in it is a marker
};

// Markers are left out, and so is the white space that only sets them off.
class Splitter {
 public:
  explicit Splitter(const SplitRules& rules);

  // The text that is settled now. With `last`, nothing is held back.
  std::vector<Segment> Push(std::string_view text, bool last = false);

  // The kind of the text that would come next.
  PieceKind kind() const { return kind_; }

  // What may be the start of a marker.
  std::string_view held() const { return held_; }

 private:
  // Where a call's JSON has got to.
  struct CallScan {
    int depth = 0;
    bool bracketed = false;
    bool in_string = false;
    bool escaped = false;
  };

  // Acts on a marker at the start of `text`, and gives its length: 0 for no marker, and nothing
  // where only more text can tell.
  std::optional<size_t> TakeMarker(std::string_view text, bool last);
  void TakeByte(char byte);
  // Whether the byte ends the call's JSON.
  bool ScanCall(char byte);
  void Enter(PieceKind kind);
  void Emit(std::string_view text);
  bool& has_spoken() { return has_spoken_[static_cast<size_t>(kind_)]; }

  SplitRules rules_;
  PieceKind kind_;
  std::string held_;
  std::string space_;     // it is dropped if a marker follows
  bool at_edge_ = true;   // there has been only white space since the start or the last marker
  bool marked_;           // there has been a marker
  bool wrapped_ = false;  // the answer has had its opening marker
  bool has_called_ = false;
  std::array<bool, 3> has_spoken_{};  // by kind
  CallScan scan_;
  std::vector<Segment> settled_;
};

}  // namespace glyd
