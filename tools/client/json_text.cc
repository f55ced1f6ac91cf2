#include "tools/client/json_text.h"

#include <nlohmann/json.hpp>
#include <tuple>

#include "core/files/json_field.h"
#include "tools/client/json_parts.h"

namespace glyd::cli {

JsonObject ToJson(const Facts& facts) {
  JsonObject json;
  int32_t type = 0;
  for (size_t index = 0; const char* key = glyd_facts_key(facts.get(), index, &type); ++index) {
    if (type == GLYD_TYPE_INT) json.Int(key, IntFact(facts, key));
    if (type == GLYD_TYPE_FLOAT) json.Float(key, FloatFact(facts, key));
    if (type == GLYD_TYPE_TEXT) json.Text(key, TextFact(facts, key));
  }
  return json;
}

std::string JsonFault(const std::string& text) {
  if (text.find('\0') != text.npos) return "not valid JSON: it holds a NUL";
  try {
    // Nothing is kept, so that the time does not depend on the shape.
    std::ignore = Json::parse(text, [](int, Json::parse_event_t, Json&) { return false; });
    return "";
  } catch (const Json::exception& error) {
    const std::string message = error.what();
    const size_t start = message.find("] ") + 2;
    return "not valid JSON: " + message.substr(start, message.find("; last read") - start);
  }
}

std::vector<std::string_view> JsonParts(std::string_view json) {
  std::vector<std::string_view> parts;
  const auto add = [](const char* part, size_t size, void* list) {
    static_cast<decltype(parts)*>(list)->emplace_back(part, size);
  };
  ForEachJsonPart(json.data(), json.size(), add, &parts);
  return parts;
}

ToolCalls::ToolCalls(const std::string& message, const Arguments& arguments) {
  const JsonField json = JsonField::Parse(message, "the reply").value();
  json["tool_calls"].ForEachItem([&](const JsonField& call) {
    const std::string id = call["id"].String(), name = call["function"]["name"].String();
    valid.push_back(
        {id, name, JsonObject().Text("name", name).Add("arguments", arguments.at(id)).str()});
  });
  json["invalid_tool_calls"].ForEachItem([&](const JsonField& call) {
    invalid.push_back({call["text"].String(), call["reason"].String()});
  });
}

}  // namespace glyd::cli
