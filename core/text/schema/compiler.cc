// From schemas and literals to a grammar.
#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "core/text/schema/constraint.h"
#include "core/text/schema/draft.h"
#include "core/text/schema/notations.h"
#include "core/text/schema/resolver.h"

namespace glyd::schema {
namespace {

// A matcher then looks once at what many branches have in common, such as a reference to their
// anyOf.
void MergeEqualRules(Draft& draft) {
  std::map<std::vector<ShapeId>, RuleId> firsts;
  std::vector<RuleId> first_of;
  for (const Rule& rule : draft.rules) {
    first_of.push_back(firsts.try_emplace(rule.shapes, first_of.size()).first->second);
  }
  for (Shape& shape : draft.shapes) {
    for (Member& member : shape.members) member.value = first_of[member.value];
    for (RuleId& item : shape.prefix) item = first_of[item];
    for (OtherKeys& keys : shape.others) keys.value = first_of[keys.value];
    shape.rest = first_of[shape.rest];
  }
}

void MoveInto(CompiledSchema& schema, Draft& draft) {
  schema.rules.assign(std::move_iterator(draft.rules.begin()),
                      std::move_iterator(draft.rules.end()));
  schema.shapes.assign(std::move_iterator(draft.shapes.begin()),
                       std::move_iterator(draft.shapes.end()));
  std::vector<CompiledSchema::Word>& dictionary = schema.dictionary;
  for (WordId id = 0; id < std::ssize(draft.words); ++id) {
    dictionary.push_back({std::move(draft.words[id]), id});
  }
  std::ranges::sort(dictionary, {}, &CompiledSchema::Word::text);
  schema.place_in_dictionary.resize(dictionary.size());
  for (int32_t i = 0; i < std::ssize(dictionary); ++i)
    schema.place_in_dictionary[dictionary[i].id] = i;
}

absl::StatusOr<std::shared_ptr<const CompiledSchema>> Compile(const Part& part, Draft& draft) {
  GLYD_ASSIGN_OR_RETURN(RuleId root, ReadSchema(part, draft));
  Resolver resolver(draft);
  GLYD_ASSIGN_OR_RETURN(root, WritableIn(part.notation, root, draft, resolver));
  GLYD_RETURN_IF_ERROR(Finish(draft, resolver, root));
  GLYD_RETURN_IF_ERROR(MeasureHeights(draft));
  GLYD_RETURN_IF_ERROR(RequireSatisfiable(draft, root));
  auto schema = std::make_shared<CompiledSchema>();
  schema->notation = part.notation;
  schema->holder = draft.AddShape({.kind = Kind::kArray, .rest = root});
  MergeEqualRules(draft);
  MoveInto(*schema, draft);
  return std::shared_ptr<const CompiledSchema>(std::move(schema));
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Grammar>> CompileSchema(std::string_view schema) {
  const std::vector<Part> only = {Part::Schema(std::string(schema))};
  return CompileChoice({&only, 1});
}

absl::StatusOr<std::shared_ptr<const Grammar>> CompileChoice(
    absl::Span<const std::vector<Part>> alternatives, double* effort) {
  if (alternatives.empty()) return errors::BadArgument("there is nothing to choose from");
  auto grammar = std::make_shared<Grammar>();
  for (const std::vector<Part>& parts : alternatives) {
    std::vector<Step>& steps = grammar->alternatives.emplace_back();
    for (const Part& part : parts) {
      if (part.is_schema) {
        Draft draft;
        const auto compiled = Compile(part, draft);
        if (effort != nullptr) *effort += draft.Effort();
        GLYD_ASSIGN_OR_RETURN(steps.emplace_back().schema, compiled);
      } else if (!part.text.empty()) {
        steps.push_back({.literal = part.text});
      }
    }
    steps.emplace_back();
  }
  return std::shared_ptr<const Grammar>(std::move(grammar));
}

}  // namespace glyd::schema
