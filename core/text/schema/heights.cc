// Which rules can be satisfied, and in how few levels. A matcher opens only what it can finish.
#include <algorithm>
#include <numeric>
#include <vector>

#include "core/text/schema/draft.h"
#include "core/text/schema/limits.h"
#include "core/text/schema/prospects.h"

namespace glyd::schema {
namespace {

bool IsContradictory(const Shape& shape) {
  return shape.least > shape.most || !shape.numbers.HasAny(shape.multiples) ||
         (shape.words && shape.words->empty()) ||
         (shape.language && !shape.CanEnd(shape.language->start(), 0));
}

// A rule with no height so far, which every value of the shape needs for a value inside it.
std::optional<RuleId> Obstacle(const Draft& draft, const Shape& shape) {
  const auto blocks = [&](RuleId rule) { return draft.rules[rule].height == kUnsatisfiable; };
  for (const Member& member : shape.members) {
    if (member.is_required && blocks(member.value)) return member.value;
  }
  if (shape.kind != Kind::kArray) return std::nullopt;
  for (int64_t i = 0; i < shape.least && i <= std::ssize(shape.prefix); ++i) {
    if (blocks(shape.Item(i))) return shape.Item(i);
  }
  return std::nullopt;
}

bool CanFill(const Draft& draft, const Shape& shape) {
  if (Obstacle(draft, shape)) return false;
  const auto fits = [&](RuleId rule) { return draft.rules[rule].height != kUnsatisfiable; };
  return shape.kind == Kind::kArray || MayClose(shape, {}) || Foresee(shape, {}, fits).may_grow();
}

}  // namespace

absl::Status MeasureHeights(Draft& draft) {
  std::vector<ShapeId> shapes(draft.shapes.size());
  std::vector<RuleId> rules(draft.rules.size());
  std::iota(shapes.begin(), shapes.end(), 0);
  std::iota(rules.begin(), rules.end(), 0);
  std::erase_if(shapes, [&](ShapeId id) { return IsContradictory(draft.shapes[id]); });

  // Each round settles what has that height. What is left at the end has none.
  for (int height = 0;; ++height) {
    std::erase_if(shapes, [&](ShapeId id) {
      Shape& shape = draft.shapes[id];
      if (shape.kind >= Kind::kArray && (height == 0 || !CanFill(draft, shape))) return false;
      shape.height = height;
      return true;
    });
    std::optional<RuleId> settled;
    std::erase_if(rules, [&](RuleId id) {
      Rule& rule = draft.rules[id];
      for (const ShapeId shape : rule.shapes) {
        rule.height = std::min(rule.height, draft.shapes[shape].height);
      }
      if (rule.height == height) settled = id;
      return rule.height == height;
    });
    if (!settled && height > 0) return absl::OkStatus();
    if (height > kMaxDepth) {
      return draft.At(
          draft.definitions[*settled].place,
          errors::PastLimit("its values nest deeper than the limit of ", kMaxDepth, " levels"));
    }
  }
}

absl::Status RequireSatisfiable(const Draft& draft, RuleId rule) {
  if (draft.rules[rule].height != kUnsatisfiable) return absl::OkStatus();
  if (!draft.loss.ok()) return draft.loss;
  std::vector<bool> visited(draft.rules.size());
  while (!visited[rule]) {
    visited[rule] = true;
    std::optional<RuleId> cause;
    for (const ShapeId id : draft.rules[rule].shapes) {
      if (!cause && !IsContradictory(draft.shapes[id])) cause = Obstacle(draft, draft.shapes[id]);
    }
    if (!cause || *cause == kNothing) {
      return draft.At(draft.definitions[rule].place, errors::BadArgument("nothing satisfies it"));
    }
    rule = *cause;
  }
  return draft.At(draft.definitions[rule].place,
                  errors::BadArgument(
                      "nothing satisfies it, since each value must contain another without end"));
}

}  // namespace glyd::schema
