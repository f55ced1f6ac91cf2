// The files that the commands write.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace glyd::cli {

// Writes the pieces, one after another, or throws. An earlier file at `path` stays as it was until
// the new one is whole. A pipe or a device is written to directly, and a terminal is refused.
void WriteOutput(const std::string& path, std::initializer_list<std::string_view> pieces);

}  // namespace glyd::cli
