// A model's tokens, arranged so that a mask need not try them one by one.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "core/text/schema/constraint.h"

namespace glyd::schema {

// Tokens by their bytes, so that one refused byte rules out all that start that way.
class TokenTrie {
 public:
  TokenTrie() = default;

  // None of the tokens that `ids` names is empty.
  TokenTrie(absl::Span<const std::string_view> tokens, std::vector<int32_t> ids);

  // Sets the bit of each token whose bytes `read(state, byte)` accepts in turn.
  template <class State, class Read>
  void Mark(const State& start, Read read, absl::Span<uint32_t> mask) const {
    std::vector<State> states(longest_ + 1);
    states[0] = start;
    for (size_t at = 0; at + 1 < nodes_.size();) {
      const Node& node = nodes_[at];
      State& state = states[node.depth + 1];
      state = states[node.depth];
      if (!read(state, node.byte)) {
        at = node.after_subtree;
        continue;
      }
      for (uint32_t i = node.first_id; i < nodes_[at + 1].first_id; ++i) {
        mask[ids_[i] / 32] |= uint32_t{1} << ids_[i] % 32;
      }
      ++at;
    }
  }

 private:
  struct Node {
    uint32_t depth;
    uint32_t after_subtree;
    uint32_t first_id;  // the tokens that end here run up to the next node's first
    uint8_t byte;
  };

  std::vector<Node> nodes_;  // each before its children, and a last one that stands for nothing
  std::vector<int32_t> ids_;
  size_t longest_ = 0;
};

// Inside a string nearly every token is allowed, which is too many to walk. But most are plain:
// they hold no quote or backslash, so only their length matters.
struct Vocabulary::Index {
  size_t mask_words = 0;
  TokenTrie all;

  // Mask n has the plain tokens that start at most n + 1 characters. The last has all of them.
  std::vector<std::vector<uint32_t>> plain;

  // The other tokens that may come between two characters of a string.
  TokenTrie others_in_strings;
};

}  // namespace glyd::schema
