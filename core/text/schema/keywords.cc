#include "core/text/schema/keywords.h"

#include <algorithm>
#include <initializer_list>

namespace glyd::schema {
namespace {

bool IsAmong(std::string_view text, std::initializer_list<std::string_view> list) {
  return std::find(list.begin(), list.end(), text) != list.end();
}

bool IsAnnotation(std::string_view keyword) {
  return keyword.starts_with("x-") ||
         IsAmong(keyword,
                 {"title", "description", "default", "examples", "example", "format", "deprecated",
                  "readOnly", "writeOnly", "contentEncoding", "contentMediaType", "contentSchema",
                  "discriminator", "$schema", "$id", "$anchor", "$comment"});
}

}  // namespace

std::optional<Form> FormOf(std::string_view keyword) {
  const auto is = [&](std::initializer_list<std::string_view> list) {
    return IsAmong(keyword, list);
  };
  if (is({"type"})) return Form::kStringOrStrings;
  if (is({"required"})) return Form::kStrings;
  if (is({"$ref", "pattern"})) return Form::kString;
  if (is({"properties", "patternProperties", "$defs", "definitions"})) return Form::kObject;
  if (is({"enum", "anyOf", "oneOf", "allOf", "prefixItems"})) return Form::kArray;
  if (is({"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"})) return Form::kNumber;
  if (is({"minLength", "maxLength", "minItems", "maxItems"})) return Form::kCount;
  if (is({"const", "items", "additionalItems", "additionalProperties", "propertyNames", "not",
          "uniqueItems"}) ||
      IsAnnotation(keyword)) {
    return Form::kAny;
  }
  return std::nullopt;
}

const char* Describe(Form form) {
  constexpr const char* kDescriptions[] = {"any value",
                                           "a string",
                                           "an array of strings",
                                           "a string or an array of strings",
                                           "a number",
                                           "a whole number, 0 or more",
                                           "an array",
                                           "an object"};
  return kDescriptions[static_cast<int>(form)];
}

bool IsTypeName(std::string_view name) {
  return IsAmong(name, {"null", "boolean", "integer", "number", "string", "array", "object"});
}

bool IsPatternOfQuotedNumbers(std::string_view pattern) {
  return IsAmong(pattern, {R"(^-?(?:0|[1-9]\d*)$)", R"(^-?(?:0|[1-9]\d*)(?:\.\d+)?$)",
                           R"(^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$)"});
}

KeyClass ClassOfPattern(std::string_view pattern) {
  if (pattern == ".*") return KeyClass::kText;
  if (IsAmong(pattern, {"^[0-9]+$", R"(^\d+$)"})) return KeyClass::kDigits;
  if (IsAmong(pattern, {"^-?[0-9]+$", R"(^-?\d+$)"})) return KeyClass::kSignedDigits;
  return KeyClass::kNone;
}

}  // namespace glyd::schema
