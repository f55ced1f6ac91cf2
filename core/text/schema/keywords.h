// The keywords that constrain a value. Any other is an annotation.
#pragma once

#include <string>
#include <string_view>

#include "core/files/json_file.h"
#include "kernels/base/status.h"

namespace glyd::schema {

// Fails, with no place in the message, for a keyword that is malformed or cannot be enforced.
absl::Status CheckKeywords(const Json& schema);

// Null if `schema` has no such keyword, or is no object.
const Json* Find(const Json& schema, std::string_view keyword);

const std::string& TextOf(const Json& string);
bool IsTrue(const Json& schema, const char* keyword);

// Whether "type" names it, or is absent. OpenAPI's "nullable" adds null.
bool AllowsType(const Json& schema, std::string_view name);

// With its defaults for the web, .NET lets every number be a string with one of these patterns.
bool IsPatternOfQuotedNumbers(std::string_view pattern);

// The same pattern, but without look-around if it is pydantic's for a Decimal or zod's for an email
// address.
std::string Simplified(const std::string& pattern);

// The number of the draft that "$schema" names; kModernDraft for a later one, or for none.
inline constexpr int kModernDraft = 2019;
int DraftOf(const Json& root);

}  // namespace glyd::schema
