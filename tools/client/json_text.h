// JSON as the programs write it.
#pragma once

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

  JsonObject& Text(std::string_view key, std::string_view value);
  JsonObject& Int(std::string_view key, int64_t value);
  JsonObject& Float(std::string_view key, double value);  // null unless it is finite
  JsonObject& Bool(std::string_view key, bool value);
  JsonObject& Ints(std::string_view key, const Tokens& values);
  JsonObject& Object(std::string_view key, const JsonObject& value);
  JsonObject& Objects(std::string_view key, const std::vector<JsonObject>& values);

  std::string str() const { return "{" + members_ + "}"; }

 private:
  JsonObject& Add(std::string_view key, const std::string& json);

  std::string members_;
};

}  // namespace glyd::cli
