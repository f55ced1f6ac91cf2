// Multiplies out references and choices, until a rule is a plain list of shapes. resolver.cc
// follows definitions; intersection.cc and difference.cc have the arithmetic of shapes.
#pragma once

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "core/text/schema/draft.h"

namespace glyd::schema {

class Resolver {
 public:
  explicit Resolver(Draft& draft) : draft_(draft) {}

  // Gives the rule its shapes. Those of the values inside it wait until they are asked for.
  absl::Status Resolve(RuleId rule, int depth = 0);

  // A rule for what matches both.
  RuleId Both(RuleId a, RuleId b);

  ShapeId Add(Shape shape);

 private:
  // kHidden is kWaiting, after Peek has failed on it.
  enum class Progress : uint8_t { kWaiting, kHidden, kStarted, kDone };

  // What is left of a shape. If it is not exact, it leaves out more than it should.
  struct Remainder {
    std::vector<Shape> pieces = {};
    bool is_exact = true;
  };

  static constexpr int kStepsToAdd = 128;  // a rule or a shape, so that the steps bound memory too

  absl::StatusOr<Shapes> Evaluate(const Definition& definition, int depth);
  absl::Status Narrow(Shapes& shapes, RuleId rule, int depth);
  absl::Status Choose(const Definition::Choice& choice, Shapes& shapes, int depth);
  absl::Status RestrictKeys(RuleId key_rule, Shapes& shapes);
  absl::Status Tidy(Shapes& shapes);
  RuleId AddRule(Definition definition);
  static size_t SizeOf(const Shape& shape);

  // A look inside a value, which only saves work. Null if the rule cannot be resolved yet.
  const Shapes* Peek(RuleId rule);
  bool IsKnownEmpty(RuleId rule);

  Shapes Intersect(const Shapes& these, const Shapes& those);
  std::optional<Shape> Intersect(const Shape& a, const Shape& b);
  bool IntersectObjects(const Shape& a, const Shape& b, Shape& both);
  std::vector<WordId> CommonWords(const Shape& a, const Shape& b);
  std::vector<RuleId> FactorsOf(RuleId rule) const;

  // These are false where they cannot tell. `depth` is how far inside to look.
  bool AreDisjoint(const Shape& a, const Shape& b, int depth);
  bool AreDisjoint(RuleId a, RuleId b, int depth);

  // What is left of `shape` without the branch's rivals.
  Shapes Exclude(ShapeId shape, const Definition::Choice& choice,
                 const Definition::Choice::Branch& branch);
  void NoteLoss();
  void Subtract(ShapeId a, ShapeId b, Shapes& left);
  Remainder Subtract(const Shape& a, const Shape& b);
  void SubtractNumbers(const Shape& a, const Shape& b, Remainder& rest);
  void SubtractStrings(const Shape& a, const Shape& b, Remainder& rest);
  void SubtractArrays(const Shape& a, const Shape& b, Remainder& rest);
  void SubtractObjects(const Shape& a, const Shape& b, Remainder& rest);
  void SubtractOtherKeys(const Shape& a, const Shape& b, Remainder& rest);
  Language LanguageOf(const Shape& string);

  // A rule for what matches `a` and not its rival `b`; kNothing if that is known to be empty.
  RuleId Without(RuleId a, RuleId b);
  const void* SourceOf(RuleId rule) const;

  Draft& draft_;
  const Definition* current_ = &draft_.definitions[kAnything];
  const char* keyword_ = "";  // that is being subtracted for
  int nesting_ = 0;           // of Resolve
  bool has_too_fine_multiples_ = false;
  std::vector<Progress> progress_;
  std::map<std::vector<RuleId>, RuleId> products_;
  std::map<RuleId, const std::vector<RuleId>*> factors_;
  std::map<std::pair<RuleId, RuleId>, RuleId> differences_;
};

}  // namespace glyd::schema
