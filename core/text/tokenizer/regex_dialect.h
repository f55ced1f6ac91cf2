// tokenizer.json's patterns are written for Oniguruma, and Glyd runs them on PCRE2.
#pragma once

#include <string>
#include <string_view>

#include "kernels/base/status.h"

namespace glyd {

// The PCRE2 pattern with the same meaning, for PCRE2_UTF, PCRE2_UCP and PCRE2_MULTILINE. It has a
// callout after each repetition and each `|`, where work is counted. A construct that is not
// known to carry over is kUnsupported; one that is malformed may be left for PCRE2 to report.
absl::StatusOr<std::string> TranslateRegex(std::string_view pattern);

}  // namespace glyd
