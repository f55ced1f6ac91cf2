// Sets of strings, as deterministic automata over code points.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <memory>
#include <string_view>
#include <vector>

#include "core/text/schema/code_points.h"

namespace glyd::schema {

// Code points that an automaton treats alike share a symbol. Symbol 0 is the surrogates, which no
// string holds.
struct Alphabet {
  size_t RunOf(char32_t code) const {
    return std::upper_bound(starts.begin(), starts.end(), code) - starts.begin() - 1;
  }
  int32_t SymbolOf(char32_t code) const { return symbols[RunOf(code)]; }
  CodePoints Run(size_t run) const {
    return {starts[run], run + 1 < starts.size() ? starts[run + 1] - 1 : kLastCodePoint};
  }

  // Those of the code points in `set`, sorted.
  std::vector<int32_t> SymbolsOf(const CodeSet& set) const;

  std::vector<char32_t> starts;  // of each run of code points, from 0
  std::vector<int32_t> symbols;  // of each run
  int32_t size = 1;
};

// Some string is accepted from each of its states.
class Automaton {
 public:
  using State = uint16_t;
  static constexpr State kDead = std::numeric_limits<State>::max();
  static constexpr int64_t kMany = int64_t{1} << 31;

  // `next` has a row of states for each state, and the first is the start.
  Automaton(Alphabet alphabet, const std::vector<State>& next, const std::vector<bool>& accepts);

  const Alphabet& alphabet() const { return alphabet_; }
  int size() const { return static_cast<int>(shortest_.size()); }
  State start() const { return size() > 0 ? 0 : kDead; }

  State After(State state, int32_t symbol) const {
    return state == kDead ? kDead : next_[size_t{state} * alphabet_.size + symbol];
  }
  State Next(State state, char32_t code) const {
    return After(state, code < ascii_.size() ? ascii_[code] : alphabet_.SymbolOf(code));
  }
  bool Accepts(State state) const { return state != kDead && shortest_[state] == 0; }
  bool Accepts(std::u32string_view text) const;
  bool AcceptsEverything() const;

  // Of the strings that are accepted from a state: the least length, and how many, up to kMany.
  int32_t Shortest(State state) const { return shortest_[state]; }
  int64_t Count(State state) const { return state == kDead ? 0 : counts_[state]; }

  // Whether some state has few enough strings for an object's keys to use them up.
  bool is_scarce() const { return is_scarce_; }

 private:
  void CountStrings();

  Alphabet alphabet_;
  std::array<int32_t, 128> ascii_ = {};
  std::vector<State> next_;
  std::vector<int32_t> shortest_;
  std::vector<int64_t> counts_;
  bool is_scarce_ = false;
};

// Null stands for every string.
using Language = std::shared_ptr<const Automaton>;

inline bool IsEmpty(const Language& language) { return language && language->size() == 0; }
inline bool Has(const Language& language, std::u32string_view text) {
  return !language || language->Accepts(text);
}

}  // namespace glyd::schema
