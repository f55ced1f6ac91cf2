// Decides what the device does next. One thread uses it: the engine's.
#pragma once

#include <array>
#include <atomic>
#include <bitset>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "core/cache/page_pool.h"
#include "core/engine/job.h"
#include "core/engine/speculation.h"
#include "graphs/executor.h"

namespace glyd {

struct SchedulerOptions {
  int vocabulary = 0;
  size_t page_values = 0;
  int chunk = kMaxChunk;
  PageLimits pages;
  DrafterFactory new_drafter;  // may be empty
};

struct SchedulerFacts {
  ExecutorFacts executor;
  PageCounts pages;
  int64_t running = 0;
  int64_t waiting = 0;
  int64_t guessed_tokens = 0;
  int64_t accepted_tokens = 0;
};

// Jobs are seated in the order of their arrival, and a shortage of memory unseats the newest, so
// the oldest always advances. A job fails for lack of memory only if it does not fit alone.
class Scheduler {
 public:
  // A prompt chunk is cut short once `closing` is set.
  Scheduler(std::unique_ptr<Executor> executor, SchedulerOptions options,
            const std::atomic<bool>& closing);

  void Add(std::shared_ptr<Job> job);

  // Queues a round of prompt chunks and a decode step, and delivers the step before it. A failure
  // means that the device is lost.
  absl::Status Step() noexcept;

  bool idle() const { return seated_.empty() && waiting_.empty() && pending_count_ == 0; }

  // Fails every job.
  void Close(const absl::Status& reason) noexcept;

  // These end the job that a cache still has, which its reader has abandoned. Truncate gives how
  // many of the positions are there: fewer, if pages have been dropped.
  int Truncate(CacheId cache, int positions) noexcept;
  void Fork(CacheId from, int positions, CacheId to);

  // As PagePool's.
  absl::StatusOr<bool> Adopt(absl::Span<const Bf16> values, int positions, CacheId to);
  // False if the page has been dropped.
  absl::StatusOr<bool> ReadPage(CacheId cache, size_t index, absl::Span<Bf16> values);

  SchedulerFacts facts() const;
  Executor& executor() { return *executor_; }

 private:
  struct Run;
  using RunRef = std::list<Run>::iterator;

  struct CacheEntry {
    Cache cache;
    std::optional<RunRef> run;
  };

  // A job's progress.
  struct Run {
    std::shared_ptr<Job> job;
    CacheEntry* entry;
    std::vector<int32_t> tokens;  // the prompt, and the draws that have been collected
    int computed;                 // positions that have been queued
    int undrawn;                  // draws yet to be collected
    int in_flight = 0;            // pending steps that draw for it

    std::optional<int> slot;
    bool has_sampling = false;
    size_t mapped_pages = 0;
    uint64_t turn = 0;  // the lowest has the next prompt chunk

    std::unique_ptr<Drafter> drafter;
    DraftPace pace;
    std::vector<int32_t> guesses;  // in its last step

    std::vector<uint32_t> mask;  // the guide's, as the slot has it

    const Request& request() const { return job->request(); }
    int unread() const { return static_cast<int>(tokens.size()) - computed; }
    bool in_prompt() const { return unread() > (request().prompt_logits.empty() ? 1 : 0); }
    bool wants_step() const { return !in_prompt() && undrawn > in_flight; }
    // Logits are wanted only past what was cached, so a chunk that makes up for dropped pages ends
    // there.
    bool catching_up() const {
      return !request().prompt_logits.empty() && computed < request().cached;
    }
    // How many more draws may be queued without waiting to learn the ones before.
    int blind_draws() const;
    bool next_draw_is_free() const;
  };

  // Work that the device has been given, and whose results have not been collected.
  struct Pending {
    struct Part {
      std::optional<RunRef> run;  // none once it has ended
      int first_row;
      int rows;
    };
    std::vector<Part> parts;
    bool must_settle = false;  // the next step has to wait for these results
  };

  absl::Status Advance();
  absl::Status Recover(const absl::Status& failure);
  absl::Status ClearStaleSlots();
  absl::Status ExplainShortage(const Run& run, const absl::Status& failure) const;

  absl::Status Seat();
  void Unseat(RunRef run) noexcept;
  void End(RunRef run, const absl::Status& status) noexcept;
  absl::Status Equip(RunRef run, int end);

  absl::Status QueuePrompts();
  absl::Status QueueChunk(RunRef run, int length);
  // Whether there was a step to queue.
  absl::StatusOr<bool> QueueDecode();
  absl::Status DecodeWithMasks();
  absl::Status UpdateMask(RunRef run);
  void Guess(Run& run, int most);

  Pending& next_pending() { return pending_[pending_count_]; }
  absl::Status Collect();
  absl::Status Drain();
  absl::Status Deliver(Run& run, const Pending::Part& part);

  const std::unique_ptr<Executor> executor_;
  const SchedulerOptions options_;
  const std::atomic<bool>& closing_;
  PagePool pool_;
  std::unordered_map<CacheId, CacheEntry> caches_;

  std::list<Run> seated_;  // both are oldest first, and every seated run is older than these
  std::list<Run> waiting_;
  std::vector<int> free_slots_;
  std::bitset<kMaxRows> stale_slots_;  // their last run's sampler may still hold device memory
  bool crowded_ = false;               // nobody is seated until somebody has left
  uint64_t turns_ = 0;
  std::optional<RunRef> serving_;  // the run to blame for a failure; none blames the whole step

  std::array<Pending, kMaxPending> pending_;  // oldest first
  int pending_count_ = 0;
  std::vector<Row> rows_;
  std::vector<Sampled> results_;
  std::vector<uint32_t> mask_;

  int64_t guessed_tokens_ = 0;
  int64_t accepted_tokens_ = 0;
};

}  // namespace glyd
