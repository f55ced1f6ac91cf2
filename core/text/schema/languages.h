// Builds and combines automata, within the limits of one schema.
#pragma once

#include <map>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "core/text/schema/automaton.h"
#include "kernels/base/status.h"

namespace glyd::schema {

// Once a limit is passed, results are empty and mean nothing, and Check fails.
class Languages {
 public:
  // The strings in which an ECMA-262 regular expression finds a match. Fails as ParsePattern does.
  absl::StatusOr<Language> OfPattern(const std::string& pattern);

  Language OfWords(const std::vector<std::u32string_view>& words);
  Language OfLengths(int64_t least, int64_t most);
  Language Both(const Language& a, const Language& b);
  Language Either(const Language& a, const Language& b);
  Language Without(const Language& a, const Language& b);

  // At [n * size + state], the least length of n or more among the strings that are accepted from
  // the state, or kNever. It has the rows from 0 to `least`.
  static constexpr int32_t kNever = std::numeric_limits<int32_t>::max();
  std::vector<int32_t> ShortestOfAtLeast(const Automaton& automaton, int64_t least);

  absl::Status Check() const;

  // For those who build: false past a limit.
  bool Spend(int64_t steps);
  int64_t steps() const { return steps_; }

  // The coarsest alphabet in which each of `sets` is a set of symbols.
  Alphabet AlphabetOf(const std::vector<CodeSet>& sets);

  // Explores the states that follow from `start`. `visit(key, add)` calls `add` for each symbol
  // from 1 on, with the key of the next state or null for none, and says whether the state accepts.
  template <class Key, class Visit>
  Language Explore(const Alphabet& alphabet, const Key& start, Visit visit) {
    std::unordered_map<Key, Automaton::State> states = {{start, 0}};
    std::vector<const Key*> keys = {&states.begin()->first};
    std::vector<Automaton::State> next;
    std::vector<bool> accepts;
    const auto add = [&](const Key* key) {
      if (key == nullptr || !HasRoom(keys.size())) return next.push_back(Automaton::kDead);
      const auto [entry, is_new] = states.try_emplace(*key, keys.size());
      if (is_new) keys.push_back(&entry->first);
      next.push_back(entry->second);
    };
    for (size_t state = 0; state < keys.size(); ++state) {
      if (!Spend(kStepsForState + kStepsForEdge * alphabet.size)) return Finish(alphabet, {}, {});
      add(nullptr);
      accepts.push_back(visit(*keys[state], add));
    }
    return Finish(alphabet, next, accepts);
  }

 private:
  static constexpr int64_t kStepsForState = 64;
  static constexpr int64_t kStepsForEdge = 4;

  bool HasRoom(size_t states);
  static Language Finish(const Alphabet& alphabet, const std::vector<Automaton::State>& next,
                         const std::vector<bool>& accepts);
  Language Product(const Language& a, const Language& b, bool is_in_b);
  Language Nothing();

  int64_t steps_ = 0;
  bool has_too_many_states_ = false;
  std::unordered_map<std::string, Language> patterns_;
  std::map<std::tuple<Language, Language, bool>, Language> products_;
};

}  // namespace glyd::schema
