// Runs a parsed template.
#pragma once

#include <ctime>

#include "core/text/jinja/syntax.h"

namespace glyd::jinja {

Text Interpret(const Body& body, const Dict& variables, const std::tm& now,
               int64_t max_output_bytes);

}  // namespace glyd::jinja
