// JSON as a template's values, and ways to look into such values and to change them.
#pragma once

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "core/text/jinja/value.h"
#include "kernels/base/status.h"

namespace glyd::jinja {

// Every string is an outsider's, and an integer of any size keeps its digits. Text that ParseJson
// refuses is kBadArgument.
absl::StatusOr<Value> ReadJson(std::string_view text);

// As Python's json.dumps writes it.
Value ToJson(const Value& value);
std::string WriteJson(const Value& value);

// Null where the key is missing or null, or `object` is no dict.
const Value* Member(const Value& object, std::string_view key);
// Empty also where the member is of another kind.
std::string_view TextIn(const Value& object, std::string_view key);
absl::Span<const Value> ListIn(const Value& object, std::string_view key);

// The dict with that member set; an absent value removes it.
Value With(const Value& dict, std::string_view key, const Value& value);

Value WithAuthor(const Value& value, Author author);
// The list with `change` made to each item.
Value Map(absl::Span<const Value> items, absl::FunctionRef<Value(const Value&)> change);

}  // namespace glyd::jinja
