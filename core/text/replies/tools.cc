#include "core/text/replies/tools.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "core/text/jinja/json.h"

namespace glyd {
namespace {

using jinja::Kind;
using jinja::Member;
using jinja::Value;

bool AllowsAnObject(const Value& schema) {
  const Value* type = Member(schema, "type");
  if (type == nullptr) return true;
  const Value names = type->is(Kind::kList) ? *type : Value::List({*type});
  return std::ranges::any_of(names, [](const Value& name) {
    // Some tool sets have names of their own for it, such as "dict".
    constexpr std::string_view kOthers[] = {"string",  "integer", "number",
                                            "boolean", "null",    "array"};
    return name.is(Kind::kString) && std::ranges::count(kOthers, name.view()) == 0;
  });
}

// An empty schema, or empty "properties" alone, which is how OpenAI's clients say it.
bool TakesNoArguments(const Value& schema) {
  if (!schema.is(Kind::kDict) || !AllowsAnObject(schema)) return false;
  if (schema.truthy() && Member(schema, "properties") == nullptr) return false;
  for (const auto& [key, value] : schema.dict()) {
    const std::string_view name = key.view();
    const bool says_nothing =
        name == "properties" || name == "required"
            ? !value.truthy()
            : name == "type" || name == "title" || name == "description" || name == "$schema";
    if (!says_nothing) return false;
  }
  return true;
}

Value WithSortedProperties(const Value& value, bool is_properties) {
  if (value.is(Kind::kList)) {
    return jinja::Map(value.items(),
                      [](const Value& item) { return WithSortedProperties(item, false); });
  }
  if (!value.is(Kind::kDict)) return value;
  std::vector<std::pair<std::string, const jinja::Dict::Entry*>> entries;
  for (const jinja::Dict::Entry& entry : value.dict()) {
    entries.emplace_back(absl::AsciiStrToLower(std::string(entry.first.view())), &entry);
  }
  if (is_properties) std::ranges::sort(entries);
  jinja::Dict dict;
  for (const auto& [name, entry] : entries) {
    dict.Set(entry->first,
             WithSortedProperties(entry->second, !is_properties && name == "properties"));
  }
  return Value::Of(std::move(dict));
}

}  // namespace

// Arguments are an object, also where the schema is silent on that, or allows null as .NET's do.
std::string Tool::Parameters(bool sorted) const {
  if (schema == nullptr || TakesNoArguments(*schema)) {
    return R"({"type":"object","additionalProperties":false})";
  }
  if (!schema->is(Kind::kDict) || !AllowsAnObject(*schema)) return "";
  const Value object =
      jinja::With(jinja::With(*schema, "type", Value::String("object")), "nullable", {});
  return jinja::WriteJson(sorted ? WithSortedProperties(object, false) : object);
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
