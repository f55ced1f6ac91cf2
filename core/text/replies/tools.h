// The tools that a request offers.
#pragma once

#include <bitset>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace glyd {
namespace jinja {
class Value;
}

enum JsonType { kJsonString, kJsonNumber, kJsonBoolean, kJsonNull, kJsonArray, kJsonObject };
using JsonTypes = std::bitset<kJsonObject + 1>;

struct Tool {
  // The JSON Schema of its arguments; empty where that allows no object.
  std::string Parameters() const;
  // The types that the schema allows for the argument `key`.
  JsonTypes TypesOf(std::string_view key) const;

  std::string name;
  std::string name_in_json = name;                       // without the quotes
  std::shared_ptr<const jinja::Value> schema = nullptr;  // null for a tool without parameters
};

// Tools and calls come bare, or wrapped as {"type": "function", "function": ...}.
const jinja::Value& Unwrapped(const jinja::Value& entry);

// The entries of a request's "tools" that have a name.
std::vector<Tool> ReadTools(const jinja::Value& entries);

}  // namespace glyd
