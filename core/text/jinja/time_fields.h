// strftime()'s directives, in English. The C library's own differ from system to system, and on
// Windows they can be had in English only by changing the whole process's locale.
#pragma once

#include <ctime>
#include <optional>
#include <string>

namespace glyd::jinja {

// What %`directive` gives, if there is such a one.
std::optional<std::string> TimeField(char directive, const std::tm& time);

}  // namespace glyd::jinja
