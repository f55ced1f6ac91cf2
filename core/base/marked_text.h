// A rendered chat that remembers who wrote each part, so that a message cannot forge a marker.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace glyd {

enum class Author {
  kTemplate,     // any added token may come from it
  kApplication,  // the text of a system or assistant message: no special token
  kOutsider,     // any other message, a tool or a call: none of the template's markers either
};

struct MarkedText {
  struct Run {
    size_t end;  // in bytes; a run starts where the one before it ends
    Author author;
  };

  std::string text;
  std::vector<Run> runs;  // they cover `text`
};

}  // namespace glyd
