// Follows a text through each alternative of a grammar, and finds the tokens that may come next.
#include <algorithm>
#include <utility>

#include "core/text/schema/constraint.h"
#include "core/text/schema/value_reader.h"
#include "core/text/schema/vocabulary.h"

namespace glyd::schema {
namespace {

// How far the text has come in one way of reading it.
struct Position {
  bool is_in_text() const { return step->schema && cursor.is_in_text(); }

  const Step* step = nullptr;
  size_t offset = 0;   // in a literal
  Cursor cursor = {};  // in a schema's value
};

class Walker {
 public:
  Position StartOf(const Step* step) {
    return {.step = step, .cursor = step->schema ? reader_.Start(*step->schema) : Cursor()};
  }

  bool Read(Position& at, uint8_t byte) {
    if (at.step->schema) {
      if (!reader_.Read(at.cursor, byte)) return false;
      if (!at.cursor.is_at_end()) return true;
    } else {
      if (at.step->is_end() || static_cast<uint8_t>(at.step->literal[at.offset]) != byte)
        return false;
      if (++at.offset < at.step->literal.size()) return true;
    }
    at = StartOf(at.step + 1);
    return true;
  }

  template <class Take>
  void ForOtherWays(const Position& at, uint8_t byte, const Take& take) {
    if (!at.step->schema || !at.cursor.may_fork()) return;
    std::optional<Position> other;
    if (std::optional<Cursor> cursor = reader_.OtherWay(at.cursor, byte)) {
      other = {.step = at.step, .cursor = *std::move(cursor)};
    } else if (reader_.MayEnd(at.cursor) && !TakesAsNumber(at, byte)) {
      other = StartOf(at.step + 1);
    }
    if (!other) return;
    ForOtherWays(*other, byte, take);
    take(*std::move(other));
  }

  // The positions that follow from `positions` by each way of reading `byte`.
  std::vector<Position> After(std::vector<Position> positions, uint8_t byte) {
    std::vector<Position> next;
    const auto read = [&](Position at) {
      if (Read(at, byte)) next.push_back(std::move(at));
    };
    for (Position& at : positions) {
      ForOtherWays(at, byte, read);
      read(std::move(at));
    }
    return next;
  }

  bool MayEnd(const Position& at) {
    return at.step->is_end() ||
           (at.step->schema && reader_.MayEnd(at.cursor) && MayEnd(StartOf(at.step + 1)));
  }

  void Mark(const Position& start, const Vocabulary::Index& index, absl::Span<uint32_t> mask) {
    if (start.is_in_text() && start.cursor.text.characters().IsBetweenCharacters()) {
      const Texts& texts = start.cursor.frame->texts;
      const Text& text = start.cursor.text;
      const int64_t room = texts.free_length - text.length();
      const int64_t longest = std::ssize(index.plain);
      // A listed string, or one with a pattern, may be longer than the free ones.
      if (room >= longest || (room > 0 && !text.FollowsWordOrTrack(texts))) {
        const std::vector<uint32_t>& plain = index.plain[std::min(room, longest) - 1];
        for (size_t i = 0; i < plain.size(); ++i) mask[i] |= plain[i];
        tail_ = nullptr;
        return index.others_in_strings.Mark(start, *this, mask);
      }
    }
    for (const Vocabulary::Index::Slice& slice : index.slices) {
      tail_ = slice.tail.empty() ? nullptr : &slice.tail;
      slice.tokens.Mark(start, *this, mask);
    }
  }

  bool AllowsAll(const Position& at, int characters) {
    return tail_ != nullptr && at.is_in_text() &&
           lookahead_.AllowsAll(at.cursor.frame->texts, at.cursor.text, *tail_, characters);
  }

 private:
  // Only the byte after a number shows that it has ended.
  bool TakesAsNumber(const Position& at, uint8_t byte) {
    if (at.cursor.expects != Cursor::Expects::kRestOfNumber) return false;
    Cursor trial = at.cursor;
    return reader_.Read(trial, byte);
  }

  ValueReader reader_;
  Lookahead lookahead_;
  const CodeSet* tail_ = nullptr;  // of the slice that is being marked
};

}  // namespace

struct Matcher::State {
  explicit State(std::vector<Position> all) : positions(std::move(all)) {
    for (const Position& at : positions) {
      if (at.cursor.frame) frames.push_back(at.cursor.frame->shared_from_this());
    }
  }

  std::vector<Position> positions;
  std::vector<std::shared_ptr<const Frame>> frames;
};

Matcher::Matcher(std::shared_ptr<const Grammar> grammar) : grammar_(std::move(grammar)) {
  Walker walker;
  std::vector<Position> positions;
  for (const std::vector<Step>& steps : grammar_->alternatives)
    positions.push_back(walker.StartOf(steps.data()));
  state_ = std::make_shared<State>(std::move(positions));
}

bool Matcher::Advance(std::string_view bytes) {
  Walker walker;
  std::vector<Position> positions = state_->positions;
  for (const char byte : bytes) {
    positions = walker.After(std::move(positions), byte);
    if (positions.empty()) return false;
  }
  state_ = std::make_shared<State>(std::move(positions));
  return true;
}

bool Matcher::IsComplete() const {
  Walker walker;
  return std::any_of(state_->positions.begin(), state_->positions.end(),
                     [&](const Position& at) { return walker.MayEnd(at); });
}

bool Matcher::CanContinue() const {
  if (!IsComplete()) return true;
  Walker walker;
  for (int byte = 0; byte < 256; ++byte) {
    if (!walker.After(state_->positions, static_cast<uint8_t>(byte)).empty()) return true;
  }
  return false;
}

bool Matcher::FillMask(const Vocabulary& vocabulary, absl::Span<uint32_t> mask) const {
  std::fill(mask.begin(), mask.end(), 0);
  Walker walker;
  for (const Position& at : state_->positions) walker.Mark(at, *vocabulary.index_, mask);
  return std::any_of(mask.begin(), mask.end(), [](uint32_t word) { return word != 0; });
}

}  // namespace glyd::schema
