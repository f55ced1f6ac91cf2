// The values of "format" that are enforced. Any other is an annotation.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/text/schema/automaton.h"
#include "core/text/schema/numbers.h"

namespace glyd::schema {

struct StringFormat {
  Language written;  // valid strings only, and of those the ones that common parsers take
  Language wide;     // every valid string, and others
  int64_t longest;
};

// Null for an annotation. Each is built at its first use, once for the process.
const StringFormat* FindStringFormat(std::string_view name);

// Every number, for an annotation.
NumberRange RangeOfFormat(std::string_view name);

}  // namespace glyd::schema
