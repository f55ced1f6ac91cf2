// Ends a streamed reply at a stop string, however the reply is cut into pieces.
#pragma once

#include <cstddef>
#include <deque>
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
  // Text that is `hidden`, as a special token's is, counts towards a stop string and is never
  // given.
  std::string Push(std::string_view text, bool hidden = false);

  bool AnyContains(std::string_view text) const;

  bool stopped() const { return stopped_; }

  // What was held back, when the reply ends for another reason.
  std::string Flush();

 private:
  // Knuth, Morris and Pratt's matcher.
  struct Stop {
    std::string text;
    std::vector<size_t> border;  // [n]: the longest proper prefix that ends the first n bytes
    size_t matched = 0;

    size_t Advance(size_t length, char next) const;
  };

  // The text held back: the start of the stop string that has matched furthest.
  std::string_view Held() const;

  // Takes the oldest bytes that have yet to be given, and leaves the hidden ones out.
  std::string Release(std::string_view text);

  std::vector<Stop> stops_;
  std::deque<bool> hidden_;  // for each byte that is held
  bool stopped_ = false;
};

}  // namespace glyd
