// Multiplies out references, allOf, anyOf and oneOf, until each rule is a plain list of shapes.
#include <algorithm>
#include <iterator>
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/text/schema/draft.h"
#include "core/text/schema/limits.h"

namespace glyd::schema {
namespace {

using Code = absl::StatusCode;
using Shapes = std::vector<ShapeId>;

constexpr int kStepsToAdd = 32;  // a rule or a shape, so that the steps bound memory too
constexpr int kTagDepth = 4;     // how far inside two branches to look for what tells them apart

class Resolver {
 public:
  explicit Resolver(Draft& draft) : draft_(draft) {}

  absl::Status ResolveAll() {
    // Resolving a rule may add more.
    for (RuleId rule = 0; rule < std::ssize(draft_.rules); ++rule) {
      GLYD_RETURN_IF_ERROR(Resolve(rule, 0));
    }
    for (const Exclusion& exclusion : exclusions_) GLYD_RETURN_IF_ERROR(Prove(exclusion));
    return absl::OkStatus();
  }

 private:
  enum class Progress : uint8_t { kWaiting, kStarted, kDone };

  // A oneOf is an anyOf if no value can match two of its branches.
  struct Exclusion {
    PlaceId place;
    std::vector<Shapes> branches;
  };

  absl::Status Resolve(RuleId rule, int depth) {
    progress_.resize(draft_.rules.size());
    if (progress_[rule] == Progress::kDone) return absl::OkStatus();
    const Definition& definition = draft_.definitions[rule];
    if (progress_[rule] == Progress::kStarted) {
      return draft_.Refuse(Code::kInvalidArgument, definition.place,
                           "it refers to itself with no array or object in between");
    }
    if (depth > kMaxIndirections) {
      return draft_.Refuse(
          Code::kFailedPrecondition, definition.place,
          absl::StrCat("references and choices nest deeper than the limit of ", kMaxIndirections));
    }
    progress_[rule] = Progress::kStarted;
    Shapes shapes = definition.shapes;
    GLYD_RETURN_IF_ERROR(Tidy(shapes, definition.place));
    for (const RuleId other : definition.all) {
      GLYD_RETURN_IF_ERROR(Resolve(other, depth + 1));
      shapes = Intersect(shapes, draft_.rules[other].shapes);
      GLYD_RETURN_IF_ERROR(Tidy(shapes, definition.place));
    }
    if (definition.key_rule) {
      GLYD_RETURN_IF_ERROR(Resolve(*definition.key_rule, depth + 1));
      GLYD_RETURN_IF_ERROR(RestrictKeys(*definition.key_rule, definition.place, shapes));
    }
    for (const Definition::Choice& choice : definition.choices) {
      for (const RuleId branch : choice.branches) GLYD_RETURN_IF_ERROR(Resolve(branch, depth + 1));
      GLYD_RETURN_IF_ERROR(Choose(choice, definition.place, shapes));
    }
    draft_.rules[rule].shapes = std::move(shapes);
    progress_[rule] = Progress::kDone;
    return absl::OkStatus();
  }

  absl::Status Choose(const Definition::Choice& choice, PlaceId place, Shapes& shapes) {
    std::vector<Shapes> branches;
    for (const RuleId branch : choice.branches) {
      branches.push_back(Intersect(shapes, draft_.rules[branch].shapes));
    }
    shapes.clear();
    for (const Shapes& branch : branches) shapes.insert(shapes.end(), branch.begin(), branch.end());
    if (choice.is_exclusive) exclusions_.push_back({place, std::move(branches)});
    return Tidy(shapes, place);
  }

  absl::Status RestrictKeys(RuleId key_rule, PlaceId place, Shapes& shapes) {
    const Shapes& keys = draft_.rules[key_rule].shapes;
    if (Contains(keys, AnyOfKind(Kind::kString))) {
      return absl::OkStatus();
    }
    Shape object = {.kind = Kind::kObject, .rest = kNothing};
    for (const ShapeId id : keys) {
      const Shape& key = draft_.shapes[id];
      if (key.kind != Kind::kString) continue;
      if (!key.words || key.is_narrowed) {
        return draft_.Refuse(Code::kUnimplemented, place,
                             "\"propertyNames\" is supported only where it lists the names");
      }
      for (const WordId word : *key.words) object.members.push_back({word, kAnything, false});
    }
    Shapes allowed = EveryKind();
    allowed[AnyOfKind(Kind::kObject)] = Add(std::move(object));
    shapes = Intersect(shapes, allowed);
    return Tidy(shapes, place);
  }

