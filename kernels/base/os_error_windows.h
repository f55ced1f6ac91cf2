#pragma once

#include <string>

namespace glyd {

// What Windows says of a value of GetLastError(), in UTF-8.
std::string DescribeError(unsigned long error);

}  // namespace glyd
