#include "core/text/schema/resolver.h"

#include <algorithm>

#include "core/text/schema/limits.h"

namespace glyd::schema {
namespace {

constexpr int kMaxNestingToPeek = 48;

}  // namespace

absl::Status Resolver::Resolve(RuleId rule, int depth) {
  progress_.resize(draft_.rules.size());
  if (progress_[rule] == Progress::kDone) return absl::OkStatus();
  const Definition& definition = draft_.definitions[rule];
  if (progress_[rule] == Progress::kStarted) {
    return draft_.At(definition.place,
                     errors::BadArgument("it refers to itself with no array or object in between"));
  }
  if (depth > kMaxIndirections) {
    return draft_.At(definition.place,
                     errors::PastLimit("references and choices nest deeper than the limit of ",
                                       kMaxIndirections));
  }
  progress_[rule] = Progress::kStarted;
  const Definition* const outer = std::exchange(current_, &definition);
  const char* const outer_keyword = keyword_;
  ++nesting_;
  absl::StatusOr<Shapes> shapes = Evaluate(definition, depth);
  --nesting_;
  keyword_ = outer_keyword;
  current_ = outer;
  progress_[rule] = shapes.ok() ? Progress::kDone : Progress::kHidden;
  GLYD_ASSIGN_OR_RETURN(draft_.rules[rule].shapes, std::move(shapes));
  return absl::OkStatus();
}

absl::StatusOr<Shapes> Resolver::Evaluate(const Definition& definition, int depth) {
  Shapes shapes = definition.shapes;
  if (!definition.before.empty()) {
    shapes = EveryKind();
    for (const RuleId rule : definition.before) GLYD_RETURN_IF_ERROR(Narrow(shapes, rule, depth));
    shapes = Intersect(shapes, definition.shapes);
  }
  GLYD_RETURN_IF_ERROR(Tidy(shapes));
  for (const RuleId rule : definition.all) GLYD_RETURN_IF_ERROR(Narrow(shapes, rule, depth));
  if (definition.key_rule) {
    GLYD_RETURN_IF_ERROR(Resolve(*definition.key_rule, depth + 1));
    GLYD_RETURN_IF_ERROR(RestrictKeys(*definition.key_rule, shapes));
  }
  for (const Definition::Choice& choice : definition.choices)
    GLYD_RETURN_IF_ERROR(Choose(choice, shapes, depth));
  if (definition.or_null) shapes.push_back(AnyOfKind(Kind::kNull));
  SortDistinct(shapes);
  return shapes;
}

absl::Status Resolver::Narrow(Shapes& shapes, RuleId rule, int depth) {
  GLYD_RETURN_IF_ERROR(Resolve(rule, depth + 1));
  shapes = Intersect(shapes, draft_.rules[rule].shapes);
  return Tidy(shapes);
}

absl::Status Resolver::Choose(const Definition::Choice& choice, Shapes& shapes, int depth) {
  for (const RuleId rival : choice.rivals) GLYD_RETURN_IF_ERROR(Resolve(rival, depth + 1));
  Shapes any;
  for (const Definition::Choice::Branch& branch : choice.branches) {
    Shapes left = shapes;
    for (const RuleId rule : branch.all) GLYD_RETURN_IF_ERROR(Narrow(left, rule, depth));
    for (const ShapeId id : left) {
      const Shapes pieces = Exclude(id, choice, branch);
      any.insert(any.end(), pieces.begin(), pieces.end());
    }
    GLYD_RETURN_IF_ERROR(draft_.CheckEffort(current_->place));
  }
  shapes = std::move(any);
  return Tidy(shapes);
}

absl::Status Resolver::RestrictKeys(RuleId key_rule, Shapes& shapes) {
  Languages& languages = draft_.languages();
  Shape object = {.kind = Kind::kObject};
  for (const ShapeId id : draft_.rules[key_rule].shapes) {
    const Shape& key = draft_.shapes[id];
    if (key.kind != Kind::kString) continue;
    if (key.words) {
      for (const WordId word : *key.words) object.members.push_back({word, kAnything});
      continue;
    }
    const Language names = languages.Both(key.language, languages.OfLengths(key.least, key.most));
    object.others = {
        {object.others.empty() ? names : languages.Either(object.others[0].names, names)}};
  }
  shapes = Intersect(shapes, EveryKindWith(Kind::kObject, Add(std::move(object))));
  return Tidy(shapes);
}

// Sorts the shapes, makes one of all that list strings, and checks the limits.
absl::Status Resolver::Tidy(Shapes& shapes) {
  GLYD_RETURN_IF_ERROR(draft_.CheckEffort(current_->place));
  const auto refuse = [&](const char* what, size_t limit) {
    return draft_.At(current_->place, errors::PastLimit(what, " than the limit of ", limit));
  };
  if (has_too_fine_multiples_)
    return refuse("its values of \"multipleOf\" combine to more digits", kMaxDivisorDigits);
  draft_.Spend(shapes.size());
  SortDistinct(shapes);
  const auto is_list = [&](ShapeId id) { return draft_.shapes[id].words.has_value(); };
  if (std::count_if(shapes.begin(), shapes.end(), is_list) > 1) {
    std::vector<WordId> words;
    for (const ShapeId id : shapes) {
      const auto& more = draft_.shapes[id].words;
      if (more && draft_.Spend(more->size())) words.insert(words.end(), more->begin(), more->end());
    }
    SortDistinct(words);
    std::erase_if(shapes, is_list);
    shapes.push_back(Add({.kind = Kind::kString, .words = std::move(words)}));
  }
  if (shapes.size() > kMaxAlternatives) return refuse("it has more alternatives", kMaxAlternatives);
  return draft_.CheckEffort(current_->place);
}

size_t Resolver::SizeOf(const Shape& shape) {
  constexpr size_t kStepsForMember = 8;
  size_t size =
      1 + kStepsForMember * (shape.members.size() + shape.others.size()) + shape.prefix.size();
  for (const Member& member : shape.members) size += member.needs.size();
  return size + (shape.words ? shape.words->size() : 0);
}

ShapeId Resolver::Add(Shape shape) {
  draft_.Spend(kStepsToAdd + SizeOf(shape));
  return draft_.AddShape(std::move(shape));
}

RuleId Resolver::AddRule(Definition definition) {
  draft_.Spend(kStepsToAdd);
  return draft_.AddRule(std::move(definition));
}

// A failure comes again, and counts, if a value that is written needs the rule.
const Shapes* Resolver::Peek(RuleId rule) {
  progress_.resize(draft_.rules.size());
  if (progress_[rule] == Progress::kWaiting && nesting_ < kMaxNestingToPeek)
    Resolve(rule).IgnoreError();
  return progress_[rule] == Progress::kDone ? &draft_.rules[rule].shapes : nullptr;
}

bool Resolver::IsKnownEmpty(RuleId rule) {
  const Shapes* shapes = Peek(rule);
  return shapes != nullptr && shapes->empty();
}

}  // namespace glyd::schema
