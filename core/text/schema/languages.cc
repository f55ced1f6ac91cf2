#include "core/text/schema/languages.h"

#include <utility>

#include "core/text/schema/limits.h"
#include "core/text/schema/pattern.h"

namespace glyd::schema {
namespace {

using State = Automaton::State;
static_assert(kMaxStates < Automaton::kDead);

Alphabet OneSymbol() {
  return {.starts = {0, kSurrogates.first, kSurrogates.last + 1}, .symbols = {1, 0, 1}, .size = 2};
}

void SortStarts(std::vector<char32_t>& starts) {
  SortDistinct(starts);
  if (starts.back() > kLastCodePoint) starts.pop_back();
}

}  // namespace

bool Languages::Spend(int64_t steps) {
  steps_ += steps;
  return steps_ <= kMaxAutomatonSteps && !has_too_many_states_;
}

bool Languages::HasRoom(size_t states) {
  has_too_many_states_ |= states > kMaxStates;
  return !has_too_many_states_;
}

absl::Status Languages::Check() const {
  if (has_too_many_states_) {
    return errors::PastLimit("its strings need an automaton with more states than the limit of ",
                             kMaxStates);
  }
  if (steps_ <= kMaxAutomatonSteps) return absl::OkStatus();
  return errors::PastLimit("building automata for its strings takes more steps than the limit of ",
                           kMaxAutomatonSteps);
}

Language Languages::Finish(const Alphabet& alphabet, const std::vector<State>& next,
                           const std::vector<bool>& accepts) {
  Language language = std::make_shared<const Automaton>(alphabet, next, accepts);
  return language->AcceptsEverything() ? nullptr : language;
}

Language Languages::Nothing() {
  Spend(kStepsForState);
  return Finish(OneSymbol(), {}, {});
}

Alphabet Languages::AlphabetOf(const std::vector<CodeSet>& sets) {
  Alphabet alphabet = OneSymbol();
  for (const CodeSet& set : sets) {
    for (const CodePoints range : set) {
      alphabet.starts.insert(alphabet.starts.end(), {range.first, range.last + 1});
    }
  }
  SortStarts(alphabet.starts);
  std::vector<std::u32string> holders(alphabet.starts.size());  // the sets that hold each run
  for (char32_t i = 0; i < sets.size(); ++i) {
    for (const CodePoints range : sets[i]) {
      const size_t first = alphabet.RunOf(range.first);
      const size_t last = alphabet.RunOf(range.last);
      if (!Spend(kStepsForEdge * static_cast<int64_t>(last - first + 1))) return OneSymbol();
      for (size_t run = first; run <= last; ++run) holders[run] += i;
    }
  }
  std::unordered_map<std::u32string, int32_t> symbols;
  alphabet.symbols.clear();
  for (size_t run = 0; run < holders.size(); ++run) {
    alphabet.symbols.push_back(
        kSurrogates.Has(alphabet.starts[run])
            ? 0
            : symbols.try_emplace(holders[run], symbols.size() + 1).first->second);
  }
  alphabet.size = static_cast<int32_t>(symbols.size()) + 1;
  return alphabet;
}

absl::StatusOr<Language> Languages::OfPattern(const std::string& pattern) {
  if (const auto known = patterns_.find(pattern); known != patterns_.end()) return known->second;
  GLYD_ASSIGN_OR_RETURN(const Pattern parsed, ParsePattern(pattern, *this));
  Language language = Determinize(parsed, *this);
  GLYD_RETURN_IF_ERROR(Check());
  return patterns_[pattern] = std::move(language);
}

Language Languages::OfWords(const std::vector<std::u32string_view>& words) {
  std::map<std::pair<int32_t, char32_t>, int32_t> children;  // of a trie
  std::vector<bool> is_word(1);
  std::vector<char32_t> codes;
  for (const std::u32string_view word : words) {
    if (!Spend(kStepsForEdge * (1 + std::ssize(word))) || !HasRoom(is_word.size()))
      return Nothing();
    int32_t node = 0;
    for (const char32_t code : word) {
      node = children.try_emplace({node, code}, children.size() + 1).first->second;
      codes.push_back(code);
    }
    is_word.resize(children.size() + 1);
    is_word[node] = true;
  }
  SortDistinct(codes);
  std::vector<CodeSet> sets;
  for (const char32_t code : codes) sets.push_back({{code, code}});
  const Alphabet alphabet = AlphabetOf(sets);
  return Explore(alphabet, int32_t{0}, [&](int32_t node, auto add) {
    std::vector<const int32_t*> row(alphabet.size);
    for (auto child = children.lower_bound({node, 0});
         child != children.end() && child->first.first == node; ++child) {
      row[alphabet.SymbolOf(child->first.second)] = &child->second;
    }
    std::for_each(row.begin() + 1, row.end(), add);
    return bool{is_word[node]};
  });
}

Language Languages::OfLengths(int64_t least, int64_t most) {
  const bool is_endless = most == std::numeric_limits<int64_t>::max();
  return Explore(OneSymbol(), int64_t{0}, [&](int64_t length, auto add) {
    const int64_t next = is_endless ? std::min(length + 1, least) : length + 1;
    add(next <= most ? &next : nullptr);
    return length >= least && length <= most;
  });
}

Language Languages::Both(const Language& a, const Language& b) {
  if (!a || !b || a == b) return a ? a : b;
  return Product(a, b, /*is_in_b=*/true);
}

Language Languages::Either(const Language& a, const Language& b) {
  return Without(nullptr, Without(Without(nullptr, a), b));
}

Language Languages::Without(const Language& a, const Language& b) {
  if (!b || a == b) return Nothing();
  return IsEmpty(b) ? a : Product(a, b, /*is_in_b=*/false);
}

Language Languages::Product(const Language& a, const Language& b, bool is_in_b) {
  if (const auto known = products_.find({a, b, is_in_b}); known != products_.end()) {
    return known->second;
  }
  const Automaton everything(OneSymbol(), {Automaton::kDead, 0}, {true});
  const Automaton& one = a ? *a : everything;
  const Automaton& other = *b;

  Alphabet alphabet = {.starts = one.alphabet().starts};
  const std::vector<char32_t>& more = other.alphabet().starts;
  alphabet.starts.insert(alphabet.starts.end(), more.begin(), more.end());
  if (!Spend(kStepsForState * std::ssize(alphabet.starts))) return Nothing();
  SortStarts(alphabet.starts);
  std::vector<std::pair<int32_t, int32_t>> pairs = {{0, 0}};
  std::map<std::pair<int32_t, int32_t>, int32_t> symbols = {{pairs[0], 0}};
  for (const char32_t code : alphabet.starts) {
    const std::pair pair(one.alphabet().SymbolOf(code), other.alphabet().SymbolOf(code));
    const auto [entry, is_new] = symbols.try_emplace(pair, pairs.size());
    if (is_new) pairs.push_back(pair);
    alphabet.symbols.push_back(entry->second);
  }
  alphabet.size = static_cast<int32_t>(pairs.size());

  const auto join = [](State x, State y) { return uint32_t{x} << 16 | y; };
  Language product =
      Explore(alphabet, join(one.start(), other.start()), [&](uint32_t key, auto add) {
        const auto x = static_cast<State>(key >> 16);
        const auto y = static_cast<State>(key);
        for (int32_t symbol = 1; symbol < alphabet.size; ++symbol) {
          const State next_x = one.After(x, pairs[symbol].first);
          const State next_y = other.After(y, pairs[symbol].second);
          const uint32_t next = join(next_x, next_y);
          add(next_x == Automaton::kDead || (is_in_b && next_y == Automaton::kDead) ? nullptr
                                                                                    : &next);
        }
        return one.Accepts(x) && other.Accepts(y) == is_in_b;
      });
  return products_[{a, b, is_in_b}] = std::move(product);
}

std::vector<int32_t> Languages::ShortestOfAtLeast(const Automaton& automaton, int64_t least) {
  const int size = automaton.size();
  const int32_t width = automaton.alphabet().size;
  std::vector<int32_t> table;
  if (!Spend(std::min(least + 1, kMaxAutomatonSteps) * size * (width + 2))) return table;
  for (int state = 0; state < size; ++state)
    table.push_back(automaton.Shortest(static_cast<State>(state)));
  for (int64_t row = 0; row < least && size > 0; ++row) {
    for (int state = 0; state < size; ++state) {
      int32_t best = kNever;
      for (int32_t symbol = 1; symbol < width; ++symbol) {
        const State next = automaton.After(static_cast<State>(state), symbol);
        if (next != Automaton::kDead) best = std::min(best, table[row * size + next]);
      }
      table.push_back(best == kNever ? kNever : best + 1);
    }
  }
  return table;
}

}  // namespace glyd::schema
