// ECMA-262 regular expressions, over code points as with the flag u, and without look-around or
// back-references.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "core/text/schema/languages.h"

namespace glyd::schema {

struct Pattern {
  enum class Kind : uint8_t {
    kSet,
    kSequence,
    kChoice,
    kRepeat,
    kStart,
    kEnd,
    kBoundary,
    kNoBoundary
  };
  static constexpr int kEndless = -1;

  struct Node {
    Kind kind = Kind::kSequence;
    int set = 0;    // for kSet, an index in `sets`
    int least = 0;  // for kRepeat
    int most = 0;
    std::vector<Node> children = {};
  };

  Node root;
  std::vector<CodeSet> sets;
  bool has_boundaries = false;
};

// A failure's message follows "the pattern ...":
//   kBadArgument     not a regular expression
//   kUnsupported       it needs more than an automaton, or belongs to another dialect
//   kPastLimit  past a limit
absl::StatusOr<Pattern> ParsePattern(std::string_view utf8, Languages& languages);

// The strings in which the pattern finds a match.
Language Determinize(const Pattern& pattern, Languages& languages);

}  // namespace glyd::schema
