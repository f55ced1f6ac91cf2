// Ends a streamed reply at a stop string, however the reply is cut into pieces.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace glyd {

// The reply ends before the first stop string to be completed (the longest, if several end
// together). Where the text and the stop strings are UTF-8, so is everything returned.
class StopStrings {
 public:
  // Empty strings are ignored.
  explicit StopStrings(const std::vector<std::string>& stops);

  // The text that can no longer be part of a stop string. Nothing, once stopped.
  std::string Push(std::string_view text);

  bool stopped() const { return stopped_; }

  // What was held back, when the reply ends for another reason.
  std::string Flush();

 private:
  // Knuth, Morris and Pratt's matcher.
  struct Stop {
    std::string text;
    std::vector<size_t> fallback;  // [n]: the longest proper prefix that ends the first n bytes
    size_t matched = 0;

    size_t Advance(size_t length, char next) const;
  };

  // The text held back: the start of the stop string that has matched furthest.
  std::string_view Held() const;

  std::vector<Stop> stops_;
  bool stopped_ = false;
};

}  // namespace glyd
