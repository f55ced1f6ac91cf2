// The types that a tool's schema allows for each argument. The XML form needs them to read a value,
// since its strings have no quotes.
#pragma once

#include <bitset>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "core/files/json_file.h"
#include "core/text/schema/references.h"

namespace glyd {

enum JsonType { kJsonString, kJsonNumber, kJsonBoolean, kJsonNull, kJsonArray, kJsonObject };
using JsonTypes = std::bitset<kJsonObject + 1>;

class ArgumentTypes {
 public:
  // `parameters` may be a schema that cannot be enforced. Where it is silent, any type is allowed.
  explicit ArgumentTypes(std::string_view parameters);

  JsonTypes Of(const std::string& key);

 private:
  using Found = std::optional<JsonTypes>;  // nothing, from a schema that does not say
  using Finder = absl::FunctionRef<Found(const Json&)>;

  Found OfUnlisted(const Json& schema);
  JsonTypes OfValue(const Json& schema);
  // What `own` finds in a schema, and in those that it refers to or is composed of.
  Found Combine(const Json& schema, Finder own);
  const Json* Target(const Json& schema);

  JsonDocument root_;
  std::optional<schema::References> references_;
  int visited_ = 0;
};

}  // namespace glyd
