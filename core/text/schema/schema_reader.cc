#include "core/text/schema/schema_reader.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "core/text/schema/keywords.h"
#include "core/text/schema/limits.h"

namespace glyd::schema {
namespace {

// The parser rounds an integer that does not fit 64 bits, and gives no sign of it.
bool MayHoldRoundedIntegers(std::string_view text) {
  int run = 0;
  return std::any_of(text.begin(), text.end(), [&](char byte) {
    run = absl::ascii_isdigit(byte) ? run + 1 : 0;
    return run >= 19;
  });
}

}  // namespace

SchemaReader::SchemaReader(const Json& root, bool may_hold_rounded_integers, Draft& draft)
    : root_(root),
      draft_number_(DraftOf(root)),
      may_hold_rounded_integers_(may_hold_rounded_integers),
      draft_(draft),
      references_(root) {}

absl::StatusOr<RuleId> SchemaReader::ReadAll(const std::string& title) {
  root_place_ = draft_.AddPlace(std::nullopt, title + " at ");
  const RuleId rule = RuleFor(root_, draft_.AddPlace(root_place_, "#"), /*is_wide=*/false);
  // A queue, because a chain of references may be far longer than a stack is deep.
  for (size_t next = 0; next < queue_.size(); ++next) {
    current_ = queue_[next];
    const absl::Status read = Read(*current_.schema, draft_.definitions[current_.rule]);
    GLYD_RETURN_IF_ERROR(draft_.At(current_.place, read));
    GLYD_RETURN_IF_ERROR(draft_.CheckEffort(current_.place));
  }
  return rule;
}

RuleId SchemaReader::RuleFor(const Json& schema, PlaceId place, bool is_wide) {
  if (&schema != &root_ && schema.is_boolean()) return schema.get<bool>() ? kAnything : kNothing;
  RuleId& rule = rules_[{&schema, is_wide}];
  if (rule == kAnything) {
    rule = draft_.AddRule({.place = place, .is_wide = is_wide, .source = &schema});
    queue_.push_back({&schema, rule, place, is_wide});
  }
  return rule;
}

RuleId SchemaReader::Inner(const Json& schema, const std::string& path) {
  return RuleFor(schema, draft_.AddPlace(current_.place, "/" + path), current_.is_wide);
}

RuleId SchemaReader::Rival(const Json& schema, const std::string& path) {
  return RuleFor(schema, draft_.AddPlace(current_.place, "/" + path), !current_.is_wide);
}

std::vector<RuleId> SchemaReader::InnerList(const Json& schemas, const char* keyword) {
  std::vector<RuleId> rules;
  for (const Json& item : schemas)
    rules.push_back(Inner(item, absl::StrCat(keyword, "/", rules.size())));
  return rules;
}

RuleId SchemaReader::InnerOrAnything(const Json& schema, const char* keyword) {
  const Json* inner = Find(schema, keyword);
  return inner ? Inner(*inner, keyword) : kAnything;
}

RuleId SchemaReader::RuleOf(Shapes shapes) {
  return draft_.AddRule(
      {.place = current_.place, .is_wide = current_.is_wide, .shapes = std::move(shapes)});
}

std::string SchemaReader::PathTo(const char* keyword, const std::string& key) {
  return absl::StrCat(keyword, "/", absl::StrReplaceAll(key, {{"~", "~0"}, {"/", "~1"}}));
}

absl::Status SchemaReader::Read(const Json& schema, Definition& definition) {
  if (schema.is_boolean()) {
    if (!schema.get<bool>()) definition.shapes.clear();
    return absl::OkStatus();
  }
  GLYD_RETURN_IF_ERROR(CheckKeywords(schema));
  // Older drafts ignore what stands beside a reference. To heed it is safe only in a narrow rule.
  if (current_.is_wide && draft_number_ != kModernDraft && Find(schema, "$ref")) {
    GLYD_ASSIGN_OR_RETURN(definition.all.emplace_back(), Follow(schema));
    return absl::OkStatus();
  }
  GLYD_RETURN_IF_ERROR(ReadTypes(schema, definition));
  GLYD_RETURN_IF_ERROR(ReadConjuncts(schema, definition));
  ReadChoices(schema, definition);
  if (const Json* keys = Find(schema, "propertyNames"))
    definition.key_rule = Inner(*keys, "propertyNames");
  // This is how OpenAPI's generators write an optional reference.
  definition.or_null =
      IsTrue(schema, "nullable") && (Find(schema, "$ref") || Find(schema, "allOf") ||
                                     Find(schema, "anyOf") || Find(schema, "oneOf"));
  return absl::OkStatus();
}

absl::Status SchemaReader::ReadConjuncts(const Json& schema, Definition& definition) {
  const bool has_counts = Find(schema, "minProperties") && Find(schema, "maxProperties");
  bool is_before_properties = Find(schema, "properties") != nullptr;
  for (const auto& [keyword, value] : schema.get_ref<const Json::object_t&>()) {
    std::vector<RuleId>& rules = is_before_properties ? definition.before : definition.all;
    const bool extends = keyword == "extends" && draft_number_ <= 3;
    if (keyword == "properties") {
      is_before_properties = false;
    } else if (keyword == "allOf" || (extends && value.is_array())) {
      for (const RuleId rule : InnerList(value, keyword.c_str())) rules.push_back(rule);
    } else if (extends) {
      rules.push_back(Inner(value, keyword));
    } else if (keyword == "$ref") {
      GLYD_ASSIGN_OR_RETURN(rules.emplace_back(), Follow(schema));
    } else if (keyword == "const") {
      GLYD_ASSIGN_OR_RETURN(const ShapeId shape, Constant(value));
      definition.all.push_back(RuleOf({shape}));
    } else if (keyword == "enum") {
      GLYD_ASSIGN_OR_RETURN(definition.all.emplace_back(), Constants(value));
    } else if (keyword == "dependencies" || keyword == "dependentRequired" ||
               keyword == "dependentSchemas") {
      ReadDependencies(value, keyword.c_str(), has_counts, definition);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<RuleId> SchemaReader::Follow(const Json& schema) {
  GLYD_ASSIGN_OR_RETURN(const Json* target, references_.Follow(schema));
  return RuleFor(*target, draft_.AddPlace(root_place_, TextOf(*Find(schema, "$ref"))),
                 current_.is_wide);
}

void SchemaReader::ReadChoices(const Json& schema, Definition& definition) {
  for (const char* keyword : {"anyOf", "oneOf"}) {
    const Json* branches = Find(schema, keyword);
    if (branches == nullptr) continue;
    Definition::Choice& choice = definition.choices.emplace_back(Definition::Choice{keyword});

    const bool is_exclusive = keyword == std::string_view("oneOf") && branches->size() > 1;
    for (const Json& branch : *branches) {
      const size_t index = choice.branches.size();
      const std::string path = absl::StrCat(keyword, "/", index);
      choice.branches.push_back({.all = {Inner(branch, path)}, .spared = index});
      if (is_exclusive) choice.rivals.push_back(Rival(branch, path));
    }
  }
  const Json* condition = Find(schema, "if");
  if (condition != nullptr && (Find(schema, "then") || Find(schema, "else"))) {
    definition.choices.push_back(
        {"if",
         {{.all = {Inner(*condition, "if"), InnerOrAnything(schema, "then")}, .spared = 0},
          {.all = {InnerOrAnything(schema, "else")}}},
         {Rival(*condition, "if")}});
  }
  if (const Json* excluded = Find(schema, "not")) {
    definition.choices.push_back({"not", {{.all = {kAnything}}}, {Rival(*excluded, "not")}});
  }
}

// A choice for each key doubles the shapes, so lists of names go in one shape where they can.
void SchemaReader::ReadDependencies(const Json& dependencies, const char* keyword, bool as_choices,
                                    Definition& definition) {
  std::map<WordId, Member> members;
  const auto member = [](std::map<WordId, Member>& among, WordId name) -> Member& {
    return among.try_emplace(name, Member{name, kAnything}).first->second;
  };
  for (const auto& [key, value] : dependencies.get_ref<const Json::object_t&>()) {
    const WordId name = draft_.AddWord(key);
    const bool is_list =
        keyword != std::string_view("dependentSchemas") && (value.is_array() || value.is_string());
    const bool is_choice = as_choices || !is_list;
    std::map<WordId, Member> present;
    std::map<WordId, Member>& among = is_choice ? present : members;
    Member& trigger = member(among, name);
    trigger.is_required = is_choice;
    for (auto need = value.begin(); is_list && need != value.end(); ++need) {
      Member& needed = member(among, draft_.AddWord(TextOf(*need)));
      needed.is_required = is_choice;
      if (!is_choice) trigger.needs.push_back(needed.name);
    }
    SortDistinct(trigger.needs);
    if (!is_choice) continue;
    const RuleId absent =
        RuleOf(EveryKindWith(Kind::kObject, ObjectWith({{name, {name, kNothing}}})));
    const RuleId more = is_list ? kAnything : Inner(value, PathTo(keyword, key));
    definition.choices.push_back(
        {"dependentSchemas", {{.all = {absent}}, {.all = {RuleOf({ObjectWith(present)}), more}}}});
  }
  if (!members.empty())
    definition.all.push_back(RuleOf(EveryKindWith(Kind::kObject, ObjectWith(members))));
}

ShapeId SchemaReader::ObjectWith(const std::map<WordId, Member>& members) {
  Shape shape = {.kind = Kind::kObject, .others = {OtherKeys()}};
  for (const auto& [name, member] : members) shape.members.push_back(member);
  return draft_.AddShape(std::move(shape));
}

absl::StatusOr<RuleId> ReadSchema(const Part& part, Draft& draft) {
  const std::string title = part.name.empty() ? "the schema" : part.name + ": the schema";
  if (part.text.size() > kMaxSchemaBytes) {
    return errors::PastLimit(title, " has ", part.text.size(), " bytes, over the limit of ",
                             kMaxSchemaBytes);
  }
  const absl::StatusOr<JsonDocument> json = ParseJson(part.text);
  if (!json.ok()) {
    const std::string reason(json.status().message());
    const bool is_too_deep = reason.starts_with("JSON nested deeper");
    return (is_too_deep ? errors::PastLimit : errors::BadArgument)(title, " is ", reason);
  }
  return SchemaReader(**json, MayHoldRoundedIntegers(part.text), draft).ReadAll(title);
}

}  // namespace glyd::schema
