#include "core/engine/scheduler.h"

#include <algorithm>
#include <functional>

#include "core/base/guard.h"
#include "core/engine/seating.h"

namespace glyd {
namespace {

void MoveByRank(std::list<Run>& from, std::list<Run>::iterator run, std::list<Run>& to) noexcept {
  const auto higher =
      std::find_if(to.rbegin(), to.rend(), [&](const Run& other) { return Outranks(other, *run); });
  to.splice(higher.base(), from, run);
}

// Of those whose turn is at most `last_turn`.
Run* NextPrompt(std::list<Run>& running, uint64_t last_turn) {
  Run* next = nullptr;
  for (Run& run : running) {
    if (run.in_prompt() && run.turn <= last_turn && (next == nullptr || run.turn < next->turn))
      next = &run;
  }
  return next;
}

}  // namespace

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
  request.cache->marks.NotePrompt(request.sampling.reply_start);
  if (request.cache->scope != request.scope) request.cache->scope.clear();
  std::list<Run> added;
  Run& run =
      added.emplace_back(Run{.job = std::move(job), .computed = computed, .arrival = ++turns_});
  if (options_.new_drafter && request.max_tokens > 1) run.drafter = options_.new_drafter(request);
  runs_[&run.cache()] = added.begin();
  MoveByRank(added, added.begin(), waiting_);
}

absl::Status Scheduler::Step() noexcept {
  absl::Status status = Guarded([&] {
    GLYD_RETURN_IF_ERROR(Admit());
    bool replies_moved = false;
    GLYD_RETURN_IF_ERROR(QueuePrompts(replies_moved));
    if (!replies_moved) GLYD_RETURN_IF_ERROR(QueueDecode());
    return slots_.FreeStates();
  });
  if (status.ok() || errors::IsDeviceLost(status)) return status;
  if (closing_) return absl::OkStatus();  // Close gives every job the true reason
  return Guarded([&] { return Recover(status); });
}

// Ends the runs that have been stopped, and ranks the others anew.
void Scheduler::Review(std::list<Run>& queue) noexcept {
  for (auto next = queue.begin(); next != queue.end();) {
    Run& run = *next++;
    run.attended = run.job->attended();
    if (run.job->stopped()) End(run, absl::OkStatus());
  }
  if (!std::is_sorted(queue.begin(), queue.end(), Outranks)) queue.sort(Outranks);
}

// A run gets lasting pages for its whole prompt, so that one which cannot fit is not begun.
absl::Status Scheduler::Admit() {
  Review(running_);
  Review(waiting_);
  if (waiting_.empty()) room_.reset();
  // Until a run has its pages, it may still lose some of what it has computed.
  for (Run& run : running_) {
    serving_ = &run;
    if (!run.slot->has_sampling) GLYD_RETURN_IF_ERROR(slots_.Equip(run, 0));
  }
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    const auto run = next++;
    if (slots_.all_taken() && !Outranks(*run, running_.back())) break;
    Borrow(*run);
    if (NextPageIsComing(*run, running_)) continue;
    if (room_ && !Fits(*run, running_, pages_, *room_)) continue;
    if (slots_.all_taken()) GLYD_RETURN_IF_ERROR(pipeline_.Drain());
    if (slots_.all_taken()) PreemptLowest();
    MoveByRank(waiting_, run, running_);
    slots_.Assign(*run);
    run->turn = ++turns_;
    serving_ = &*run;
    GLYD_RETURN_IF_ERROR(slots_.Equip(*run, 0));
  }
  return absl::OkStatus();
}

// This and Offer only save work, so they are skipped where the host has no memory for them.
void Scheduler::Borrow(Run& run) noexcept {
  if (run.request().scope.empty() || run.has_drawn()) return;
  Guarded([&] {
    const int own = pages_.ResumePoint(run.cache(), run.computed);
    // The last token is computed in any case, for its logits.
    const auto tokens = absl::MakeConstSpan(run.tokens).first(run.length() - 1);
    run.computed = pages_.Borrow(run.cache(), run.request().scope, tokens);
    run.job->LimitReused(own);
    run.job->AddReused(run.computed - own);
    return absl::OkStatus();
  }).IgnoreError();
}

// The executor keeps the order of its work, so whoever borrows a page reads it only once it is
// full.
void Scheduler::Offer(Run& run) noexcept {
  Guarded([&] {
    pages_.Offer(run.cache(), run.settled());
    return absl::OkStatus();
  }).IgnoreError();
}

