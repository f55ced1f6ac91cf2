#include "core/text/schema/automaton.h"

#include <utility>

namespace glyd::schema {
namespace {

using State = Automaton::State;

// For each state, those that lead to it, each once.
std::vector<std::vector<State>> Sources(const std::vector<State>& next, size_t width) {
  std::vector<std::vector<State>> sources(next.size() / width);
  for (size_t from = 0; from < sources.size(); ++from) {
    for (size_t symbol = 0; symbol < width; ++symbol) {
      const State to = next[from * width + symbol];
      if (to != Automaton::kDead && (sources[to].empty() || sources[to].back() != from)) {
        sources[to].push_back(static_cast<State>(from));
      }
    }
  }
  return sources;
}

// The fewest steps from each state to one that accepts, or -1.
std::vector<int32_t> Distances(const std::vector<std::vector<State>>& sources,
                               const std::vector<bool>& accepts) {
  std::vector<int32_t> distances(accepts.size(), -1);
  std::vector<State> queue;
  for (size_t state = 0; state < accepts.size(); ++state) {
    if (!accepts[state]) continue;
    distances[state] = 0;
    queue.push_back(static_cast<State>(state));
  }
  for (size_t i = 0; i < queue.size(); ++i) {
    for (const State source : sources[queue[i]]) {
      if (distances[source] >= 0) continue;
      distances[source] = distances[queue[i]] + 1;
      queue.push_back(source);
    }
  }
  return distances;
}

}  // namespace

std::vector<int32_t> Alphabet::SymbolsOf(const CodeSet& set) const {
  std::vector<int32_t> found;
  for (const CodePoints range : set) {
    for (size_t run = RunOf(range.first); run < starts.size() && starts[run] <= range.last; ++run) {
      if (symbols[run] != 0) found.push_back(symbols[run]);
    }
  }
  SortDistinct(found);
  return found;
}

Automaton::Automaton(Alphabet alphabet, const std::vector<State>& next,
                     const std::vector<bool>& accepts)
    : alphabet_(std::move(alphabet)) {
  for (char32_t code = 0; code < ascii_.size(); ++code) ascii_[code] = alphabet_.SymbolOf(code);
  const size_t width = alphabet_.size;
  const std::vector<int32_t> distances = Distances(Sources(next, width), accepts);
  if (distances.empty() || distances[0] < 0) return;

  std::vector<State> kept(distances.size(), kDead);
  for (size_t state = 0; state < distances.size(); ++state) {
    if (distances[state] < 0) continue;
    kept[state] = static_cast<State>(shortest_.size());
    shortest_.push_back(distances[state]);
  }
  next_.reserve(shortest_.size() * width);
  for (size_t state = 0; state < distances.size(); ++state) {
    for (size_t symbol = 0; kept[state] != kDead && symbol < width; ++symbol) {
      const State to = next[state * width + symbol];
      next_.push_back(to == kDead ? kDead : kept[to]);
    }
  }
  CountStrings();
}

// A state is counted once all that it leads to are. One that leads to a loop never is.
void Automaton::CountStrings() {
  std::vector<int64_t> codes(alphabet_.size);
  for (size_t run = 0; run < alphabet_.starts.size(); ++run) {
    codes[alphabet_.symbols[run]] += alphabet_.Run(run).last - alphabet_.Run(run).first + 1;
  }
  const std::vector<std::vector<State>> sources = Sources(next_, alphabet_.size);
  std::vector<int> waiting(size());
  for (const std::vector<State>& some : sources) {
    for (const State source : some) ++waiting[source];
  }
  std::vector<State> ready;
  for (int state = 0; state < size(); ++state) {
    if (waiting[state] == 0) ready.push_back(static_cast<State>(state));
  }
  is_scarce_ = !ready.empty();
  counts_.assign(size(), kMany);
  while (!ready.empty()) {
    const State state = ready.back();
    ready.pop_back();
    int64_t count = Accepts(state) ? 1 : 0;
    for (int32_t symbol = 1; symbol < alphabet_.size; ++symbol) {
      count += codes[symbol] * Count(After(state, symbol));
    }
    counts_[state] = std::min(count, kMany);
    for (const State source : sources[state]) {
      if (--waiting[source] == 0) ready.push_back(source);
    }
  }
}

bool Automaton::Accepts(std::u32string_view text) const {
  State state = start();
  for (size_t i = 0; i < text.size() && state != kDead; ++i) state = Next(state, text[i]);
  return Accepts(state);
}

bool Automaton::AcceptsEverything() const {
  return size() > 0 && std::count(shortest_.begin(), shortest_.end(), 0) == size() &&
         std::count(next_.begin(), next_.end(), kDead) == size();  // the surrogates, in each row
}

}  // namespace glyd::schema
