#include "core/text/schema/text_reader.h"

#include <algorithm>
#include <bit>
#include <tuple>

namespace glyd::schema {
namespace {

constexpr int kSearchSteps = 16;  // for a Meter: one search of a map or of a sorted list

bool AnyBitIn(const std::vector<uint64_t>& bits, int32_t first, int32_t end) {
  if (bits.empty()) return false;
  for (int32_t at = first; at < end; at += 64 - at % 64) {
    const uint64_t ahead = bits[at / 64] >> at % 64;
    if (ahead != 0) return at + std::countr_zero(ahead) < end;
  }
  return false;
}

// Two keys with one hash would pass for a repeat, so the second would be masked.
uint64_t Mix(uint64_t hash, char32_t character) {
  hash = (hash + character + 1) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 29;
}

}  // namespace

void Texts::AllowWord(const CompiledSchema& schema, WordId word) {
  if (words.empty()) words.resize(schema.dictionary.size() / 64 + 1);
  const int32_t place = schema.place_in_dictionary[word];
  words[place / 64] |= uint64_t{1} << place % 64;
}

Text::Text(const CompiledSchema& schema, const Texts& texts) {
  if (texts.is_key || !texts.words.empty())
    end_word_ = static_cast<int32_t>(schema.dictionary.size());
  for (const Track& track : texts.tracks) states_.push_back(track.automaton->start());
}

Text::Event Text::Read(const CompiledSchema& schema, const Texts& texts, uint8_t byte,
                       Meter& meter) {
  meter.Spend(states_.size() + recorded_.size() / 16);  // a mask has just copied both
  const CharacterReader::Event event =
      texts.is_raw() ? characters_.ReadRaw(byte) : characters_.Read(byte);
  if (event == CharacterReader::Event::kInvalid) return Event::kRefused;
  if (event == CharacterReader::Event::kQuote) return Event::kQuote;
  bool is_alive = length_ < texts.free_length;
  if (!characters_.is_plain() && (texts.is_key || !is_alive)) return Event::kRefused;
  if (event == CharacterReader::Event::kPartial) {
    if (is_alive) return Event::kTaken;
    for (const CodePoints possible : characters_.PossibleIfPlain()) {
      if (!possible.empty() && MayGoOn(schema, texts, possible, meter)) return Event::kTaken;
    }
    return Event::kRefused;
  }
  const char32_t code = characters_.character();
  if (first_word_ < end_word_) {
    std::tie(first_word_, end_word_) = WordsWith(schema, {code, code});
    is_alive = is_alive || AnyBitIn(texts.words, first_word_, end_word_);
  }
  for (size_t i = 0; i < states_.size(); ++i) {
    states_[i] = texts.tracks[i].automaton->Next(states_[i], code);
    is_alive = is_alive || HasRoom(texts.tracks[i], states_[i], {code, code}, meter);
  }
  ++length_;
  hash_ = Mix(hash_, code);
  if (texts.is_recorded) recorded_.push_back(code);
  return is_alive ? Event::kTaken : Event::kRefused;
}

bool Text::MayGoOn(const CompiledSchema& schema, const Texts& texts, CodePoints next,
                   Meter& meter) const {
  const auto [first, end] = WordsWith(schema, next);
  if (AnyBitIn(texts.words, first, end)) return true;
  for (size_t i = 0; i < states_.size(); ++i) {
    if (states_[i] == Automaton::kDead) continue;
    const Automaton& automaton = *texts.tracks[i].automaton;
    const Alphabet& alphabet = automaton.alphabet();
    for (size_t run = alphabet.RunOf(next.first);
         run < alphabet.starts.size() && alphabet.starts[run] <= next.last; ++run) {
      if (!meter.Spend(2)) return false;
      const CodePoints some = {std::max(next.first, alphabet.Run(run).first),
                               std::min(next.last, alphabet.Run(run).last)};
      if (HasRoom(texts.tracks[i], automaton.After(states_[i], alphabet.symbols[run]), some, meter))
        return true;
    }
  }
  return false;
}

// The part of the dictionary that goes on with one of `next`.
std::pair<int32_t, int32_t> Text::WordsWith(const CompiledSchema& schema, CodePoints next) const {
  const CompiledSchema::Word* const words = schema.dictionary.data();
  const auto first_from = [&](int32_t first, char32_t character) {
    const auto is_before = [&](const CompiledSchema::Word& word) {
      return std::ssize(word.text) == length_ || word.text[length_] < character;
    };
    return static_cast<int32_t>(std::partition_point(words + first, words + end_word_, is_before) -
                                words);
  };
  const int32_t first = first_from(first_word_, next.first);
  if (first == end_word_ || words[first].text[length_] > next.last) return {first, first};
  return {first, first_from(first, next.last + 1)};
}

// Whether the text can be finished after one of `next`, each of which leads to `after`.
bool Text::HasRoom(const Track& track, Automaton::State after, CodePoints next,
                   Meter& meter) const {
  if (track.HasWayOn(after, length_ + 1)) return true;
  if (track.string || after == Automaton::kDead) return false;
  meter.Spend(kSearchSteps + recorded_.size() / 4);
  const std::u32string_view start(recorded_.data(), recorded_.size());
  const auto first_from = [&](char32_t character) {
    return std::ranges::partition_point(track.taken, [&](std::u32string_view key) {
      const int order = key.compare(0, start.size(), start);
      return order != 0 ? order < 0 : key.size() == start.size() || key[start.size()] < character;
    });
  };
  const int64_t keys = track.automaton->Count(after) * (next.last - next.first + 1);
  return keys > first_from(next.last + 1) - first_from(next.first);
}

bool Text::FollowsWordOrTrack(const Texts& texts) const {
  return characters_.is_plain() &&
         (AnyBitIn(texts.words, first_word_, end_word_) ||
          std::any_of(states_.begin(), states_.end(),
                      [](Automaton::State state) { return state != Automaton::kDead; }));
}

std::optional<WordId> Text::Word(const CompiledSchema& schema) const {
  if (first_word_ == end_word_ || !characters_.is_plain()) return std::nullopt;
  const CompiledSchema::Word& word = schema.dictionary[first_word_];
  return std::ssize(word.text) == length_ ? std::optional(word.id) : std::nullopt;
}

bool Text::IsAcceptedBy(const Texts& texts, const Automaton* automaton) const {
  for (size_t i = 0; i < states_.size(); ++i) {
    if (texts.tracks[i].automaton == automaton)
      return characters_.is_plain() && automaton->Accepts(states_[i]);
  }
  return false;
}

bool Lookahead::AllowsAll(const Texts& texts, const Text& text, const CodeSet& set, int count) {
  if (text.characters().IsInEscape()) return false;
  if (!text.characters().IsBetweenCharacters()) ++count;
  if (text.length() + count <= texts.free_length) return true;
  for (size_t i = 0; i < texts.tracks.size() && text.characters().is_plain(); ++i) {
    if (text.state(i) == Automaton::kDead) continue;
    if (!meter_.Spend(kSearchSteps)) return false;
    const Track& track = texts.tracks[i];
    const auto [entry, is_new] = surveys_.try_emplace({&track, &set});
    if (is_new) {
      const Alphabet& alphabet = track.automaton->alphabet();
      meter_.Spend(4 * (kSearchSteps + alphabet.starts.size()));
      entry->second.symbols = alphabet.SymbolsOf(set);
    }
    if (AllowsAll(track, entry->second, text.state(i), text.length(), count)) return true;
  }
  return false;
}

bool Lookahead::AllowsAll(const Track& track, Survey& survey, Automaton::State state,
                          int64_t length, int count) {
  if (count == 0) return true;
  // Where lengths make no difference, they share what is known.
  if (track.string == nullptr) length = 0;
  if (track.string && track.string->most == kNoBound)
    length = std::min(length, track.string->least);
  // Past this, trying each token is quicker.
  constexpr int kMostVisits = 20'000;
  if (++survey.visits > kMostVisits || !meter_.Spend(kSearchSteps)) return false;
  Known& known = survey.places[length << 16 | state];
  if (count <= known.allowed || count >= known.refused) return count <= known.allowed;
  meter_.Spend(2 * (kSearchSteps + survey.symbols.size()));
  const auto all_next = [&](auto test) {
    std::optional<Automaton::State> before;
    return std::all_of(survey.symbols.begin(), survey.symbols.end(), [&](int32_t symbol) {
      const Automaton::State next = track.automaton->After(state, symbol);
      return std::exchange(before, next) == next || test(next);
    });
  };
  if (!all_next([&](Automaton::State next) { return track.HasWayOn(next, length + 1); })) {
    known.refused = 1;
    return false;
  }
  const bool allows = all_next(
      [&](Automaton::State next) { return AllowsAll(track, survey, next, length + 1, count - 1); });
  if (allows) known.allowed = count;
  if (!allows) known.refused = std::min(known.refused, count);
  return allows;
}

}  // namespace glyd::schema
