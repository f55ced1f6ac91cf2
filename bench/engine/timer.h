// Times a loaded model as a host sees it: through glyd.h, by the wall clock, in milliseconds.
#pragma once

#include <chrono>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "tools/client/handles.h"

namespace glyd::bench {

class Stopwatch {
 public:
  double milliseconds() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// The harder way to sample: no top-k narrows the vocabulary before top-p.
inline constexpr double kTemperature = 0.8;
inline constexpr double kTopP = 0.95;

// Each function warms up, and then takes samples for about `seconds`.
class Timer {
 public:
  Timer(glyd_model* model, double seconds);

  // The logits of a decode step after a short prompt, which is the same for every model.
  std::vector<float> ProbeLogits();

  // Time per step, as means over a few steps in a row, from `context` tokens in each sequence on.
  std::vector<double> Steps(int sequences, int context, bool greedy);

  // The device's own time for a step of one sequence.
  double DeviceStep(int context, bool greedy);

  // From handing over `fresh` new tokens, after `history` cached ones, to the first token's
  // arrival.
  std::vector<double> FirstToken(int history, int fresh);

  struct Cancellations {
    std::vector<double> returned;  // from the trigger until the stream has finished
    std::vector<double> served;    // and until a one-token request that follows has its answer
  };
  Cancellations CancelDuring(int prompt);

  // Generates up to the end of the context, once, after a prompt that nearly fills it.
  double FillContext();

  // Time per step over whole replies under a schema, each followed by a free one as long.
  struct GuidedSteps {
    std::vector<double> guided;
    std::vector<double> free;
    int64_t tokens = 0;  // these two count what the guided replies held
    int64_t strings = 0;
  };
  GuidedSteps StepsUnder(const std::string& schema, int context, double quote_bias);

  // Starting a reply of no tokens under the schema: once, and then again and again.
  double StartUnder(const std::string& schema);
  std::vector<double> StartsUnder(const std::string& schema);

 private:
  bool WantsMore(const std::vector<double>& samples, const Stopwatch& since_start) const;
  void RequireRoom(int64_t tokens) const;
  cli::Tokens RandomTokens(int count);
  cli::Sequence Cached(const cli::Tokens& tokens);

  glyd_model* model_;
  double seconds_;
  int64_t vocabulary_;
  int64_t context_;
  std::mt19937 random_;
};

}  // namespace glyd::bench
