// A model's tokens, arranged so that a mask need not try them one by one.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "core/text/schema/code_points.h"
#include "core/text/schema/constraint.h"

namespace glyd::schema {

// Tokens by their bytes, so that one refused byte rules out all that start that way.
class TokenTrie {
 public:
  TokenTrie() = default;

  // None of the tokens that `ids` names is empty.
  TokenTrie(absl::Span<const std::string_view> tokens, std::vector<int32_t> ids);

  // Sets the bit of each token whose bytes may come next. Of `walker`:
  //   Read(state, byte)                 takes a byte, or is false
  //   MayFork(state, byte)              whether the byte may be read in other ways too
  //   OtherWays(state, byte)            the states that would do so
  //   AllowsAll(state, characters)      whether the rest of any token may follow, if it starts no
  //                                     more characters than this
  template <class State, class Walker>
  void Mark(const State& start, Walker& walker, absl::Span<uint32_t> mask) const {
    std::vector<std::pair<size_t, State>> forks;  // each with the state before its node
    std::vector<State> states(1, start);          // by depth
    const auto walk = [&](size_t first, size_t end, bool may_fork) {
      for (size_t at = first; at < end;) {
        const Node& node = nodes_[at];
        if (states.size() < size_t{node.depth} + 2) states.resize(size_t{node.depth} + 2);
        if (std::exchange(may_fork, true) && walker.MayFork(states[node.depth], node.byte)) {
          forks.emplace_back(at, states[node.depth]);
        }
        State& state = states[node.depth + 1];
        state = states[node.depth];
        if (!walker.Read(state, node.byte)) {
          at = node.after_subtree;
          continue;
        }
        const bool allows_all =
            node.height != kNotWorthAsking && walker.AllowsAll(state, node.height);
        at = allows_all ? node.after_subtree : at + 1;
        for (uint32_t i = node.first_id; i < nodes_[at].first_id; ++i) {
          mask[ids_[i] / 32] |= uint32_t{1} << ids_[i] % 32;
        }
      }
    };
    walk(0, nodes_.size() - 1, true);
    while (!forks.empty()) {
      const std::pair<size_t, State> fork = std::move(forks.back());
      forks.pop_back();
      const Node& node = nodes_[fork.first];
      if (AreAllMarked(node, mask)) continue;
      for (State& other : walker.OtherWays(fork.second, node.byte)) {
        states[node.depth] = std::move(other);
        walk(fork.first, node.after_subtree, false);
      }
    }
  }

 private:
  static constexpr uint8_t kNotWorthAsking = 255;

  struct Node {
    uint32_t depth;
    uint32_t after_subtree;
    uint32_t first_id;  // the tokens that end here run up to the next node's first
    uint8_t byte;
    uint8_t height;  // the most characters that a token starts after this byte
  };

  void MeasureHeights();
  bool AreAllMarked(const Node& node, absl::Span<const uint32_t> mask) const;

  std::vector<Node> nodes_;  // each before its children, and a last one that stands for nothing
  std::vector<int32_t> ids_;
};

// Inside a string nearly every token may be allowed, which is too many to walk.
struct Vocabulary::Index {
  size_t mask_words = 0;

  // Every token is in one slice. After its first character it has only characters of the slice's
  // `tail`, which a pattern often allows all alike. The last slice has the rest, and no tail.
  struct Slice {
    CodeSet tail;
    TokenTrie tokens;
  };
  std::vector<Slice> slices;

  // Most tokens are plain: they hold no quote or backslash, so with no pattern only their length
  // matters.
  // Mask n has the plain tokens that start at most n + 1 characters. The last has all of them.
  std::vector<std::vector<uint32_t>> plain;
  CodeSet plain_characters = {{' ', '!'}, {'#', '['}, {']', kLastCodePoint}};

  // The other tokens that may come between two characters of a string.
  TokenTrie others_in_strings;

  // A raw string ends at a mark with a `<`, so it mostly takes every token that has none. These are
  // their mask, the most characters that one starts, and the other tokens.
  std::vector<uint32_t> unmarked;
  int longest_unmarked = 0;
  CodeSet unmarked_characters = {{0, '<' - 1}, {'<' + 1, kLastCodePoint}};
  TokenTrie others_in_raw_strings;
};

}  // namespace glyd::schema
