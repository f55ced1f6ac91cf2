// A schema in the making. The reader defines its rules in terms of one another, as the schema does;
// the Resolver turns each into a plain list of shapes; Finish narrows those to what is written.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/text/schema/grammar.h"
#include "core/text/schema/languages.h"
#include "kernels/base/status.h"

namespace glyd::schema {

using PlaceId = int32_t;

// One shape for any value of each kind.
Shapes EveryKind();

// The same, with `shape` in place of the one of `kind`.
Shapes EveryKindWith(Kind kind, ShapeId shape);

// A value matches when it satisfies every field.
//
// Shapes cannot say all that a schema can, so a rule errs to one side. Most are narrow: they allow
// only valid values. One whose values are to be ruled out is wide: it allows every valid value.
struct Definition {
  // Some branch holds: the value matches `all`, and does not match `rivals`, which err to the other
  // side.
  struct Choice {
    struct Branch {
      std::vector<RuleId> all = {};
      std::optional<size_t> spared = {};  // the one rival that it may match
    };

    const char* keyword;
    std::vector<Branch> branches = {};
    std::vector<RuleId> rivals = {};
  };

  PlaceId place = 0;
  bool is_wide = false;
  const void* source = nullptr;     // the same for the narrow and wide rules of one schema
  std::vector<RuleId> before = {};  // as `all`, but their properties are written first
  Shapes shapes = EveryKind();      // any one of these
  std::vector<RuleId> all = {};
  std::optional<RuleId> key_rule = {};
  std::vector<Choice> choices = {};
  bool or_null = false;  // overrides the rest
};

// Deques, because references to their elements are held while more are added.
class Draft {
 public:
  Draft();

  RuleId AddRule(Definition definition);
  ShapeId AddShape(Shape shape);
  WordId AddWord(std::string_view utf8);

  // A place is spelled as its parent and then `step`.
  PlaceId AddPlace(std::optional<PlaceId> parent, std::string step);
  // The same failure, its message starting with the place.
  absl::Status At(PlaceId place, const absl::Status& status) const;

  // Once the steps run out, results are cut short and mean nothing, and CheckEffort fails.
  bool Spend(size_t steps);
  absl::Status CheckEffort(PlaceId place) const;
  double Effort() const;  // from 0 to 1: how near the steps have come to running out
  Languages& languages() { return languages_; }

  // The member of that name, or what `object` says of it as another key.
  Member MemberOf(const Shape& object, WordId name);

  // Whether a string has the shape.
  bool Holds(const Shape& string, WordId word);

  std::deque<Definition> definitions;
  std::deque<Rule> rules;  // one for each definition
  std::deque<Shape> shapes;
  std::vector<std::u32string> words;

  // The refusal for the first keyword that had to leave out valid values. If none is left, this is
  // the cause.
  absl::Status loss;

 private:
  struct Place {
    std::optional<PlaceId> parent;
    std::string step;
  };

  int64_t steps_ = 0;
  Languages languages_;
  std::vector<Place> places_;
  std::unordered_map<std::string, WordId> word_ids_;
};

// Defines rules for a schema and for all that it refers to, and returns its own.
absl::StatusOr<RuleId> ReadSchema(const Part& part, Draft& draft);

// Resolves the rules that a value of `root` may come to, narrows their shapes to what is written,
// and empties the other shapes.
class Resolver;
absl::Status Finish(Draft& draft, Resolver& resolver, RuleId root);

// Gives every rule and shape its height.
absl::Status MeasureHeights(Draft& draft);

// Fails, naming the innermost cause, unless some value matches `rule`. Needs the heights.
absl::Status RequireSatisfiable(const Draft& draft, RuleId rule);

}  // namespace glyd::schema
