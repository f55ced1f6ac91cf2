// Speculative decoding: one decode step checks several draft tokens. Each is kept only if it is the
// token that the model draws anyway, so drafts change the speed and nothing else.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "core/engine/job.h"

namespace glyd {

struct DraftCounts {
  int64_t drafted = 0;
  int64_t accepted = 0;
};

// Weighs what all of a model's drafts save against what they cost. A reply's own pauses would not
// bound the loss, since each reply starts afresh, and one's draft slows the step of all.
class DraftAccount {
 public:
  bool affordable() const { return credit_ > 0; }
  DraftCounts counts() const { return counts_; }
  void RecordStep(int replies, DraftCounts step);

 private:
  static constexpr double kFirstCredit = 0.5;  // more has to be earned

  double credit_ = kFirstCredit;  // in steps
  DraftCounts counts_;
};

// Serves one reply, on the engine's thread. Drafts grow longer while they are accepted, and pause
// for ever longer while they are not.
class Drafter {
 public:
  virtual ~Drafter() = default;

  // Called before Draft, for all the replies of a step, so that they can be worked on together.
  // Returns how many tokens it has begun, out of `most`.
  int Begin(absl::Span<const int32_t> tokens, int unseen, int most);
  // Called once a step, for up to `most` tokens to follow `tokens` and `unseen` more.
  std::vector<int32_t> Draft(absl::Span<const int32_t> tokens, int unseen, int most);
  void Record(int drafted, int accepted);

  // For a drafter that has to wait for its tokens. Its Predict gives only what this has begun.
  virtual bool BeginPredicting(absl::Span<const int32_t> /*tokens*/, int /*count*/) {
    return false;
  }
  // Up to `count` tokens of the vocabulary that may follow `tokens`, which only ever grow.
  virtual std::vector<int32_t> Predict(absl::Span<const int32_t> tokens, int count) = 0;

 private:
  int wanted() const { return rest_ > 0 ? 0 : length_; }

  int length_ = 3;
  int rest_ = 0;  // steps without a draft
  int next_rest_ = 1;
};

using DrafterFactory = std::function<std::unique_ptr<Drafter>(const Request&)>;

// Predicts that the reply goes on as its last few tokens did the last time that they occurred.
std::unique_ptr<Drafter> NewLookupDrafter();

}  // namespace glyd