  // Sorts the shapes, makes one of all that list strings, and checks the limits.
  absl::Status Tidy(Shapes& shapes, PlaceId place) {
    GLYD_RETURN_IF_ERROR(CheckSteps(place));
    SortDistinct(shapes);
    const auto is_list = [&](ShapeId id) {
      return draft_.shapes[id].words && !draft_.shapes[id].is_narrowed;
    };
    if (std::count_if(shapes.begin(), shapes.end(), is_list) > 1) {
      std::vector<WordId> words;
      for (const ShapeId id : shapes) {
        const auto& more = draft_.shapes[id].words;
        if (is_list(id) && Spend(more->size()))
          words.insert(words.end(), more->begin(), more->end());
      }
      SortDistinct(words);
      std::erase_if(shapes, is_list);
      shapes.push_back(Add({.kind = Kind::kString, .words = std::move(words)}));
    }
    if (shapes.size() <= kMaxAlternatives) return CheckSteps(place);
    return draft_.Refuse(
        Code::kFailedPrecondition, place,
        absl::StrCat("it has more alternatives than the limit of ", kMaxAlternatives));
  }

  // Once the steps run out, results are cut short and mean nothing, and CheckSteps fails.
  bool Spend(size_t steps) {
    steps_ += static_cast<int64_t>(steps);
    return steps_ <= kMaxSteps;
  }

  absl::Status CheckSteps(PlaceId place) const {
    if (steps_ <= kMaxSteps) return absl::OkStatus();
    return draft_.Refuse(
        Code::kFailedPrecondition, place,
        absl::StrCat("combining its parts takes more steps than the limit of ", kMaxSteps));
  }

  static size_t SizeOf(const Shape& shape) {
    return 1 + shape.members.size() + shape.prefix.size() + (shape.words ? shape.words->size() : 0);
  }

  ShapeId Add(Shape shape) {
    Spend(kStepsToAdd + SizeOf(shape));
    return draft_.AddShape(std::move(shape));
  }

  Shapes Intersect(const Shapes& these, const Shapes& those) {
    Shapes both;
    for (const ShapeId a : these) {
      if (!Spend(those.size())) break;
      for (const ShapeId b : those) {
        const Shape& one = draft_.shapes[a];
        const Shape& other = draft_.shapes[b];
        if (one.kind != other.kind) continue;
        if (a == b || a < kKinds || b < kKinds) {
          both.push_back(std::max(a, b));
        } else if (Spend(SizeOf(one) + SizeOf(other)) && !BoundsExclude(one, other)) {
          both.push_back(Add(Intersect(one, other)));
        }
      }
    }
    return both;
  }

  Shape Intersect(const Shape& a, const Shape& b) {
    Shape both = {.kind = a.kind,
                  .is_narrowed = a.is_narrowed || b.is_narrowed,
                  .other_keys = std::min(a.other_keys, b.other_keys),
                  .numbers = a.numbers.Within(b.numbers),
                  .least = std::max(a.least, b.least),
                  .most = std::min(a.most, b.most),
                  .rest = Both(a.rest, b.rest)};
    if (a.words || b.words) both.words = CommonWords(a, b);
    for (int64_t i = 0; i < std::max(std::ssize(a.prefix), std::ssize(b.prefix)); ++i) {
      both.prefix.push_back(Both(a.Item(i), b.Item(i)));
    }
    for (const WordId name : Names(a, b)) {
      both.members.push_back(
          {name, Both(ValueOf(a, name), ValueOf(b, name)), Requires(a, name) || Requires(b, name)});
    }
    return both;
  }

  // A rule for what matches both. There is one for each set of the reader's rules, so that
  // intersecting recursive schemas comes to an end.
  RuleId Both(RuleId a, RuleId b) {
    if (a == kNothing || b == kNothing) return kNothing;
    if (a == b || a == kAnything || b == kAnything) return std::max(a, b);
    std::vector<RuleId> factors;
    for (const RuleId rule : {a, b}) {
      const std::vector<RuleId> alone = {rule};
      const std::vector<RuleId>& more =
          rule < first_product_ ? alone : draft_.definitions[rule].all;
      factors.insert(factors.end(), more.begin(), more.end());
    }
    SortDistinct(factors);
    if (!Spend(4 * factors.size())) return kNothing;
    RuleId& product = products_[factors];
    if (product == kAnything) {
      Spend(kStepsToAdd);
      product = draft_.AddRule(
          {.place = draft_.definitions[a].place, .shapes = EveryKind(), .all = std::move(factors)});
    }
    return product;
  }

