// What both programs need to time a mask.
#pragma once

#include <ctime>
#include <string_view>
#include <vector>

#include "core/text/tokenizer/tokenizer.h"

namespace glyd::schema {

// Processor time, which other programs on the machine disturb less than they do the wall clock.
inline double MillisecondsSince(std::clock_t start) {
  return 1000.0 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

inline std::vector<std::string_view> TokensOf(const Tokenizer& tokenizer) {
  std::vector<std::string_view> tokens(tokenizer.size());
  for (int32_t id = 0; id < tokenizer.size(); ++id) {
    if (!tokenizer.IsSpecial(id)) tokens[id] = tokenizer.TokenBytes(id);
  }
  return tokens;
}

}  // namespace glyd::schema
