// From a pattern's tree to a graph with Thompson's construction, and on to a deterministic
// automaton whose states are sets of the graph's nodes.
#include <algorithm>
#include <string>

#include "core/text/schema/pattern.h"

namespace glyd::schema {
namespace {

class Determinizer {
 public:
  Determinizer(const Pattern& pattern, Languages& languages)
      : pattern_(pattern), languages_(languages) {}

  Language Run() {
    start_ = Link(pattern_.root, kMatch);
    seen_.resize(graph_.size());
    std::vector<CodeSet> sets = pattern_.sets;
    if (pattern_.has_boundaries) sets.push_back(WordCharacters());
    const Alphabet alphabet = languages_.AlphabetOf(sets);
    for (const CodeSet& set : sets) symbols_.push_back(alphabet.SymbolsOf(set));
    sides_.assign(alphabet.size, kOther);
    if (pattern_.has_boundaries) {
      for (const int32_t symbol : symbols_.back()) sides_[symbol] = kWord;
    }
    rows_.resize(alphabet.size);
    return languages_.Explore(alphabet, Key(1, kEdge), [&](const Key& key, auto add) {
      Step(key);
      for (int32_t symbol = 1; symbol < alphabet.size; ++symbol) add(&rows_[symbol]);
      return Follow(key, kEdge);
    });
  }

 private:
  using Id = char32_t;

  // What lies to one side of a place in a string.
  enum Side : char32_t { kEdge, kWord, kOther };

  // The side before, and then the nodes that the last character led to. A match may start anywhere,
  // so the first node goes without saying.
  using Key = std::u32string;

  struct Vertex {
    Pattern::Kind kind;  // kChoice forks
    int set;
    Id next;
    Id other;
  };

  static constexpr Id kMatch = 0;
  static constexpr int64_t kStepsForVertex = 32;

  Id Add(Pattern::Kind kind, Id next, Id other = kMatch, int set = 0) {
    graph_.push_back({kind, set, next, other});
    return static_cast<Id>(graph_.size() - 1);
  }

  // The start of a path through `node` that goes on to `next`.
  Id Link(const Pattern::Node& node, Id next) {
    if (!languages_.Spend(kStepsForVertex)) return next;
    switch (node.kind) {
      case Pattern::Kind::kSequence:
        for (size_t i = node.children.size(); i-- > 0;) next = Link(node.children[i], next);
        return next;
      case Pattern::Kind::kChoice: {
        Id first = Link(node.children[0], next);
        for (size_t i = 1; i < node.children.size() && languages_.Spend(0); ++i) {
          first = Add(Pattern::Kind::kChoice, first, Link(node.children[i], next));
        }
        return first;
      }
      case Pattern::Kind::kRepeat:
        return LinkRepeat(node, next);
      default:
        return Add(node.kind, next, kMatch, node.set);
    }
  }

  Id LinkRepeat(const Pattern::Node& node, Id next) {
    const Pattern::Node& body = node.children[0];
    Id first = next;
    int copies = node.least;
    if (node.most == Pattern::kEndless) {
      const Id loop = Add(Pattern::Kind::kChoice, next, next);
      const Id again = Link(body, loop);
      graph_[loop].next = again;
      first = copies-- > 0 ? again : loop;
    }
    for (int i = node.least; i < node.most && languages_.Spend(0); ++i) {
      first = Add(Pattern::Kind::kChoice, Link(body, first), next);
    }
    for (; copies > 0 && languages_.Spend(0); --copies) first = Link(body, first);
    return first;
  }

  static bool Holds(Pattern::Kind assertion, char32_t before, Side after) {
    if (assertion == Pattern::Kind::kStart) return before == kEdge;
    if (assertion == Pattern::Kind::kEnd) return after == kEdge;
    return ((before == kWord) != (after == kWord)) == (assertion == Pattern::Kind::kBoundary);
  }

  // Takes every step that needs no character, and says whether that makes a match. If not,
  // `waiting_` has the nodes that need one.
  bool Follow(const Key& key, Side after) {
    ++visit_;
    waiting_.clear();
    stack_.assign(1, start_);
    stack_.append(key, 1);
    while (!stack_.empty() && languages_.Spend(1)) {
      const Id id = stack_.back();
      stack_.pop_back();
      if (id == kMatch) return true;
      if (seen_[id] == visit_) continue;
      seen_[id] = visit_;
      const Vertex& vertex = graph_[id];
      if (vertex.kind == Pattern::Kind::kSet) {
        waiting_ += id;
      } else if (vertex.kind == Pattern::Kind::kChoice) {
        stack_ += {vertex.next, vertex.other};
      } else if (Holds(vertex.kind, key[0], after)) {
        stack_ += vertex.next;
      }
    }
    return false;
  }

  // Fills `rows_` with the state after each symbol.
  void Step(const Key& key) {
    for (const Side side : {kOther, kWord}) {
      if (side == kWord && !pattern_.has_boundaries) break;
      const bool is_matched = Follow(key, side);
      for (size_t symbol = 1; symbol < rows_.size(); ++symbol) {
        if (sides_[symbol] == side) rows_[symbol] = is_matched ? Key{kOther, kMatch} : Key{side};
      }
      if (is_matched) continue;
      std::ranges::sort(waiting_, [&](Id a, Id b) { return graph_[a].next < graph_[b].next; });
      for (const Id id : waiting_) {
        const Vertex& vertex = graph_[id];
        if (!languages_.Spend(4 + 2 * std::ssize(symbols_[vertex.set]))) return;
        for (const int32_t symbol : symbols_[vertex.set]) {
          Key& row = rows_[symbol];
          if (sides_[symbol] != side) continue;
          // After a match nothing else matters, and kMatch sorts first.
          if (row.size() == 1 || (row.back() != vertex.next && row.back() != kMatch))
            row += vertex.next;
        }
      }
    }
  }

  const Pattern& pattern_;
  Languages& languages_;
  std::vector<Vertex> graph_ = std::vector<Vertex>(1);  // kMatch
  Id start_ = kMatch;
  std::vector<std::vector<int32_t>> symbols_;  // of each set
  std::vector<Side> sides_;                    // of each symbol
  std::vector<Key> rows_;
  std::u32string stack_;
  std::u32string waiting_;
  std::vector<int> seen_;
  int visit_ = 0;
};

}  // namespace

Language Determinize(const Pattern& pattern, Languages& languages) {
  return Determinizer(pattern, languages).Run();
}

}  // namespace glyd::schema
