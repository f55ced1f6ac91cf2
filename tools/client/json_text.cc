#include "tools/client/json_text.h"

#include <nlohmann/json.hpp>
#include <tuple>

#include "absl/strings/str_join.h"

namespace glyd::cli {
namespace {

using Json = nlohmann::ordered_json;

// A path need not be UTF-8.
std::string Quote(std::string_view text) {
  return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace

JsonObject::JsonObject(const Facts& facts) {
  int32_t type = 0;
  for (size_t index = 0; const char* key = glyd_facts_key(facts.get(), index, &type); ++index) {
    if (type == GLYD_TYPE_INT) Int(key, IntFact(facts, key));
    if (type == GLYD_TYPE_FLOAT) Float(key, FloatFact(facts, key));
    if (type == GLYD_TYPE_TEXT) Text(key, TextFact(facts, key));
  }
}

JsonObject JsonObject::FromText(std::string_view object) {
  JsonObject made;
  made.members_ = object.substr(1, object.size() - 2);
  return made;
}

JsonObject& JsonObject::Text(std::string_view key, std::string_view value) {
  return Add(key, Quote(value));
}

JsonObject& JsonObject::Int(std::string_view key, int64_t value) {
  return Add(key, std::to_string(value));
}

JsonObject& JsonObject::Float(std::string_view key, double value) {
  return Add(key, Json(value).dump());
}

JsonObject& JsonObject::Bool(std::string_view key, bool value) {
  return Add(key, value ? "true" : "false");
}

JsonObject& JsonObject::Ints(std::string_view key, const Tokens& values) {
  return Add(key, "[" + absl::StrJoin(values, ",") + "]");
}

JsonObject& JsonObject::Object(std::string_view key, const JsonObject& value) {
  return Add(key, value.str());
}

JsonObject& JsonObject::Objects(std::string_view key, const std::vector<JsonObject>& values) {
  const auto append = [](std::string* out, const JsonObject& value) { *out += value.str(); };
  return Add(key, "[" + absl::StrJoin(values, ",", append) + "]");
}

JsonObject& JsonObject::Add(std::string_view key, const std::string& json) {
  members_ += (members_.empty() ? "" : ",") + Quote(key) + ":" + json;
  return *this;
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

ToolCalls::ToolCalls(const std::string& message, const Arguments& arguments) {
  Json json = Json::parse(message);
  for (const Json& call : json["tool_calls"]) {
    const std::string id = call["id"], name = call["function"]["name"];
    valid.push_back(
        {id, name, JsonObject().Text("name", name).Add("arguments", arguments.at(id)).str()});
  }
  for (const Json& call : json["invalid_tool_calls"]) {
    invalid.push_back({call["text"], call["reason"]});
  }
}

}  // namespace glyd::cli
