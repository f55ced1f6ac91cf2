// Reads a schema's keywords into definitions. schema_reader.cc has those that combine schemas, and
// type_reader.cc those that describe a value of one type.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "core/files/json_file.h"
#include "core/text/schema/draft.h"
#include "core/text/schema/references.h"

namespace glyd::schema {

class SchemaReader {
 public:
  SchemaReader(const Json& root, bool may_hold_rounded_integers, Draft& draft);

  absl::StatusOr<RuleId> ReadAll(const std::string& title);

 private:
  struct Task {
    const Json* schema;
    RuleId rule;
    PlaceId place;
    bool is_wide;
  };

  RuleId RuleFor(const Json& schema, PlaceId place, bool is_wide);
  RuleId Inner(const Json& schema, const std::string& path);
  RuleId Rival(const Json& schema, const std::string& path);
  std::vector<RuleId> InnerList(const Json& schemas, const char* keyword);
  RuleId InnerOrAnything(const Json& schema, const char* keyword);
  RuleId RuleOf(Shapes shapes);
  static std::string PathTo(const char* keyword, const std::string& key);

  absl::Status Read(const Json& schema, Definition& definition);
  absl::Status ReadConjuncts(const Json& schema, Definition& definition);
  absl::StatusOr<RuleId> Follow(const Json& schema);
  void ReadChoices(const Json& schema, Definition& definition);
  void ReadDependencies(const Json& dependencies, const char* keyword, bool as_choices,
                        Definition& definition);
  ShapeId ObjectWith(const std::map<WordId, Member>& members);

  absl::Status ReadTypes(const Json& schema, Definition& definition);
  void Bound(const Json& bound, int sign, bool exclusive, Shape& shape) const;
  absl::StatusOr<Shape> NumberShape(const Json& schema) const;
  absl::StatusOr<Language> LanguageOf(const char* keyword, const std::string& pattern);
  absl::StatusOr<Shape> StringShape(const Json& schema);
  Shape ArrayShape(const Json& schema);
  absl::StatusOr<Shape> ObjectShape(const Json& schema);
  absl::StatusOr<std::vector<OtherKeys>> PatternKeys(const Json& patterns);
  absl::StatusOr<RuleId> Constants(const Json& values);
  absl::StatusOr<ShapeId> Constant(const Json& value);
  absl::StatusOr<ShapeId> ConstantNumber(const Json& value);

  const Json& root_;
  const int draft_number_;
  const bool may_hold_rounded_integers_;
  Draft& draft_;
  References references_;
  PlaceId root_place_ = 0;
  std::vector<Task> queue_;
  Task current_ = {};
  std::map<std::pair<const Json*, bool>, RuleId> rules_;
};

}  // namespace glyd::schema
