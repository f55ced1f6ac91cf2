// Splits a template into tokens. White space is settled here, as with trim_blocks and
// lstrip_blocks.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace glyd::jinja {

struct Token {
  enum Type { kData, kName, kString, kInteger, kFloat, kSymbol, kEnd };

  Type type;
  int line;
  // A string has its escapes resolved. The symbols include "{{", "}}", "{%" and "%}".
  std::string text;
};

// The last token is kEnd.
std::vector<Token> Tokenize(std::string_view source);

}  // namespace glyd::jinja
