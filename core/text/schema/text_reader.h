// Follows the characters of a string or a key through everything that it may turn out to be.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "core/text/schema/characters.h"
#include "core/text/schema/grammar.h"

namespace glyd::schema {

// An automaton that a text may satisfy.
struct Track {
  // Whether some way on from `state` is certain, whatever the text.
  bool HasWayOn(Automaton::State state, int64_t length) const {
    return string ? string->CanEnd(state, length) : automaton->Count(state) > std::ssize(taken);
  }

  const Automaton* automaton;
  const Shape* string = nullptr;           // with the bounds on its length; null for a key
  std::vector<std::u32string> taken = {};  // sorted; keys that it accepts and that may not come
};

// What a text may be.
struct Texts {
  bool is_raw() const { return end_mark != nullptr; }
  void AllowWord(const CompiledSchema& schema, WordId word);

  int64_t free_length = 0;         // anything up to this long,
  std::vector<uint64_t> words;     // or one of these: a bit for each in the dictionary,
  std::vector<Track> tracks;       // or on one of these
  const char* end_mark = nullptr;  // of a raw text, which has no quotes or escapes
  bool is_key = false;
  bool is_recorded = false;
};

// A text so far.
class Text {
 public:
  enum class Event { kRefused, kTaken, kQuote };

  Text() = default;
  Text(const CompiledSchema& schema, const Texts& texts);

  Event Read(const CompiledSchema& schema, const Texts& texts, uint8_t byte, Meter& meter);

  // Whether it may still be one of the words, or on one of the tracks.
  bool FollowsWordOrTrack(const Texts& texts) const;

  // These say what it is as it stands. A text that is not spelled plainly is only ever a free one.
  std::optional<WordId> Word(const CompiledSchema& schema) const;
  bool IsAcceptedBy(const Texts& texts, const Automaton* automaton) const;

  const CharacterReader& characters() const { return characters_; }
  int64_t length() const { return length_; }
  Automaton::State state(size_t track) const { return states_[track]; }
  uint64_t hash() const { return hash_; }
  std::u32string recorded() const { return {recorded_.begin(), recorded_.end()}; }

 private:
  bool MayGoOn(const CompiledSchema& schema, const Texts& texts, CodePoints next,
               Meter& meter) const;
  std::pair<int32_t, int32_t> WordsWith(const CompiledSchema& schema, CodePoints next) const;
  bool HasRoom(const Track& track, Automaton::State after, CodePoints next, Meter& meter) const;

  CharacterReader characters_;
  int32_t first_word_ = 0;  // the part of the dictionary that starts with the text
  int32_t end_word_ = 0;
  int64_t length_ = 0;
  uint64_t hash_ = 0;
  absl::InlinedVector<Automaton::State, 8> states_;  // one for each track
  absl::InlinedVector<char32_t, 4> recorded_;
};

// Finds where any characters of some set may come next, so that a mask need not try each token.
class Lookahead {
 public:
  explicit Lookahead(Meter& meter) : meter_(meter) {}

  // Whether every run of up to `count` characters from `set` may follow. It remembers `set` and
  // `texts` by their addresses.
  bool AllowsAll(const Texts& texts, const Text& text, const CodeSet& set, int count);

 private:
  struct Known {
    int allowed = 0;
    int refused = std::numeric_limits<int>::max();
  };

  struct Survey {
    std::vector<int32_t> symbols;
    int visits = 0;
    std::unordered_map<int64_t, Known> places;  // by length and state
  };

  bool AllowsAll(const Track& track, Survey& survey, Automaton::State state, int64_t length,
                 int count);

  Meter& meter_;
  std::map<std::pair<const Track*, const CodeSet*>, Survey> surveys_;
};

}  // namespace glyd::schema
