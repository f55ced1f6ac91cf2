#include "core/text/schema/keywords.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <nlohmann/json.hpp>

namespace glyd::schema {
namespace {

bool IsAmong(std::string_view text, std::initializer_list<std::string_view> list) {
  return std::find(list.begin(), list.end(), text) != list.end();
}

bool AreStrings(const Json& value) {
  return value.is_array() &&
         std::all_of(value.begin(), value.end(), [](const Json& item) { return item.is_string(); });
}

bool IsCount(const Json& value) {
  return value.is_number() && value.get<double>() >= 0 &&
         value.get<double>() == std::floor(value.get<double>());
}

// What the keyword's value must be, or null if it is.
const char* Unmet(std::string_view keyword, const Json& value) {
  const auto is = [&](std::initializer_list<std::string_view> list) {
    return IsAmong(keyword, list);
  };
  const auto unless = [](bool is_met, const char* form) { return is_met ? nullptr : form; };
  const auto holds = [&](auto test) {
    return value.is_object() && std::all_of(value.begin(), value.end(), test);
  };
  if (is({"type"}))
    return unless(value.is_string() || AreStrings(value), "a string or an array of strings");
  // Draft 3 has true or false, in the property's own schema.
  if (is({"required"}))
    return unless(AreStrings(value) || value.is_boolean(), "an array of strings");
  if (is({"$ref", "pattern"})) return unless(value.is_string(), "a string");
  if (is({"properties", "patternProperties", "dependentSchemas"}))
    return unless(value.is_object(), "an object");
  if (is({"enum", "anyOf", "oneOf", "allOf", "prefixItems"}))
    return unless(value.is_array(), "an array");
  if (is({"minimum", "maximum"})) return unless(value.is_number(), "a number");
  // Draft 4 has true or false, which qualifies the other bound.
  if (is({"exclusiveMinimum", "exclusiveMaximum"}))
    return unless(value.is_number() || value.is_boolean(), "a number");
  if (is({"multipleOf", "divisibleBy"}))
    return unless(value.is_number() && value.get<double>() > 0, "a number above 0");
  if (is({"minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"})) {
    return unless(IsCount(value), "a whole number, 0 or more");
  }
  if (is({"uniqueItems"})) return unless(value.is_boolean(), "true or false");
  if (is({"dependentRequired"})) return unless(holds(AreStrings), "an object of arrays of strings");
  if (is({"dependencies"})) {
    return unless(holds([](const Json& item) { return !item.is_array() || AreStrings(item); }),
                  "an object of schemas and arrays of strings");
  }
  return nullptr;
}

bool IsUnsupported(std::string_view keyword, const Json& value) {
  if (IsAmong(keyword, {"unevaluatedProperties", "unevaluatedItems"})) {
    return !(value.is_boolean() ? value.get<bool>() : value.is_object() && value.empty());
  }
  return IsAmong(keyword, {"contains", "$dynamicRef", "$recursiveRef", "disallow"});
}

}  // namespace

absl::Status CheckKeywords(const Json& schema) {
  if (!schema.is_object()) return errors::BadArgument("a schema must be an object, true or false");
  for (const auto& [keyword, value] : schema.get_ref<const Json::object_t&>()) {
    if (IsUnsupported(keyword, value)) {
      return errors::Unsupported("the keyword \"", keyword, "\" is not supported");
    }
    if (const char* form = Unmet(keyword, value)) {
      return errors::BadArgument("\"", keyword, "\" must be ", form);
    }
  }
  if (const Json* types = Find(schema, "type")) {
    for (const Json& type : *types) {
      if (IsAmong(TextOf(type),
                  {"null", "boolean", "integer", "number", "string", "array", "object", "any"}))
        continue;
      return errors::BadArgument("\"", TextOf(type), "\" is not a \"type\"");
    }
  }
  return absl::OkStatus();
}

const Json* Find(const Json& schema, std::string_view keyword) {
  const auto found = schema.find(keyword);
  return found == schema.end() ? nullptr : &*found;
}

const std::string& TextOf(const Json& string) { return string.get_ref<const std::string&>(); }

bool IsTrue(const Json& schema, const char* keyword) {
  const Json* value = Find(schema, keyword);
  return value != nullptr && value->is_boolean() && value->get<bool>();
}

bool AllowsType(const Json& schema, std::string_view name) {
  const Json* types = Find(schema, "type");
  if (types == nullptr || (name == "null" && IsTrue(schema, "nullable"))) return true;
  // Iterating over a lone string gives that string.
  return std::any_of(types->begin(), types->end(), [&](const Json& type) {
    return IsAmong(TextOf(type), {name, "any"});
  });
}

bool IsPatternOfQuotedNumbers(std::string_view pattern) {
  return IsAmong(pattern, {R"(^-?(?:0|[1-9]\d*)$)", R"(^-?(?:0|[1-9]\d*)(?:\.\d+)?$)",
                           R"(^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$)"});
}

std::string Simplified(const std::string& pattern) {
  if (pattern == R"(^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$)") return R"(^[+-]?(?:\d+\.?\d*|\.\d+)$)";
  if (pattern == R"(^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]@)"
                 R"(([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$)") {
    return R"(^(?:[\w'+-]+\.)*[\w'+-]*[\w+-]@(?:[A-Za-z\d][A-Za-z\d-]*\.)+[A-Za-z]{2,}$)";
  }
  return pattern;
}

int DraftOf(const Json& root) {
  const Json* uri = Find(root, "$schema");
  const size_t at =
      uri != nullptr && uri->is_string() ? TextOf(*uri).find("/draft-0") : std::string::npos;
  return at == std::string::npos ? kModernDraft : TextOf(*uri)[at + 8] - '0';
}

}  // namespace glyd::schema
