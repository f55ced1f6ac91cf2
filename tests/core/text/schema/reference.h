// A plain validator and a maker of documents, which share no code with the constraint.
#pragma once

#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "core/files/json_file.h"

namespace glyd::schema {

class Reference {
 public:
  explicit Reference(std::string_view schema);

  // Whether `text` is JSON with no repeated key, and matches.
  bool IsValid(const std::string& text) const;

  // A document that often matches and often just misses, in one of the usual layouts, with its
  // properties in any order. It uses no spelling that docs/schemas.md excludes.
  std::string RandomDocument(std::mt19937& random) const;

  // The names of required properties, anywhere in the schema.
  std::vector<std::string> RequiredNames() const;

 private:
  JsonDocument schema_;
};

// Any mix of the keywords. It may be unsatisfiable, or have a oneOf that is refused.
std::string RandomSchema(std::mt19937& random);

}  // namespace glyd::schema
