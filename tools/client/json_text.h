// JSON as the programs write it, and the little that they read.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tools/client/handles.h"

namespace glyd::cli {

// One line, with its keys in the order added.
class JsonObject {
 public:
  JsonObject() = default;
  explicit JsonObject(const Facts& facts);
  // `object` is one line of JSON, with nothing around its braces.
  static JsonObject FromText(std::string_view object);

  JsonObject& Text(std::string_view key, std::string_view value);
  JsonObject& Int(std::string_view key, int64_t value);
  JsonObject& Float(std::string_view key, double value);  // null unless it is finite
  JsonObject& Bool(std::string_view key, bool value);
  JsonObject& Ints(std::string_view key, const Tokens& values);
  JsonObject& Object(std::string_view key, const JsonObject& value);
  JsonObject& Objects(std::string_view key, const std::vector<JsonObject>& values);
  JsonObject& Add(std::string_view key, const std::string& json);

  std::string str() const { return "{" + members_ + "}"; }

 private:
  std::string members_;
};

// Why `text` is not JSON; empty if it is.
std::string JsonFault(const std::string& text);

// The calls in an assistant's message.
struct ToolCalls {
  // By id, as they streamed: parsing them would round long numbers.
  using Arguments = std::map<std::string, std::string>;

  ToolCalls(const std::string& message, const Arguments& arguments);

  struct Valid {
    std::string id;
    std::string name;
    std::string json;  // the name and the arguments
  };
  struct Invalid {
    std::string text;
    std::string reason;
  };
  std::vector<Valid> valid;
  std::vector<Invalid> invalid;
};

}  // namespace glyd::cli