  static std::vector<WordId> Names(const Shape& a, const Shape& b) {
    std::vector<WordId> names;
    for (const Member& member : a.members) names.push_back(member.name);
    for (const Member& member : b.members) names.push_back(member.name);
    SortDistinct(names);
    return names;
  }

  RuleId ValueOf(const Shape& object, WordId name) const {
    return object.ValueOf(name, draft_.ClassOf(name));
  }

  static bool Requires(const Shape& object, WordId name) {
    const Member* member = object.Find(name);
    return member != nullptr && member->required;
  }

  // At least one of the shapes lists strings.
  std::vector<WordId> CommonWords(const Shape& a, const Shape& b) const {
    if (!a.words) return CommonWords(b, a);
    std::vector<WordId> common;
    std::copy_if(a.words->begin(), a.words->end(), std::back_inserter(common), [&](WordId word) {
      if (b.words) return Contains(*b.words, word);
      const int64_t length = std::ssize(draft_.words[word]);
      return length >= b.least && length <= b.most;
    });
    return common;
  }

  // Whether no value has both shapes, of one kind, whatever is inside it.
  bool BoundsExclude(const Shape& a, const Shape& b) const {
    if (a.is_narrowed || b.is_narrowed) return false;
    if (a.kind == Kind::kNumber) return a.numbers.Within(b.numbers).IsEmpty();
    if (a.words || b.words) return CommonWords(a, b).empty();
    return std::max(a.least, b.least) > std::min(a.most, b.most);
  }

  absl::Status Prove(const Exclusion& exclusion) {
    const std::vector<Shapes>& branches = exclusion.branches;
    for (size_t i = 0; i < branches.size(); ++i) {
      for (size_t j = 0; j < i; ++j) {
        // The shallowest first, since a tag is usually at the top.
        int depth = 1;
        while (depth <= kTagDepth && !AreDisjoint(branches[j], branches[i], depth)) ++depth;
        GLYD_RETURN_IF_ERROR(CheckSteps(exclusion.place));
        if (depth <= kTagDepth) continue;
        return draft_.Refuse(
            Code::kUnimplemented, exclusion.place,
            absl::StrCat("\"oneOf\" is supported only where no value can match two "
                         "branches, and one may match both ",
                         j, " and ", i, "; use \"anyOf\""));
      }
    }
    return absl::OkStatus();
  }

  // False where it cannot tell.
  bool AreDisjoint(const Shapes& these, const Shapes& those, int depth) {
    if (!Spend(1 + these.size() * those.size())) return false;
    for (const ShapeId a : these) {
      for (const ShapeId b : those) {
        if (!AreDisjoint(draft_.shapes[a], draft_.shapes[b], depth)) return false;
      }
    }
    return true;
  }

  bool AreDisjoint(const Shape& a, const Shape& b, int depth) {
    if (a.kind != b.kind) return true;
    if (a.kind == Kind::kString && !Spend(SizeOf(a) + SizeOf(b))) return false;
    if (BoundsExclude(a, b)) return true;
    if (depth == 0 || a.kind < Kind::kArray) return false;
    const auto differ = [&](RuleId one, RuleId other) {
      return AreDisjoint(draft_.rules[one].shapes, draft_.rules[other].shapes, depth - 1);
    };
    for (const Shape* shape : {&a, &b}) {
      for (const Member& member : shape->members) {
        if (!Spend(1)) return false;
        if (member.required && differ(ValueOf(a, member.name), ValueOf(b, member.name)))
          return true;
      }
    }
    const int64_t prefix = std::max(std::ssize(a.prefix), std::ssize(b.prefix));
    for (int64_t i = 0; i < std::max(a.least, b.least) && i <= prefix && Spend(1); ++i) {
      if (differ(a.Item(i), b.Item(i))) return true;
    }
    return false;
  }

  Draft& draft_;
  const RuleId first_product_ = static_cast<RuleId>(draft_.rules.size());
  std::map<std::vector<RuleId>, RuleId> products_;
  std::vector<Progress> progress_;
  std::vector<Exclusion> exclusions_;
  int64_t steps_ = 0;
};

}  // namespace

absl::Status Resolve(Draft& draft) { return Resolver(draft).ResolveAll(); }

}  // namespace glyd::schema
