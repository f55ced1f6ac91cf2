// Turns a template's text into its syntax.
#pragma once

#include <string_view>

#include "core/text/jinja/syntax.h"

namespace glyd::jinja {

void Parse(std::string_view source, Syntax& syntax);

}  // namespace glyd::jinja
