// Values as text, in the ways that Python writes them. Strings keep their authors throughout.
#pragma once

#include <optional>

#include "core/text/jinja/value.h"

namespace glyd::jinja {

// str() and repr().
void Print(const Value& value, Text& out);
void PrintRepr(const Value& value, Text& out);
Value ToString(const Value& value);

// The value as markup, with HTML's special characters escaped unless it is markup already.
Value EscapeHtml(const Value& value);

// json.dumps() and its options.
struct JsonStyle {
  bool ensure_ascii = false;
  bool sort_keys = false;
  std::optional<Text> indent;
  Text item_separator;
  Text key_separator;
};
Value ToJson(const Value& value, const JsonStyle& style);

}  // namespace glyd::jinja
