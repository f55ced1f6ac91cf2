// A chat as a list of turns, of which the oldest can be dropped to make it fit a context.
#pragma once

#include <cstddef>
#include <vector>

#include "core/text/jinja/value.h"

namespace glyd {

// A turn is a user's message and all that follows it, up to the next. The system messages at the
// start belong to no turn, and a tool call is always in the same turn as its results.
class Turns {
 public:
  // `request` is what ReadChatRequest gave.
  explicit Turns(jinja::Value request);

  // At least 1.
  int count() const { return static_cast<int>(starts_.size()); }

  // The request without its first `dropped` turns, which are fewer than count().
  jinja::Value Without(int dropped) const;

  // How many turns to drop where `least` would do: up to half of the rest as well, such that the
  // answer stays the same while the chat grows by some turns. They then reuse each other's cache.
  int SteadyCut(int least) const;

 private:
  struct Start {
    size_t message;
    size_t offset;  // the bytes of the turns before it
  };

  const jinja::Value request_;
  std::vector<Start> starts_;
  size_t bytes_ = 0;
};

}  // namespace glyd
