// A compiled schema. A value matches a rule if it has any of the rule's shapes; a shape is one JSON
// type with its bounds, and with a rule for each value inside it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/text/schema/automaton.h"
#include "core/text/schema/constraint.h"
#include "core/text/schema/numbers.h"

namespace glyd::schema {

using RuleId = int32_t;
using ShapeId = int32_t;
using WordId = int32_t;  // a property's name, or a string that a schema lists
using Shapes = std::vector<ShapeId>;

inline constexpr RuleId kAnything = 0;
inline constexpr RuleId kNothing = 1;
inline constexpr int64_t kNoBound = std::numeric_limits<int64_t>::max();
inline constexpr int kUnsatisfiable = std::numeric_limits<int>::max();

enum class Kind : uint8_t { kNull, kTrue, kFalse, kNumber, kString, kArray, kObject };
inline constexpr int kKinds = 7;

// The first shapes of a grammar allow any value of their kind.
constexpr ShapeId AnyOfKind(Kind kind) { return static_cast<ShapeId>(kind); }

// A key that a schema names.
struct Member {
  // Those that "properties" lists are written by rank, and the others after them in any order.
  static constexpr int32_t kUnlisted = std::numeric_limits<int32_t>::max();

  bool is_listed() const { return rank != kUnlisted; }

  WordId name;
  RuleId value;
  bool is_required = false;
  bool is_asked_for = false;  // the schema means it to be written, and does not merely permit it
  int32_t rank = kUnlisted;
  std::vector<WordId> needs = {};  // sorted; members that must be present if this one is
};

// Keys that name no member.
struct OtherKeys {
  Language names = nullptr;
  RuleId value = kAnything;
  bool is_asked_for = false;
  int64_t count = Automaton::kMany;  // less the members' names; set by Finish
};

struct Shape {
  RuleId Item(int64_t index) const {
    if (index >= most) return kNothing;
    return index < std::ssize(prefix) ? prefix[index] : rest;
  }

  const Member* Find(int64_t name) const {
    const auto found = std::ranges::lower_bound(members, name, {}, &Member::name);
    return found != members.end() && found->name == name ? &*found : nullptr;
  }

  // Whether a string of `length` characters that has reached `state` in the language can end well.
  bool CanEnd(Automaton::State state, int64_t length) const {
    if (state == Automaton::kDead) return false;
    const int32_t more = shortest[std::max<int64_t>(least - length, 0) * language->size() + state];
    return more != std::numeric_limits<int32_t>::max() && length + more <= most;
  }

  Kind kind = Kind::kNull;
  int height = kUnsatisfiable;  // the fewest levels of arrays and objects that a value needs
  bool is_once = false;         // a single value, which its array holds at most once
  int64_t least = 0;            // characters, items or keys
  int64_t most = kNoBound;

  NumberRange numbers = {};
  Multiples multiples = {};

  std::optional<std::vector<WordId>> words =
      {};  // sorted; the only strings, whatever the rest says
  Language language = nullptr;
  std::vector<int32_t> shortest = {};  // Languages::ShortestOfAtLeast; set by Finish

  std::vector<RuleId> prefix = {};
  RuleId rest = kAnything;
  bool has_unique_items = false;

  std::vector<Member> members = {};    // sorted by name
  std::vector<OtherKeys> others = {};  // no key is in two; one in none is forbidden
  bool lists_keys = false;             // then only those that are asked for are written
};

struct Rule {
  Shapes shapes;                // sorted
  int height = kUnsatisfiable;  // the least of theirs
};

struct CompiledSchema {
  Notation notation = Notation::kJson;
  ShapeId holder = 0;  // an array, never written, with the whole value as its item
  std::vector<Rule> rules;
  std::vector<Shape> shapes;

  // In alphabetical order, so that those with the same start are neighbours.
  struct Word {
    std::u32string text;
    WordId id;
  };
  std::vector<Word> dictionary;
  std::vector<int32_t> place_in_dictionary;  // by WordId
};

// One part of an alternative, or its end.
struct Step {
  bool is_end() const { return literal.empty() && !schema; }

  std::string literal = "";
  std::shared_ptr<const CompiledSchema> schema = nullptr;
};

struct Grammar {
  std::vector<std::vector<Step>> alternatives;
};

}  // namespace glyd::schema
