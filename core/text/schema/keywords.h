// The keywords that a schema may use, and the few patterns that need no regular expressions.
#pragma once

#include <optional>
#include <string_view>

#include "core/text/schema/grammar.h"

namespace glyd::schema {

// What a keyword's value must be.
enum class Form { kAny, kString, kStrings, kStringOrStrings, kNumber, kCount, kArray, kObject };

// Nothing for a keyword that is refused.
std::optional<Form> FormOf(std::string_view keyword);
const char* Describe(Form form);

bool IsTypeName(std::string_view name);

// With its defaults for the web, .NET lets every number be a string with one of these patterns.
bool IsPatternOfQuotedNumbers(std::string_view pattern);

// The keys that Go's and Rust's generators mean by a map's pattern; kNone for any other.
KeyClass ClassOfPattern(std::string_view pattern);

}  // namespace glyd::schema
