// Writes JSON straight into text. A Json value would not survive a failed allocation.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_join.h"

namespace glyd {

// The choices that JSON leaves open, for files whose bytes are fixed.
struct JsonSpelling {
  bool spaces = false;        // after an object's colons and commas
  bool short_escapes = true;  // \n and \", in place of \u000a and \u0022
};

// The inside of a JSON string. Bytes above ASCII are kept, so `text` may end inside a character.
std::string EscapeJson(std::string_view text, JsonSpelling spelling = {});

// A whole JSON string. What is not UTF-8, as a path may not be, becomes U+FFFD.
std::string QuoteJson(std::string_view text, JsonSpelling spelling = {});

// One line, with its keys in the order added.
class JsonObject {
 public:
  JsonObject() = default;
  explicit JsonObject(JsonSpelling spelling) : spelling_(spelling) {}
  // `object` is a JSON object, with nothing around its braces.
  static JsonObject FromText(std::string_view object);

  JsonObject& Text(std::string_view key, std::string_view value) {
    return Add(key, QuoteJson(value, spelling_));
  }
  JsonObject& Int(std::string_view key, int64_t value) { return Add(key, std::to_string(value)); }
  JsonObject& Float(std::string_view key, double value);  // null unless it is finite
  JsonObject& Bool(std::string_view key, bool value) { return Add(key, value ? "true" : "false"); }
  template <class Integer>
  JsonObject& Ints(std::string_view key, const std::vector<Integer>& values) {
    return Add(key, "[" + absl::StrJoin(values, ",") + "]");
  }
  JsonObject& Object(std::string_view key, const JsonObject& value) {
    return Add(key, value.str());
  }
  JsonObject& Objects(std::string_view key, const std::vector<JsonObject>& values);
  JsonObject& Add(std::string_view key, std::string_view json);

  std::string str() const { return "{" + members_ + "}"; }

 private:
  JsonSpelling spelling_;
  std::string members_;
};

}  // namespace glyd
