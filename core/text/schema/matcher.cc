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
  explicit Walker(Meter* meter) : meter_(meter ? *meter : unlimited_) {}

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

  static bool MayFork(const Position& at, uint8_t byte) {
    return at.step->schema && at.cursor.MayFork(byte);
  }

  // The positions, other than `start`, that may read `byte`.
  std::vector<Position> OtherWays(const Position& start, uint8_t byte) {
    std::vector<Position> ways;
    for (const Position* at = &start; MayFork(*at, byte); at = &ways.back()) {
      if (std::optional<Cursor> cursor = reader_.OtherWay(at->cursor)) {
        ways.push_back({.step = at->step, .cursor = *std::move(cursor)});
      } else if (reader_.MayEnd(at->cursor) && !TakesAsNumber(*at, byte)) {
        ways.push_back(StartOf(at->step + 1));
      } else {
        break;
      }
    }
    return ways;
  }

  // The positions that follow from `positions` by each way of reading `byte`.
  std::vector<Position> After(std::vector<Position> positions, uint8_t byte) {
    std::vector<Position> next;
    for (Position& at : positions) {
      for (Position& other : OtherWays(at, byte)) {
        if (Read(other, byte)) next.push_back(std::move(other));
      }
      if (Read(at, byte)) next.push_back(std::move(at));
    }
    return next;
  }

  bool MayEnd(const Position& at) {
    return at.step->is_end() ||
           (at.step->schema && reader_.MayEnd(at.cursor) && MayEnd(StartOf(at.step + 1)));
  }

  void Mark(const Position& start, const Vocabulary::Index& index, absl::Span<uint32_t> mask) {
    if (!meter_.Spend(mask.size())) return;
    const auto mark = [&](const std::vector<uint32_t>& allowed, const TokenTrie& others) {
      for (size_t i = 0; i < allowed.size(); ++i) mask[i] |= allowed[i];
      tail_ = nullptr;
      others.Mark(start, *this, mask);
    };
    if (start.is_in_text() && start.cursor.text.characters().IsBetweenCharacters()) {
      const Texts& texts = start.cursor.frame->texts;
      const Text& text = start.cursor.text;
      if (texts.is_raw()) {
        if (lookahead_.AllowsAll(texts, text, index.unmarked_characters, index.longest_unmarked))
          return mark(index.unmarked, index.others_in_raw_strings);
      } else if (const int64_t room = PlainRoom(texts, text, index); room > 0) {
        return mark(index.plain[room - 1], index.others_in_strings);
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
  // The length up to which plain tokens are allowed, or 0 unless their length alone decides.
  int64_t PlainRoom(const Texts& texts, const Text& text, const Vocabulary::Index& index) {
    const int longest = static_cast<int>(index.plain.size());
    if (lookahead_.AllowsAll(texts, text, index.plain_characters, longest)) return longest;
    // A listed string may be longer than the free ones.
    return text.FollowsWordOrTrack(texts) ? 0 : texts.free_length - text.length();
  }

  // Only the byte after a number shows that it has ended.
  bool TakesAsNumber(const Position& at, uint8_t byte) {
    if (at.cursor.expects != Cursor::Expects::kRestOfNumber) return false;
    Cursor trial = at.cursor;
    return reader_.Read(trial, byte);
  }

  Meter unlimited_;
  Meter& meter_;
  ValueReader reader_{meter_};
  Lookahead lookahead_{meter_};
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

Matcher::Matcher(std::shared_ptr<const Grammar> grammar, Meter* meter)
    : grammar_(std::move(grammar)), meter_(meter) {
  Walker walker(meter_);
  std::vector<Position> positions;
  for (const std::vector<Step>& steps : grammar_->alternatives)
    positions.push_back(walker.StartOf(steps.data()));
  state_ = std::make_shared<State>(std::move(positions));
}

bool Matcher::Advance(std::string_view bytes) {
  Walker walker(meter_);
  std::vector<Position> positions = state_->positions;
  for (const char byte : bytes) {
    positions = walker.After(std::move(positions), byte);
    if (positions.empty()) return false;
  }
  state_ = std::make_shared<State>(std::move(positions));
  return true;
}

bool Matcher::IsComplete() const {
  Walker walker(meter_);
  return std::any_of(state_->positions.begin(), state_->positions.end(),
                     [&](const Position& at) { return walker.MayEnd(at); });
}

bool Matcher::CanContinue() const {
  if (!IsComplete()) return true;
  Walker walker(meter_);
  for (int byte = 0; byte < 256; ++byte) {
    if (!walker.After(state_->positions, static_cast<uint8_t>(byte)).empty()) return true;
  }
  return false;
}

bool Matcher::FillMask(const Vocabulary& vocabulary, absl::Span<uint32_t> mask) const {
  std::fill(mask.begin(), mask.end(), 0);
  Walker walker(meter_);
  for (const Position& at : state_->positions) walker.Mark(at, *vocabulary.index_, mask);
  return std::any_of(mask.begin(), mask.end(), [](uint32_t word) { return word != 0; });
}

}  // namespace glyd::schema
