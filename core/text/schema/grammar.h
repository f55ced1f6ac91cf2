// A compiled schema. A value matches a rule if it has any of the rule's shapes; a shape is one JSON
// type with its bounds, and with a rule for each value inside it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/text/schema/numbers.h"

namespace glyd::schema {

using RuleId = int32_t;
using ShapeId = int32_t;
using WordId = int32_t;  // a property's name, or a string that a schema lists

inline constexpr RuleId kAnything = 0;
inline constexpr RuleId kNothing = 1;
inline constexpr int64_t kNoBound = std::numeric_limits<int64_t>::max();
inline constexpr int kUnsatisfiable = std::numeric_limits<int>::max();

// Sets are sorted vectors.
template <class T>
void SortDistinct(std::vector<T>& items) {
  std::sort(items.begin(), items.end());
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

template <class T>
bool Contains(const std::vector<T>& sorted, T item) {
  return std::binary_search(sorted.begin(), sorted.end(), item);
}

enum class Kind : uint8_t { kNull, kTrue, kFalse, kNumber, kString, kArray, kObject };
inline constexpr int kKinds = 7;

// The first shapes of a grammar allow any value of their kind.
constexpr ShapeId AnyOfKind(Kind kind) { return static_cast<ShapeId>(kind); }

// The keys of a map. Each class includes those before it.
enum class KeyClass : uint8_t { kNone, kDigits, kSignedDigits, kText };

// The narrowest class that a key may end up in, once `next` follows its first `length` characters.
inline KeyClass ClassAfter(KeyClass before, size_t length, char32_t next) {
  if (next >= '0' && next <= '9') return std::max(before, KeyClass::kDigits);
  return next == '-' && length == 0 ? KeyClass::kSignedDigits : KeyClass::kText;
}

inline KeyClass ClassAtEnd(KeyClass so_far, size_t length) {
  return length > (so_far == KeyClass::kSignedDigits ? 1 : 0) ? so_far : KeyClass::kText;
}

struct Member {
  WordId name;
  RuleId value;
  bool required;
};

struct Shape {
  RuleId Item(int64_t index) const {
    if (index >= most) return kNothing;
    return index < std::ssize(prefix) ? prefix[index] : rest;
  }

  const Member* Find(int64_t name) const {
    const auto found = std::partition_point(members.begin(), members.end(),
                                            [&](const Member& m) { return m.name < name; });
    return found != members.end() && found->name == name ? &*found : nullptr;
  }

  RuleId ValueOf(int64_t name, KeyClass name_class) const {
    const Member* member = Find(name);
    return member ? member->value : name_class <= other_keys ? rest : kNothing;
  }

  Kind kind = Kind::kNull;
  bool is_narrowed = false;  // the schema allows values of this kind that the shape leaves out
  KeyClass other_keys = KeyClass::kText;
  int height = kUnsatisfiable;  // the fewest levels of arrays and objects that a value needs
  NumberRange numbers;
  int64_t least = 0;  // characters or items
  int64_t most = kNoBound;
  std::optional<std::vector<WordId>> words;  // sorted; the only strings allowed
  std::vector<Member> members;               // sorted by name
  std::vector<RuleId> prefix;
  RuleId rest = kAnything;  // for items past the prefix, and keys that name no member
};

struct Rule {
  std::vector<ShapeId> shapes;  // sorted
  int height = kUnsatisfiable;  // the least of theirs
};

// One part of an alternative, or its end.
struct Step {
  bool is_end() const { return literal.empty() && !holder; }

  std::string literal;
  std::optional<ShapeId>
      holder;  // of a schema: an array, never written, with the value as its item
};

struct Grammar {
  std::vector<Rule> rules;
  std::vector<Shape> shapes;
  std::vector<std::vector<Step>> alternatives;

  // In alphabetical order, so that those with the same start are neighbours.
  struct Word {
    std::u32string text;
    WordId id;
  };
  std::vector<Word> dictionary;
  std::vector<int32_t> place_in_dictionary;  // by WordId
};

}  // namespace glyd::schema
