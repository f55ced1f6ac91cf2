// The tools that a request offers.
#pragma once

#include <memory>
#include <string>
#include <vector>

namespace glyd {
namespace jinja {
class Value;
}

struct Tool {
  // The JSON Schema of its arguments; empty where that allows no object. With `sorted`, each
  // object's properties are in the order of Jinja's `dictsort`.
  std::string Parameters(bool sorted = false) const;

  std::string name;
  std::string name_in_json = name;                       // without the quotes
  std::shared_ptr<const jinja::Value> schema = nullptr;  // null for a tool without parameters
};

// Tools and calls come bare, or wrapped as {"type": "function", "function": ...}.
const jinja::Value& Unwrapped(const jinja::Value& entry);

// The entries of a request's "tools" that have a name.
std::vector<Tool> ReadTools(const jinja::Value& entries);

}  // namespace glyd
