#include "core/engine/scheduler.h"

#include <algorithm>
#include <functional>

#include "core/base/guard.h"

namespace glyd {

Scheduler::Scheduler(std::unique_ptr<Executor> executor, SchedulerOptions options,
                     const std::atomic<bool>& closing)
    : executor_(std::move(executor)),
      options_(std::move(options)),
      closing_(closing),
      pages_(*executor_, options_.pages),
      slots_(*executor_, pages_),
      pipeline_(*executor_, slots_, options_.vocabulary, std::bind_front(&Scheduler::End, this)) {}

void Scheduler::Add(std::shared_ptr<Job> job) {
  const Request& request = job->request();
  const int computed = Rewind(*request.cache, request.cached);
  std::list<Run> added;
  Run& run = added.emplace_back(Run{.job = std::move(job), .computed = computed});
  if (options_.new_drafter && request.max_tokens > 1) run.drafter = options_.new_drafter(request);
  runs_[&run.cache()] = added.begin();
  waiting_.splice(waiting_.end(), added);
}

absl::Status Scheduler::Step() noexcept {
  absl::Status status = Guarded([&] {
    GLYD_RETURN_IF_ERROR(Admit());
    GLYD_RETURN_IF_ERROR(QueuePrompts());
    return QueueDecode();
  });
  if (status.ok() || errors::IsDeviceLost(status)) return status;
  if (closing_) return absl::OkStatus();  // Close gives every job the true reason
  return Guarded([&] { return Recover(status); });
}

// A run gets pages for its whole prompt, so that one which cannot fit is not begun.
absl::Status Scheduler::Admit() {
  for (auto next = running_.begin(); next != running_.end();) {
    if (Run& run = *next++; run.job->stopped()) End(run, absl::OkStatus());
  }
  // Until a run has its pages, it may still lose some of what it has computed.
  for (Run& run : running_) {
    serving_ = &run;
    if (!run.slot->has_sampling) GLYD_RETURN_IF_ERROR(slots_.Equip(run, run.length()));
  }
  while (!waiting_.empty()) {
    Run& run = waiting_.front();
    if (run.job->stopped()) {
      End(run, absl::OkStatus());
      continue;
    }
    if (crowded_ || slots_.all_taken()) break;
    running_.splice(running_.end(), waiting_, waiting_.begin());
    slots_.Assign(run);
    run.turn = ++turns_;
    serving_ = &run;
    GLYD_RETURN_IF_ERROR(slots_.Equip(run, run.length()));
  }
  return absl::OkStatus();
}

// Prompts take turns, up to a chunk's worth of tokens in all. Each is cut at whole chunks from
// where it started, whatever else is running.
absl::Status Scheduler::QueuePrompts() {
  for (int budget = options_.chunk; budget > 0;) {
    const auto next = std::min_element(running_.begin(), running_.end(), [](Run& a, Run& b) {
      return std::pair(!a.in_prompt(), a.turn) < std::pair(!b.in_prompt(), b.turn);
    });
    if (next == running_.end() || !next->in_prompt()) break;
    const int length = std::min(next->longest_chunk(), options_.chunk);
    if (length > budget) break;
    GLYD_RETURN_IF_ERROR(pipeline_.Drain());  // tokens that are ready do not wait for the chunk
    serving_ = &*next;
    GLYD_RETURN_IF_ERROR(pipeline_.QueueChunk(*next, length, closing_));
    next->turn = ++turns_;
    budget -= length;
  }
  return absl::OkStatus();
}

absl::Status Scheduler::QueueDecode() {
  // Past about this many rows a step's time grows with them, and a draft token is no longer free.
  constexpr int kCheapRows = 16;
  GLYD_RETURN_IF_ERROR(pipeline_.BeginStep());
  int spare_rows = kCheapRows - static_cast<int>(running_.size());
  for (Run& run : running_) {
    if (!run.wants_step()) continue;
    serving_ = &run;
    run.Draft(spare_rows);
    spare_rows -= run.rows() - 1;
    GLYD_RETURN_IF_ERROR(slots_.Equip(run, run.computed + run.rows()));
    pipeline_.AddToStep(run);
  }
  serving_ = nullptr;
  return pipeline_.FinishStep(serving_);
}

// Makes one change that lets the next Step get further.
absl::Status Scheduler::Recover(const absl::Status& failure) {
  const bool shortage = errors::IsOutOfMemory(failure);
  if (shortage && !pipeline_.empty()) return pipeline_.Drain();
  if (shortage && slots_.can_reclaim()) {
    absl::Status freed = Guarded([&] { return slots_.Reclaim(); });
    if (freed.ok() || errors::IsDeviceLost(freed)) return freed;
  }
  if (shortage && running_.size() > 1) {
    PreemptNewest();
  } else if (shortage && !running_.empty()) {
    Run& run = running_.front();
    End(run, Guarded([&] { return pages_.ExplainShortage(run.cache(), run.length(), failure); }));
  } else if (serving_ != nullptr) {
    End(*serving_, failure);
  } else {
    while (!running_.empty()) End(running_.front(), failure);
  }
  return absl::OkStatus();
}

void Scheduler::PreemptNewest() noexcept {
  waiting_.splice(waiting_.begin(), running_, std::prev(running_.end()));
  slots_.Release(waiting_.front());
  pages_.Hold(waiting_.front().cache());
  crowded_ = true;
}

void Scheduler::End(Run& run, const absl::Status& status) noexcept {
  std::list<Run>& queue = run.slot ? running_ : waiting_;
  if (run.slot || &run == &waiting_.front()) crowded_ = false;
  if (serving_ == &run) serving_ = nullptr;
  pipeline_.Forget(run);
  slots_.Release(run);
  if (!status.ok()) run.job->Fail(status);
  queue.erase(runs_.extract(&run.cache()).mapped());
}

int Scheduler::Rewind(Cache& cache, int positions) noexcept {
  if (const auto run = runs_.find(&cache); run != runs_.end()) End(*run->second, absl::OkStatus());
  pages_.Release(cache, cache.ResumePoint(positions));
  return cache.positions;
}

void Scheduler::Close(const absl::Status& reason) noexcept {
  while (!running_.empty()) End(running_.front(), reason);
  while (!waiting_.empty()) End(waiting_.front(), reason);
  if (!errors::IsDeviceLost(reason)) Guarded([&] { return pipeline_.Drain(); }).IgnoreError();
}

SchedulerFacts Scheduler::facts() const {
  const auto is_live = [](const Run& run) { return !run.job->stopped(); };
  return {.executor = executor_->facts(),
          .pages = pages_.counts(),
          .drafts = pipeline_.draft_counts(),
          .running = std::count_if(running_.begin(), running_.end(), is_live),
          .waiting = std::count_if(waiting_.begin(), waiting_.end(), is_live)};
}

}  // namespace glyd
