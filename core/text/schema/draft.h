// A grammar in the making. The reader defines its rules in terms of one another, as the schema
// does; Resolve then turns each into a plain list of shapes.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/text/schema/grammar.h"
#include "kernels/support/status.h"

namespace glyd::schema {

using PlaceId = int32_t;

// A value matches when it satisfies every field.
struct Definition {
  struct Choice {
    std::vector<RuleId> branches;
    bool is_exclusive;
  };

  PlaceId place = 0;
  std::vector<ShapeId> shapes;  // any one of these
  std::vector<RuleId> all;
  std::vector<Choice> choices;
  std::optional<RuleId> key_rule;
};

// One shape for any value of each kind.
std::vector<ShapeId> EveryKind();

// Deques, because references to their elements are held while more are added.
class Draft {
 public:
  Draft();

  RuleId AddRule(Definition definition);
  ShapeId AddShape(Shape shape);
  WordId AddWord(std::string_view utf8);

  // A place is spelled as its parent and then `step`.
  PlaceId AddPlace(std::optional<PlaceId> parent, std::string step);
  absl::Status Refuse(absl::StatusCode code, PlaceId place, const std::string& reason) const;

  KeyClass ClassOf(WordId word) const { return word_classes_[word]; }

  std::deque<Definition> definitions;
  std::deque<Rule> rules;  // one for each definition
  std::deque<Shape> shapes;
  std::vector<std::u32string> words;

 private:
  struct Place {
    std::optional<PlaceId> parent;
    std::string step;
  };

  std::vector<Place> places_;
  std::unordered_map<std::string, WordId> word_ids_;
  std::vector<KeyClass> word_classes_;
};

// Defines rules for a schema and for all that it refers to, and returns its own.
absl::StatusOr<RuleId> ReadSchema(std::string_view text, const std::string& name, Draft& draft);

// Gives every rule its shapes.
absl::Status Resolve(Draft& draft);

// Gives every rule and shape its height.
absl::Status MeasureHeights(Draft& draft);

// Fails, naming the innermost cause, unless some value matches `rule`. Needs the heights.
absl::Status RequireSatisfiable(const Draft& draft, RuleId rule);

}  // namespace glyd::schema
