// Work in flight on the device: queues it, waits for its results, and gives each run its tokens.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "core/engine/slots.h"

namespace glyd {

// Collecting results can end a run, so BeginStep, FinishStep and Drain may call `end_run`.
class StepPipeline {
 public:
  using EndRun = std::function<void(Run&, const absl::Status&)>;

  StepPipeline(Executor& executor, Slots& slots, int vocabulary, EndRun end_run);

  // A pass is put together run by run, while the pipeline is empty. It takes each run's next
  // `length` tokens, which for a running reply is its last one. It is cut short once `closing` is
  // set, or with kCancelled for a run that has been stopped, to which `serving` then points.
  void BeginPass();
  absl::Status AddToPass(Run& run, int length);
  absl::Status FinishPass(const std::atomic<bool>& closing, Run*& serving);

  // A decode step is put together run by run. FinishStep queues it, and only then waits for the
  // work before it. While a run's mask is being made, `serving` points to that run.
  absl::Status BeginStep();
  void AddToStep(Run& run);
  absl::Status FinishStep(Run*& serving);

  bool empty() const { return pending_count_ == 0; }
  // Collects results until at most `left` steps are pending.
  absl::Status Drain(int left = 0);
  // Drops the results that are still to come for a run.
  void Forget(const Run& run) noexcept;

  const DraftAccount& drafts() const { return drafts_; }

 private:
  struct Part {
    Run* run;  // null once it has ended
    int first_row;
    int rows;
  };
  struct Pending {
    std::vector<Part> parts;
    bool must_settle = false;  // the next step has to wait for these results
  };

  Pending& next_step() { return steps_[pending_count_]; }
  absl::Status Prefill(const std::atomic<bool>& closing);
  Run* WorthStopping() const;
  absl::Status DecodeWithMasks(Run*& serving);
  absl::Status Deliver(const Part& part, DraftCounts& counts);

  Executor& executor_;
  Slots& slots_;
  const size_t vocabulary_;
  const EndRun end_run_;

  std::array<Pending, kMaxPending> steps_;  // the pending ones, oldest first, and then the next
  int pending_count_ = 0;
  std::vector<Row> rows_;            // of the next step
  std::vector<PromptChunk> chunks_;  // of the next pass
  std::vector<Run*> chunk_runs_;
  std::vector<Sampled> results_;
  DraftAccount drafts_;
};

}  // namespace glyd
