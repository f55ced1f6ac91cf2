// Times a loaded model as a host sees it: through glyd.h, by the wall clock, in milliseconds.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "bench/engine/checker.h"
#include "bench/support/stopwatch.h"
#include "tools/client/handles.h"

namespace glyd::bench {

// The harder way to sample: no top-k narrows the vocabulary before top-p.
inline constexpr double kTemperature = 0.8;
inline constexpr double kTopP = 0.95;

// Each function warms up, and then takes samples for about `seconds`. Steps and prompts are first
// checked.
class Timer {
 public:
  // `allowed_context` is what the model would have had, given the memory.
  Timer(glyd_model* model, int64_t allowed_context, double seconds, ReferenceLogits& reference);

  int64_t ModelFact(const char* key) const;

  Checker::Errors Probe() { return checker_.Probe(); }

  // Time per step, as means over a few steps in a row, from `context` tokens in each sequence on.
  std::vector<double> Steps(int sequences, int context, bool greedy);

  // The device's own time for a step of one sequence.
  double DeviceStep(int context, bool greedy);

  // The means for a step of a batch, from the model's facts. All are 0 unless steps are graphs.
  struct Traffic {
    double expert_reads = 0;
    double expert_misses = 0;
    double fetched_bytes = 0;
    double fetch_nanoseconds = 0;
  };
  Traffic StepTraffic(int sequences, int context, bool greedy);

  // From handing over `fresh` new tokens, after `history` cached ones, to the first token's
  // arrival.
  std::vector<double> FirstToken(int history, int fresh);

  // From starting `count` prompts at once, in one cache scope, until each has its first token. They
  // have `shared` tokens in common, and then `own` more. Nothing is cached at the start.
  std::vector<double> Together(int count, int shared, int own);

  // Time per step over whole replies whose tokens are drawn evenly from the first `alphabet`, as
  // their prompt's are. So draft tokens are right only by chance.
  std::vector<double> RandomReplies(int sequences, int tokens, int64_t alphabet);

  struct Cancellations {
    std::vector<double> returned;  // from the trigger until the stream has finished
    std::vector<double> served;    // and until a one-token request that follows has its answer
  };
  Cancellations CancelDuring(int prompt);

  // Generates up to the end of the context, once, after a prompt that nearly fills it.
  double FillContext();

  // Time per step over whole replies under a schema, each followed by a free one as long.
  struct ConstrainedSteps {
    std::vector<double> constrained;
    std::vector<double> free;
    int64_t tokens = 0;  // these two count what the constrained replies held
    int64_t strings = 0;
  };
  ConstrainedSteps StepsUnder(const std::string& schema, int context, double quote_bias);

  // Starting a reply of no tokens under the schema: once, and then again and again.
  double StartUnder(const std::string& schema);
  std::vector<double> StartsUnder(const std::string& schema);

 private:
  void RequireRoom(int64_t tokens) const;
  cli::Tokens NextTokens(int count);
  cli::Sequence Cached(const cli::Tokens& tokens);
  void CheckBatch(const std::vector<cli::Sequence>& batch, int context);

  glyd_model* model_;
  int64_t allowed_context_;
  double seconds_;
  Checker checker_;
  int64_t vocabulary_;
  int64_t context_;
  int64_t text_position_ = 0;
  int64_t scopes_ = 0;
};

}  // namespace glyd::bench
