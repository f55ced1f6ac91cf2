// Decides which jobs the device works on next. One thread uses it: the engine's.
#pragma once

#include <list>
#include <memory>
#include <optional>
#include <unordered_map>

#include "core/engine/pipeline.h"

namespace glyd {

struct SchedulerOptions {
  int vocabulary = 0;
  int chunk = kMaxChunk;
  bool runs_ahead = true;      // whether a step is queued before the one before it is collected
  bool shares_passes = false;  // both as the executor says
  int pass_tokens = kMaxChunk;
  PoolOptions pages;
  DrafterFactory new_drafter;  // may be empty
};

struct SchedulerFacts {
  ExecutorFacts executor;
  PageCounts pages;
  DraftCounts drafts;
  int64_t running = 0;
  int64_t waiting = 0;
};

// Jobs that fit are admitted in the order of their rank, and a shortage preempts the lowest, so the
// highest always advances. A job fails for lack of memory only if it does not fit alone.
class Scheduler {
 public:
  // A prompt chunk is cut short once `closing` is set.
  Scheduler(std::unique_ptr<Executor> executor, SchedulerOptions options,
            const std::atomic<bool>& closing);

  void Add(std::shared_ptr<Job> job);

  // Queues a round of prompt chunks and a token for each reply, and delivers the step before it. A
  // failure means that the device is lost.
  absl::Status Step() noexcept;
  bool idle() const { return runs_.empty() && pipeline_.empty(); }

  // Ends the job that the cache still has, which its reader has abandoned, and cuts the cache back
  // to its resume point for `positions`, which it returns.
  int Rewind(Cache& cache, int positions) noexcept;

  // Fails every job.
  void Close(const absl::Status& reason) noexcept;

  SchedulerFacts facts() const;
  Executor& executor() { return *executor_; }
  PagePool& pages() { return pages_; }

 private:
  void Review(std::list<Run>& queue) noexcept;
  absl::Status Admit();
  void Borrow(Run& run) noexcept;
  void Offer(Run& run) noexcept;
  absl::Status QueuePrompts(bool& replies_moved);
  absl::Status AddToPass(Run& run, int length);
  absl::Status FinishPass();
  void BeginDrafts(int spare_rows);
  absl::Status QueueDecode();
  absl::Status Recover(const absl::Status& failure);
  void PreemptLowest() noexcept;
  void End(Run& run, const absl::Status& status) noexcept;

  const std::unique_ptr<Executor> executor_;
  const SchedulerOptions options_;
  const std::atomic<bool>& closing_;
  PagePool pages_;
  Slots slots_;
  StepPipeline pipeline_;

  std::list<Run> running_;  // both are in the order of rank
  std::list<Run> waiting_;
  std::unordered_map<const Cache*, std::list<Run>::iterator> runs_;
  std::optional<int64_t> room_;  // the bytes that were pinned when memory last ran out
  uint64_t turns_ = 0;
  Run* serving_ = nullptr;  // the run to blame for a failure; null blames all that are running
};

}  // namespace glyd
