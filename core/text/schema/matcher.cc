// Follows a text through each alternative of a grammar, and finds the tokens that may come next.
#include <algorithm>
#include <utility>

#include "core/text/schema/constraint.h"
#include "core/text/schema/value_reader.h"
#include "core/text/schema/vocabulary.h"

namespace glyd::schema {
namespace {

// How far the text has come in one alternative.
struct Position {
  const Step* step = nullptr;
  size_t offset = 0;  // in a literal
  Cursor cursor;      // in a schema's value
};

Position StartOf(const Step* step, ValueReader& reader) {
  return {.step = step, .cursor = step->holder ? reader.Start(*step->holder) : Cursor()};
}

bool Read(Position& at, uint8_t byte, ValueReader& reader) {
  bool ends_step = false;
  if (at.step->holder) {
    const bool is_in_number = at.cursor.expects == Cursor::Expects::kRestOfNumber;
    if (!reader.Read(at.cursor, byte)) {
      // Only the byte after a number shows that it has ended.
      if (!is_in_number || !reader.MayEnd(at.cursor)) return false;
      at = StartOf(at.step + 1, reader);
      return Read(at, byte, reader);
    }
    ends_step = at.cursor.expects == Cursor::Expects::kEnd;
  } else {
    if (at.step->is_end() || static_cast<uint8_t>(at.step->literal[at.offset]) != byte)
      return false;
    ends_step = ++at.offset == at.step->literal.size();
  }
  if (ends_step) at = StartOf(at.step + 1, reader);
  return true;
}

void MarkTokens(const Grammar& grammar, const Position& start, const Vocabulary::Index& index,
                absl::Span<uint32_t> mask) {
  ValueReader reader(grammar);
  const auto read = [&](Position& at, uint8_t byte) { return Read(at, byte, reader); };
  const int64_t room = start.step->holder ? ValueReader::FreeCharacters(start.cursor) : 0;
  if (room == 0) return index.all.Mark(start, read, mask);

  const std::vector<uint32_t>& plain = index.plain[std::min(room, std::ssize(index.plain)) - 1];
  for (size_t i = 0; i < plain.size(); ++i) mask[i] |= plain[i];
  index.others_in_strings.Mark(start, read, mask);
  // A listed string may be longer than the free ones.
  if (ValueReader::FollowsWord(start.cursor)) {
    const auto read_word = [&](Position& at, uint8_t byte) {
      return byte != '"' && read(at, byte) && ValueReader::FollowsWord(at.cursor);
    };
    index.all.Mark(start, read_word, mask);
  }
}

}  // namespace

struct Matcher::State {
  void Add(const Position& position) {
    positions.push_back(position);
    if (position.cursor.frame) frames.push_back(position.cursor.frame->shared_from_this());
  }

  std::vector<Position> positions;  // of the alternatives that are still possible
  std::vector<std::shared_ptr<const Frame>> frames;
};

Matcher::Matcher(std::shared_ptr<const Grammar> grammar) : grammar_(std::move(grammar)) {
  ValueReader reader(*grammar_);
  auto state = std::make_shared<State>();
  for (const std::vector<Step>& steps : grammar_->alternatives) {
    state->Add(StartOf(steps.data(), reader));
  }
  state_ = std::move(state);
}

bool Matcher::Advance(std::string_view bytes) {
  auto next = std::make_shared<State>();
  for (Position at : state_->positions) {
    ValueReader reader(*grammar_);
    if (std::all_of(bytes.begin(), bytes.end(),
                    [&](char byte) { return Read(at, byte, reader); })) {
      next->Add(at);
    }
  }
  if (next->positions.empty()) return false;
  state_ = std::move(next);
  return true;
}

bool Matcher::IsComplete() const {
  const ValueReader reader(*grammar_);
  return std::any_of(state_->positions.begin(), state_->positions.end(), [&](const Position& at) {
    return at.step->is_end() ||
           (at.step->holder && at.step[1].is_end() && reader.MayEnd(at.cursor));
  });
}

bool Matcher::CanContinue() const {
  if (!IsComplete()) return true;
  ValueReader reader(*grammar_);
  for (const Position& position : state_->positions) {
    for (int byte = 0; byte < 256; ++byte) {
      Position trial = position;
      if (Read(trial, static_cast<uint8_t>(byte), reader)) return true;
    }
  }
  return false;
}

bool Matcher::FillMask(const Vocabulary& vocabulary, absl::Span<uint32_t> mask) const {
  std::fill(mask.begin(), mask.end(), 0);
  for (const Position& at : state_->positions) MarkTokens(*grammar_, at, *vocabulary.index_, mask);
  return std::any_of(mask.begin(), mask.end(), [](uint32_t word) { return word != 0; });
}

}  // namespace glyd::schema
