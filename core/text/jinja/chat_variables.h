// The variables that a chat template sees, each string with its author.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "core/text/jinja/value.h"
#include "kernels/support/status.h"

namespace glyd::jinja {

inline constexpr size_t kMaxRequestBytes = 16 << 20;

// "bos_token" and the like, with their text.
using SpecialTokens = std::map<std::string, std::string>;

// Checks a request, a JSON object of variables, and prepares it as transformers does.
absl::StatusOr<Dict> ChatVariables(std::string_view request, const SpecialTokens& special_tokens);

}  // namespace glyd::jinja
