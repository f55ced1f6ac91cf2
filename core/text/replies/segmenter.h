// Cuts a streamed reply into the segments that its reader gets, however it is cut into tokens.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/text/replies/splitter.h"

namespace glyd {

// Text of one kind, and of one call at most.
struct Segment {
  PieceKind kind = PieceKind::kAnswer;
  std::string text = "";  // as the model wrote it

  bool starts_call = false;
  std::string name = "";        // the call's, where it becomes known
  std::string arguments = "";   // more of them, as JSON
  std::string_view fault = "";  // why the call is invalid, where that becomes known
};

// Markers are left out, and so is the white space that only sets them off.
class Segmenter final : private Splitter::Listener {
 public:
  explicit Segmenter(SplitRules rules);
  Segmenter(const Segmenter&) = delete;
  Segmenter& operator=(const Segmenter&) = delete;

  // The segments that are settled now. With `last`, nothing is held back.
  std::vector<Segment> Push(const Stretch& stretch, bool last = false);

  // The kind of the text that would come next.
  PieceKind kind() const { return draft_ ? PieceKind::kThinking : kind_; }

 private:
  // Calls inside thinking. They are meant if the reply ends with them, and otherwise are thoughts.
  struct Draft {
    std::string text;
    std::vector<Segment> calls;
  };

  void OnMarker(std::string_view text, PieceKind next) override;
  void OnText(char byte) override;
  void OnNextInList() override;
  void OnName(size_t tool) override;
  void OnArguments(char byte) override;
  void OnFault(bool in_name) override;

  void Emit(std::string_view text);
  void MakeDraftAThought();
  std::vector<Segment>& output() { return draft_ ? draft_->calls : settled_; }
  Segment& current();
  bool& has_spoken() { return has_spoken_[static_cast<size_t>(kind_)]; }

  const SplitRules rules_;
  Splitter splitter_;
  PieceKind kind_;
  std::string space_;    // it is dropped if a marker follows
  bool at_edge_ = true;  // there has been only white space since the start or the last marker
  bool marked_;          // there has been a marker
  std::array<bool, 3> has_spoken_{};  // by kind
  std::optional<ArgumentsReader> arguments_;
  std::optional<Draft> draft_;
  std::vector<Segment> settled_;
};

}  // namespace glyd
