// Guesses at a reply's next tokens, which one decode step checks all at once. A guess is kept only
// if it is the token that the model draws anyway, so guesses change the speed and nothing else.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "core/engine/job.h"

namespace glyd {

// Serves one reply, on the engine's thread.
class Drafter {
 public:
  virtual ~Drafter() = default;

  // Up to `count` tokens of the vocabulary that may follow `tokens`, which only ever grow.
  virtual std::vector<int32_t> Guess(absl::Span<const int32_t> tokens, int count) = 0;
};

using DrafterFactory = std::function<std::unique_ptr<Drafter>(const Request&)>;

// Guesses that the reply goes on as its last few tokens did the last time that they occurred.
std::unique_ptr<Drafter> NewLookupDrafter();

// How many guesses are worth making: more while they hold, and none for ever longer while they
// fail.
class DraftPace {
 public:
  static constexpr int kMaxGuesses = 7;

  // Called once a step.
  int Allowance();
  void Record(int guessed, int accepted);

 private:
  int length_ = 3;
  int rest_ = 0;
  int next_rest_ = 1;
};

}  // namespace glyd
