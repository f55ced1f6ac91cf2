#include "core/text/replies/argument_types.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <vector>

#include "core/text/schema/keywords.h"

namespace glyd {
namespace {

using schema::Find;

// References may form a cycle, or a tree of any size.
constexpr int kMaxVisitedSchemas = 256;

constexpr JsonTypes kAnyType = ~0ULL;

// The items of a list, or the members of an object.
std::vector<const Json*> Inside(const Json& schema, const char* keyword) {
  std::vector<const Json*> items;
  if (const Json* all = Find(schema, keyword); all && all->is_structured()) {
    for (const Json& item : *all) items.push_back(&item);
  }
  return items;
}

JsonTypes Only(JsonType type) { return JsonTypes().set(type); }

JsonTypes TypeNamed(const Json& name) {
  const std::string* text = name.get_ptr<const std::string*>();
  if (text == nullptr) return {};
  if (*text == "integer") return Only(kJsonNumber);
  constexpr std::string_view kNames[] = {"string", "number", "boolean", "null", "array", "object"};
  const auto* found = std::find(std::begin(kNames), std::end(kNames), *text);
  return found == std::end(kNames) ? kAnyType : JsonTypes().set(found - kNames);
}

JsonTypes TypeOf(const Json& value) {
  return Only(value.is_string()    ? kJsonString
              : value.is_boolean() ? kJsonBoolean
              : value.is_number()  ? kJsonNumber
              : value.is_array()   ? kJsonArray
              : value.is_object()  ? kJsonObject
                                   : kJsonNull);
}

// Json iterates over a lone string as over a list of one.
JsonTypes UnionOf(const Json* values, JsonTypes (*types_of)(const Json&)) {
  if (values == nullptr || values->is_null()) return kAnyType;
  JsonTypes types;
  for (const Json& value : *values) types |= types_of(value);
  return types;
}

std::optional<JsonTypes> OwnTypes(const Json& schema) {
  JsonTypes types = UnionOf(Find(schema, "type"), TypeNamed);
  if (schema::IsTrue(schema, "nullable")) types.set(kJsonNull);
  if (const Json* only = Find(schema, "const")) types &= TypeOf(*only);
  return types & UnionOf(Find(schema, "enum"), TypeOf);
}

// Of each list, one branch or more applies. A null branch asks for nothing.
std::vector<std::vector<const Json*>> ChoicesIn(const Json& schema) {
  std::vector choices = {Inside(schema, "anyOf"), Inside(schema, "oneOf")};
  if (Find(schema, "if")) choices.push_back({Find(schema, "then"), Find(schema, "else")});
  return choices;
}

}  // namespace

ArgumentTypes::ArgumentTypes(std::string_view parameters)
    : root_(ParseJson(parameters).value_or(nullptr)) {
  if (root_) references_.emplace(*root_);
}

JsonTypes ArgumentTypes::Of(const std::string& key) {
  if (!root_) return kAnyType;
  visited_ = 0;
  const Found listed = Combine(*root_, [&](const Json& schema) -> Found {
    const Json* properties = Find(schema, "properties");
    const Json* property = properties ? Find(*properties, key) : nullptr;
    return property ? Found(OfValue(*property)) : std::nullopt;
  });
  if (listed) return *listed;
  return Combine(*root_, [&](const Json& schema) { return OfUnlisted(schema); }).value_or(kAnyType);
}

ArgumentTypes::Found ArgumentTypes::OfUnlisted(const Json& schema) {
  std::vector<const Json*> schemas = Inside(schema, "patternProperties");
  const Json* others = Find(schema, "additionalProperties");
  if (others && others->is_object()) schemas.push_back(others);
  Found types;
  for (const Json* each : schemas) types = types.value_or(0) | OfValue(*each);
  return types;
}

JsonTypes ArgumentTypes::OfValue(const Json& schema) {
  return Combine(schema, OwnTypes).value_or(kAnyType);
}

ArgumentTypes::Found ArgumentTypes::Combine(const Json& schema, Finder own) {
  if (++visited_ > kMaxVisitedSchemas) return std::nullopt;
  Found types = own(schema);
  const auto narrow = [&](const Found& other) {
    if (other) types = types.value_or(kAnyType) & *other;
  };
  if (const Json* target = Target(schema)) narrow(Combine(*target, own));
  for (const Json* part : Inside(schema, "allOf")) narrow(Combine(*part, own));
  for (const std::vector<const Json*>& branches : ChoicesIn(schema)) {
    Found either;
    for (const Json* branch : branches) {
      Found found = branch ? Combine(*branch, own) : std::nullopt;
      // A silent branch allows what the schema around it does; one past the limit is passed over.
      if (!found && visited_ <= kMaxVisitedSchemas) found = types;
      if (found) either = either.value_or(0) | *found;
    }
    narrow(either);
  }
  return types;
}

const Json* ArgumentTypes::Target(const Json& schema) {
  const Json* reference = Find(schema, "$ref");
  if (!references_ || reference == nullptr || !reference->is_string()) return nullptr;
  const absl::StatusOr<const Json*> target = references_->Follow(schema);
  // Its index may be unfinished.
  if (target.status().code() == errors::kPastLimit) references_.reset();
  return target.value_or(nullptr);
}

}  // namespace glyd