// Prompts take turns, up to a chunk's worth of tokens in all. Each is cut at whole chunks from
// where it started, whatever else is running. Where passes are shared, one takes them all, and the
// running replies too.
absl::Status Scheduler::QueuePrompts(bool& replies_moved) {
  const uint64_t round = turns_;
  int tokens = 0;
  while (Run* next = NextPrompt(running_, options_.shares_passes ? round : turns_)) {
    const int length = std::min(next->longest_chunk(), options_.chunk);
    if (tokens + length > std::min(options_.chunk, options_.pass_tokens)) break;
    if (tokens == 0 || !options_.shares_passes) {
      GLYD_RETURN_IF_ERROR(pipeline_.Drain());  // tokens that are ready do not wait for the pass
      pipeline_.BeginPass();
    }
    GLYD_RETURN_IF_ERROR(AddToPass(*next, length));
    if (!options_.shares_passes) GLYD_RETURN_IF_ERROR(FinishPass());
    next->turn = ++turns_;
    tokens += length;
  }
  if (tokens == 0 || !options_.shares_passes) return absl::OkStatus();

  const auto replies = std::ranges::count_if(running_, &Run::wants_step);
  replies_moved = replies > 0 && tokens + replies <= options_.pass_tokens;
  for (Run& run : running_) {
    if (replies_moved && run.wants_step()) GLYD_RETURN_IF_ERROR(AddToPass(run, 1));
  }
  return FinishPass();
}

absl::Status Scheduler::AddToPass(Run& run, int length) {
  serving_ = &run;
  GLYD_RETURN_IF_ERROR(slots_.Equip(run, length));
  return pipeline_.AddToPass(run, length);
}

absl::Status Scheduler::FinishPass() {
  GLYD_RETURN_IF_ERROR(pipeline_.FinishPass(closing_, serving_));
  for (Run& run : running_) Offer(run);
  return absl::OkStatus();
}

// A draft model batches what is begun together. The rows are shared evenly, since a run's first
// draft token is likelier to be right than another's second.
void Scheduler::BeginDrafts(int spare_rows) {
  auto left = std::count_if(running_.begin(), running_.end(), std::mem_fn(&Run::may_draft));
  for (Run& run : running_) {
    if (spare_rows <= 0 || !run.may_draft()) continue;
    serving_ = &run;
    const auto share = static_cast<int>(CeilDiv<int64_t>(spare_rows, left--));
    spare_rows -= run.drafter->Begin(run.tokens, run.in_flight, run.MostDrafts(share));
  }
}

absl::Status Scheduler::QueueDecode() {
  // Past about this many rows a step's time grows with them, and a draft token is no longer cheap.
  constexpr int kCheapRows = 16;
  if (!options_.runs_ahead) GLYD_RETURN_IF_ERROR(pipeline_.Drain());
  GLYD_RETURN_IF_ERROR(pipeline_.BeginStep());
  int spare_rows =
      pipeline_.drafts().affordable() ? kCheapRows - static_cast<int>(running_.size()) : 0;
  BeginDrafts(spare_rows);
  for (Run& run : running_) {
    if (!run.wants_step()) continue;
    serving_ = &run;
    run.Draft(spare_rows);
    spare_rows -= run.rows() - 1;
    GLYD_RETURN_IF_ERROR(slots_.Equip(run, run.rows()));
    pipeline_.AddToStep(run);
  }
  serving_ = nullptr;
  GLYD_RETURN_IF_ERROR(pipeline_.FinishStep(serving_));
  for (Run& run : running_) Offer(run);
  return absl::OkStatus();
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
    room_ = pages_.shelves().pinned_bytes();
    PreemptLowest();
  } else if (shortage && !running_.empty()) {
    Run& run = running_.front();
    End(run, Guarded([&] {
          return pages_.ExplainShortage(run.cache(), run.length(), run.in_prompt(), failure);
        }));
  } else if (serving_ != nullptr) {
    End(*serving_, failure);
  } else {
    while (!running_.empty()) End(running_.front(), failure);
  }
  return absl::OkStatus();
}

// For an empty pipeline.
void Scheduler::PreemptLowest() noexcept {
  const auto run = std::prev(running_.end());
  MoveByRank(running_, run, waiting_);
  slots_.Release(*run, /*paused=*/true);
}

void Scheduler::End(Run& run, const absl::Status& status) noexcept {
  std::list<Run>& queue = run.slot ? running_ : waiting_;
  // Other programs free memory too, so now and then the limit is found again.
  if (run.slot && &run == &running_.front()) room_.reset();
  if (run.slot && status.ok()) Offer(run);
  if (serving_ == &run) serving_ = nullptr;
  pipeline_.Forget(run);
  slots_.Release(run);
  if (!status.ok()) run.job->Fail(status);
  queue.erase(runs_.extract(&run.cache()).mapped());
}

int Scheduler::Rewind(Cache& cache, int positions) noexcept {
  if (const auto run = runs_.find(&cache); run != runs_.end()) End(*run->second, absl::OkStatus());
  cache.marks.NoteRewind(positions);
  pages_.Release(cache, pages_.ResumePoint(cache, positions));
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
          .pages = pages_.shelves().counts(),
          .drafts = pipeline_.drafts().counts(),
          .running = std::count_if(running_.begin(), running_.end(), is_live),
          .waiting = std::count_if(waiting_.begin(), waiting_.end(), is_live)};
}

}  // namespace glyd
