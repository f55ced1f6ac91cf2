// Python's format strings. Every part of a result keeps the author of what it came from.
#pragma once

#include <ctime>

#include "core/text/jinja/value.h"

namespace glyd::jinja {

// `pattern % values`
Value FormatWithPercent(const Text& pattern, const Value& values);
// `pattern.format(...)`
Value FormatWithBraces(const Text& pattern, const Arguments& arguments);
// strftime(), in English whatever the host's locale.
Value FormatTime(const Text& pattern, const std::tm& time);

}  // namespace glyd::jinja
