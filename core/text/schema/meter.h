// Counts the work of following a schema, so that one mask cannot hold up a model's other replies.
#pragma once

#include <cstdint>
#include <limits>

namespace glyd::schema {

// A step is about the work of moving one automaton on by one character. Once the steps are spent,
// every byte is refused, so whatever was being worked out ends soon, and is wrong.
class Meter {
 public:
  explicit Meter(int64_t steps = std::numeric_limits<int64_t>::max()) : left_(steps) {}

  // False once they are spent.
  bool Spend(uint64_t steps) { return (left_ -= static_cast<int64_t>(steps)) >= 0; }
  int64_t left() const { return left_; }

 private:
  int64_t left_;
};

}  // namespace glyd::schema
