// A plain validator and a maker of documents, which share no code with the constraint.
#pragma once

#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "core/files/json_file.h"
#include "core/text/schema/constraint.h"

namespace glyd::schema {

class Reference {
 public:
  explicit Reference(std::string_view schema);

  // Whether `text` is JSON with no repeated key, and matches.
  bool IsValid(const std::string& text) const;

  // A document that often matches and often just misses, in one of the usual layouts, with its
  // properties in any order. It uses no other spelling that docs/schemas.md excludes.
  std::string RandomDocument(std::mt19937& random) const;

  // The names of required properties, anywhere in the schema.
  std::vector<std::string> RequiredNames() const;

 private:
  JsonDocument schema_;
};

// The same schema, asking for every key that it permits, and with no formats.
std::string Opened(std::string_view schema);

// Whether `matcher` takes the document with each object's keys in some order.
bool AcceptsInSomeOrder(const Matcher& matcher, const std::string& text);

// Any mix of the keywords, with or without those that rule values out. It may be unsatisfiable.
std::string RandomSchema(bool has_exclusions, std::mt19937& random);

}  // namespace glyd::schema
