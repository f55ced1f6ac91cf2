#include "core/text/replies/tools.h"

#include <algorithm>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/text/jinja/json.h"

namespace glyd {
namespace {

using jinja::Kind;
using jinja::ListIn;
using jinja::Member;
using jinja::Value;

// References may form a cycle, or a tree of any size.
constexpr int kMaxVisitedSchemas = 256;

constexpr JsonTypes kAnyType = ~0ULL;

JsonTypes Only(JsonType type) { return JsonTypes().set(type); }

JsonTypes TypeNamed(const Value& name) {
  if (!name.is(Kind::kString)) return {};
  if (name.view() == "integer") return Only(kJsonNumber);
  constexpr std::string_view kNames[] = {"string", "number", "boolean", "null", "array", "object"};
  const auto* found = std::find(std::begin(kNames), std::end(kNames), name.view());
  return found == std::end(kNames) ? kAnyType : JsonTypes().set(found - kNames);
}

JsonTypes TypeOf(const Value& value) {
  return Only(value.is(Kind::kString) ? kJsonString
              : value.is(Kind::kBool) ? kJsonBoolean
              : value.is_number()     ? kJsonNumber
              : value.is(Kind::kList) ? kJsonArray
              : value.is(Kind::kDict) ? kJsonObject
                                      : kJsonNull);
}

JsonTypes UnionOf(absl::Span<const Value> values, JsonTypes (*types_of)(const Value&)) {
  JsonTypes types;
  for (const Value& value : values) types |= types_of(value);
  return types;
}

JsonTypes DeclaredTypes(const Value& schema) {
  const Value* type = Member(schema, "type");
  if (type == nullptr) return kAnyType;
  return type->is(Kind::kList) ? UnionOf(type->items(), TypeNamed) : TypeNamed(*type);
}

class TypeFinder {
 public:
  explicit TypeFinder(const Value& root) : root_(root) {}

  JsonTypes OfMember(std::string_view key) {
    const Found listed = Combine(root_, [&](const Value& schema) -> Found {
      const Value* properties = Member(schema, "properties");
      const Value* property = properties ? Member(*properties, key) : nullptr;
      return property ? OfValue(*property) : std::nullopt;
    });
    if (listed) return *listed;
    return Combine(root_, [&](const Value& schema) { return OfUnlisted(schema); })
        .value_or(kAnyType);
  }

 private:
  using Found = std::optional<JsonTypes>;  // nothing, from a schema that does not say

  Found OfUnlisted(const Value& schema) {
    Found types;
    const auto add = [&](const Value& each) { types = types.value_or(0) | *OfValue(each); };
    const Value* others = Member(schema, "additionalProperties");
    if (others && others->is(Kind::kDict)) add(*others);
    const Value* patterns = Member(schema, "patternProperties");
    if (!patterns || !patterns->is(Kind::kDict)) return types;
    for (const auto& entry : patterns->dict()) add(entry.second);
    return types;
  }

  Found OfValue(const Value& value_schema) {
    const auto own = [](const Value& schema) -> Found {
      JsonTypes types = DeclaredTypes(schema);
      if (const Value* flag = Member(schema, "nullable"); flag && flag->truthy()) {
        types.set(kJsonNull);
      }
      if (const Value* only = Member(schema, "const")) types &= TypeOf(*only);
      if (Member(schema, "enum")) types &= UnionOf(ListIn(schema, "enum"), TypeOf);
      return types;
    };
    return Combine(value_schema, own).value_or(kAnyType);
  }

  // What `own` finds in a schema, and in those that it refers to or is composed of.
  Found Combine(const Value& schema, absl::FunctionRef<Found(const Value&)> own) {
    if (++visited_ > kMaxVisitedSchemas) return std::nullopt;
    Found types = own(schema);
    const auto narrow = [&](const Found& other) {
      if (other) types = types.value_or(kAnyType) & *other;
    };
    if (const Value* target = Target(schema)) narrow(Combine(*target, own));
    for (const Value& part : ListIn(schema, "allOf")) narrow(Combine(part, own));
    for (const char* keyword : {"anyOf", "oneOf"}) {
      Found either;
      for (const Value& branch : ListIn(schema, keyword)) {
        if (const Found found = Combine(branch, own)) either = either.value_or(0) | *found;
      }
      narrow(either);
    }
    return types;
  }

  const Value* Target(const Value& schema) const {
    const std::string_view reference = jinja::TextIn(schema, "$ref");
    if (!reference.starts_with('#')) return nullptr;
    const Value* target = &root_;
    const std::vector<std::string> steps =
        absl::StrSplit(std::string(reference.substr(1)), '/', absl::SkipEmpty());
    for (const std::string& step : steps) {
      if (target) target = Member(*target, absl::StrReplaceAll(step, {{"~1", "/"}, {"~0", "~"}}));
    }
    return target;
  }

  const Value& root_;
  int visited_ = 0;
};

}  // namespace

// Arguments are an object, also where the schema is silent on that, or allows null as .NET's do.
std::string Tool::Parameters() const {
  if (schema == nullptr || (schema->is(Kind::kDict) && !schema->truthy())) {
    return R"({"type":"object","additionalProperties":false})";
  }
  if (!schema->is(Kind::kDict) || !DeclaredTypes(*schema)[kJsonObject]) return "";
  const Value object = jinja::With(*schema, "type", Value::String("object"));
  return jinja::WriteJson(jinja::With(object, "nullable", {}));
}

JsonTypes Tool::TypesOf(std::string_view key) const {
  return schema ? TypeFinder(*schema).OfMember(key) : kAnyType;
}

const Value& Unwrapped(const Value& entry) {
  const Value* function = Member(entry, "function");
  return function != nullptr && function->is(Kind::kDict) ? *function : entry;
}

std::vector<Tool> ReadTools(const Value& entries) {
  std::vector<Tool> tools;
  for (const Value& entry : entries) {
    const Value& function = Unwrapped(entry);
    const std::string_view name = jinja::TextIn(function, "name");
    if (name.empty()) continue;
    const std::string quoted = jinja::WriteJson(Value::String(name));
    Tool tool = {std::string(name), quoted.substr(1, quoted.size() - 2)};
    for (const char* key : {"inputSchema", "input_schema", "parameters"}) {
      if (const Value* schema = Member(function, key))
        tool.schema = std::make_shared<Value>(*schema);
    }
    tools.push_back(std::move(tool));
  }
  return tools;
}

}  // namespace glyd
