// absl::StrFormat for the library, which must outlive a failed allocation.
#pragma once

#include <string>

#include "absl/strings/str_format.h"

namespace glyd {

// absl::StrFormat allocates in a destructor, where a failure ends the process.
template <class... Arguments>
std::string Format(const absl::FormatSpec<Arguments...>& format, const Arguments&... arguments) {
  std::string text;
  text.resize(absl::SNPrintF(text.data(), 1, format, arguments...));
  absl::SNPrintF(text.data(), text.size() + 1, format, arguments...);
  return text;
}

}  // namespace glyd
