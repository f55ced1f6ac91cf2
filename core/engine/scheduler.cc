#include "core/engine/scheduler.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/guard.h"
#include "core/engine/guide.h"

namespace glyd {
namespace {

// Past about this many rows a step's time grows with them, and a guess is no longer free.
constexpr int kCheapRows = 16;

}  // namespace

int Scheduler::Run::blind_draws() const {
  return (request().guide ? request().guide->free_draws() : undrawn) - in_flight;
}

bool Scheduler::Run::next_draw_is_free() const {
  return !request().guide || request().guide->free_draws() > 0;
}

Scheduler::Scheduler(std::unique_ptr<Executor> executor, SchedulerOptions options,
                     const std::atomic<bool>& closing)
    : executor_(std::move(executor)),
      options_(std::move(options)),
      closing_(closing),
      pool_(*executor_, options_.page_values, options_.pages) {
  for (int slot = kMaxRows; slot-- > 0;) free_slots_.push_back(slot);
  for (Pending& pending : pending_) pending.parts.reserve(kMaxRows);
  rows_.reserve(kMaxRows);
  results_.reserve(kMaxRows);
}

void Scheduler::Add(std::shared_ptr<Job> job) {
  const Request& request = job->request();
  const int kept = Truncate(request.cache, request.cached);
  Run run{.job = std::move(job),
          .entry = &caches_[request.cache],
          .tokens = request.tokens,
          .computed = kept,
          .undrawn = request.max_tokens};
  if (options_.new_drafter && request.max_tokens > 1) run.drafter = options_.new_drafter(request);
  const auto added = waiting_.insert(waiting_.end(), std::move(run));
  added->entry->run = added;
}

absl::Status Scheduler::Step() noexcept {
  serving_.reset();
  absl::Status status = Guarded([&] { return Advance(); });
  if (status.ok() || errors::IsDeviceLost(status)) return status;
  if (closing_) return absl::OkStatus();  // Close gives every job the true reason
  return Guarded([&] { return Recover(status); });
}

absl::Status Scheduler::Advance() {
  GLYD_RETURN_IF_ERROR(Seat());
  GLYD_RETURN_IF_ERROR(QueuePrompts());
  if (pending_count_ > 0 && pending_[pending_count_ - 1].must_settle) GLYD_RETURN_IF_ERROR(Drain());
  GLYD_ASSIGN_OR_RETURN(const bool queued, QueueDecode());
  // Only now does the thread wait, with the next step already behind the one that it waits for.
  return pending_count_ > (queued ? 1 : 0) ? Collect() : absl::OkStatus();
}

// Makes one change that lets the next Step get further.
absl::Status Scheduler::Recover(const absl::Status& failure) {
  const bool shortage = errors::IsOutOfMemory(failure);
  if (shortage && pending_count_ > 0) return Drain();
  if (shortage && (stale_slots_.any() || pool_.has_idle_page())) {
    absl::Status freed =
        Guarded([&] { return stale_slots_.any() ? ClearStaleSlots() : pool_.Shrink(); });
    if (freed.ok() || errors::IsDeviceLost(freed)) return freed;
  }
  if (shortage && seated_.size() > 1) {
    Unseat(std::prev(seated_.end()));
    pool_.Hold(waiting_.front().entry->cache);
    crowded_ = true;
  } else if (shortage && !seated_.empty()) {
    End(seated_.begin(), Guarded([&] { return ExplainShortage(seated_.front(), failure); }));
  } else if (serving_) {
    End(*serving_, failure);
  } else {
    while (!seated_.empty()) End(seated_.begin(), failure);
  }
  return absl::OkStatus();
}

absl::Status Scheduler::ClearStaleSlots() {
  for (int slot = 0; slot < kMaxRows; ++slot) {
    if (stale_slots_[slot]) GLYD_RETURN_IF_ERROR(executor_->SetSampling(slot, {}, {}, {}));
    stale_slots_[slot] = false;
  }
  return absl::OkStatus();
}

absl::Status Scheduler::ExplainShortage(const Run& run, const absl::Status& failure) const {
  const int tokens = static_cast<int>(run.tokens.size());
  const size_t pinned = run.entry->cache.pinned;
  if (pinned >= PagesFor(tokens) || failure.message().empty()) return failure;
  const auto page_bytes = static_cast<int64_t>(options_.page_values * sizeof(Bf16));
  const int64_t needed = static_cast<int64_t>(PagesFor(tokens)) * page_bytes;
  const int64_t available = pool_.counts().on_device * page_bytes;
  return NoRoom(
      absl::StrCat("the cache of ", tokens, " tokens needs ", needed,
                   " bytes, and the device has room for ", available, ": ", failure.message()),
      needed, available);
}

void Scheduler::Close(const absl::Status& reason) noexcept {
  while (!seated_.empty()) End(seated_.begin(), reason);
  while (!waiting_.empty()) End(waiting_.begin(), reason);
  if (!errors::IsDeviceLost(reason)) Guarded([&] { return Drain(); }).IgnoreError();
}

// ---- Seats ----

absl::Status Scheduler::Seat() {
  for (auto run = seated_.begin(); run != seated_.end();) {
    const RunRef current = run++;
    if (current->job->stopped()) End(current, absl::OkStatus());
  }
  // Until a run has its pages, it may still lose some of what it has computed.
  for (auto run = seated_.begin(); run != seated_.end(); ++run) {
    if (!run->has_sampling) GLYD_RETURN_IF_ERROR(Equip(run, static_cast<int>(run->tokens.size())));
  }
  while (!waiting_.empty()) {
    const auto run = waiting_.begin();
    if (run->job->stopped()) {
      End(run, absl::OkStatus());
      continue;
    }
    if (crowded_ || free_slots_.empty()) break;
    run->slot = free_slots_.back();
    free_slots_.pop_back();
    run->turn = ++turns_;
    seated_.splice(seated_.end(), waiting_, run);
    // Pages for the whole prompt, so that one which cannot fit is not begun.
    GLYD_RETURN_IF_ERROR(Equip(run, static_cast<int>(run->tokens.size())));
  }
  return absl::OkStatus();
}

void Scheduler::Unseat(RunRef run) noexcept {
  pool_.Release(run->entry->cache, run->computed);
  stale_slots_[*run->slot] = true;
  free_slots_.push_back(*std::exchange(run->slot, std::nullopt));
  run->has_sampling = false;
  run->mapped_pages = 0;
  waiting_.splice(waiting_.begin(), seated_, run);
}

void Scheduler::End(RunRef run, const absl::Status& status) noexcept {
  // The step that is being queued is among these, though it is not counted yet.
  for (Pending& pending : pending_) {
    for (Pending::Part& part : pending.parts) {
      if (part.run == run) part.run.reset();
    }
  }
  if (run->slot) {
    Unseat(run);
  } else {
    pool_.Release(run->entry->cache, run->computed);
  }
  if (run == waiting_.begin()) crowded_ = false;
  if (!status.ok()) run->job->Fail(status);
  run->entry->run.reset();
  waiting_.erase(run);
}

// Gives the run's slot its sampler, and pages for the positions before `end`.
absl::Status Scheduler::Equip(RunRef run, int end) {
  serving_ = run;
  if (run->mapped_pages < PagesFor(end)) {
    Cache& cache = run->entry->cache;
    GLYD_RETURN_IF_ERROR(pool_.Prepare(cache, run->computed, end));
    if (run->undrawn == run->request().max_tokens) run->job->LimitReused(run->computed);
    std::vector<PageId> ids;
    for (size_t i = run->mapped_pages; i < cache.pinned; ++i) ids.push_back(*cache.pages[i]->id);
    GLYD_RETURN_IF_ERROR(executor_->SetPages(*run->slot, static_cast<int>(run->mapped_pages), ids));
    run->mapped_pages = cache.pinned;
  }
  if (!run->has_sampling) {
    const Request& request = run->request();
    const size_t history = request.sampling.penalises() ? run->computed : 0;
    GLYD_RETURN_IF_ERROR(executor_->SetSampling(*run->slot, request.sampling, request.bias,
                                                {run->tokens.data(), history}));
    if (!request.mask.empty()) GLYD_RETURN_IF_ERROR(executor_->SetMask(*run->slot, request.mask));
    run->mask.clear();
    run->has_sampling = true;
    stale_slots_[*run->slot] = false;
  }
  return absl::OkStatus();
}

// For a run whose earlier draws have all been collected.
absl::Status Scheduler::UpdateMask(RunRef run) {
  if (!run->request().guide) return absl::OkStatus();
  serving_ = run;
  GLYD_RETURN_IF_ERROR(run->request().guide->FillMask(mask_));
  if (mask_ == run->mask) return absl::OkStatus();
  GLYD_RETURN_IF_ERROR(executor_->SetMask(*run->slot, mask_));
  run->mask.swap(mask_);
  return absl::OkStatus();
}

// ---- Work for the device ----

// Prompts take turns, up to a chunk's worth of tokens in all. Each is cut at whole chunks from
// where it started, whatever else is running.
absl::Status Scheduler::QueuePrompts() {
  for (int budget = options_.chunk; budget > 0;) {
    const auto next = std::min_element(seated_.begin(), seated_.end(), [](auto& a, auto& b) {
      return std::pair(!a.in_prompt(), a.turn) < std::pair(!b.in_prompt(), b.turn);
    });
    if (next == seated_.end() || !next->in_prompt()) break;
    const int length =
        std::min(next->catching_up() ? next->request().cached - next->computed : next->unread(),
                 options_.chunk);
    if (length > budget) break;
    // Tokens that are ready do not wait for the chunk.
    GLYD_RETURN_IF_ERROR(Drain());
    GLYD_RETURN_IF_ERROR(QueueChunk(next, length));
    budget -= length;
  }
  return absl::OkStatus();
}

absl::Status Scheduler::QueueChunk(RunRef run, int length) {
  serving_ = run;
  const Request& request = run->request();
  PromptChunk chunk{.slot = *run->slot,
                    .position = run->computed,
                    .tokens = absl::MakeConstSpan(run->tokens).subspan(run->computed, length),
                    .sample = length == run->unread(),
                    .cancelled = [this, run] { return run->job->stopped() || closing_; }};
  if (chunk.sample) GLYD_RETURN_IF_ERROR(UpdateMask(run));
  if (request.prompt_logits.empty() || run->catching_up()) {
    GLYD_RETURN_IF_ERROR(executor_->Prefill(chunk));
  } else {
    const size_t row = options_.vocabulary;
    chunk.logits =
        request.prompt_logits.subspan((run->computed - request.cached) * row, length * row);
    GLYD_RETURN_IF_ERROR(run->job->WriteLogits([&] { return executor_->Prefill(chunk); }));
  }
  run->computed += length;
  run->turn = ++turns_;
  if (chunk.sample) {
    next_pending().parts.assign(1, {run, 0, 1});
    next_pending().must_settle = !request.next_logits.empty();
    ++pending_count_;
    ++run->in_flight;
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Scheduler::QueueDecode() {
  Pending& step = next_pending();
  step.parts.clear();
  step.must_settle = false;
  rows_.clear();
  bool needs_masks = false;
  int spare_rows = kCheapRows - static_cast<int>(seated_.size());
  for (auto run = seated_.begin(); run != seated_.end(); ++run) {
    if (!run->wants_step()) continue;
    serving_ = run;
    Guess(*run, spare_rows);
    const int rows = 1 + static_cast<int>(run->guesses.size());
    spare_rows -= rows - 1;
    GLYD_RETURN_IF_ERROR(Equip(run, run->computed + rows));

    needs_masks |= run->blind_draws() <= 0;
    step.parts.push_back({run, static_cast<int>(rows_.size()), rows});
    step.must_settle |= rows > 1 || !run->request().next_logits.empty();
    int position = run->computed;
    rows_.push_back({*run->slot, position, run->in_flight > 0 ? kLastSampled : run->tokens.back()});
    for (const int32_t guess : run->guesses) rows_.push_back({*run->slot, ++position, guess});
  }
  serving_.reset();
  if (rows_.empty()) return false;

  GLYD_RETURN_IF_ERROR(needs_masks ? DecodeWithMasks() : executor_->Decode(rows_));
  for (const Pending::Part& part : pending_[pending_count_++].parts) {
    if (!part.run) continue;
    (*part.run)->computed += part.rows;
    ++(*part.run)->in_flight;
  }
  return true;
}

// A mask depends on the token before it, but only the sampler needs it. So the device has the
// forward pass to get on with while that token is collected and the masks are made.
absl::Status Scheduler::DecodeWithMasks() {
  GLYD_RETURN_IF_ERROR(executor_->ComputeLogits(rows_));
  GLYD_RETURN_IF_ERROR(Drain());
  for (const Pending::Part& part : next_pending().parts) {
    if (part.run) GLYD_RETURN_IF_ERROR(UpdateMask(*part.run));
  }
  serving_.reset();
  return executor_->SampleLogits(rows_);
}

void Scheduler::Guess(Run& run, int most) {
  run.guesses.clear();
  if (!run.drafter || !run.next_draw_is_free()) return;
  // Guesses stop at the end of the page, so that a reply never lacks memory because of them.
  const int left_in_page = kPagePositions - 1 - run.computed % kPagePositions;
  most = std::min({most, run.pace.Allowance(), run.undrawn - run.in_flight - 1, left_in_page});
  if (most <= 0) return;
  // The token in flight is not known yet, so it has to be guessed too, and passed over.
  const std::vector<int32_t> guesses = run.drafter->Guess(run.tokens, most + run.in_flight);
  if (std::ssize(guesses) > run.in_flight) {
    run.guesses.assign(guesses.begin() + run.in_flight, guesses.end());
  }
}

// ---- Results ----

absl::Status Scheduler::Drain() {
  while (pending_count_ > 0) GLYD_RETURN_IF_ERROR(Collect());
  return absl::OkStatus();
}

absl::Status Scheduler::Collect() {
  serving_.reset();
  const absl::Status collected = Guarded([&] { return executor_->Collect(results_); });
  // Without these results the engine no longer knows what the device holds.
  if (!collected.ok()) return {errors::kDeviceLost, collected.message()};

  for (const Pending::Part& part : pending_.front().parts) {
    if (!part.run) continue;
    const RunRef run = *part.run;
    absl::Status delivered = Guarded([&] { return Deliver(*run, part); });
    if (errors::IsDeviceLost(delivered)) return delivered;
    if (!delivered.ok() || run->undrawn == 0) End(run, delivered);
  }
  std::rotate(pending_.begin(), pending_.begin() + 1, pending_.end());
  --pending_count_;
  return absl::OkStatus();
}

absl::Status Scheduler::Deliver(Run& run, const Pending::Part& part) {
  const Request& request = run.request();
  --run.in_flight;
  if (!request.next_logits.empty()) {
    GLYD_RETURN_IF_ERROR(run.job->WriteLogits(
        [&] { return executor_->ReadLogits(part.first_row, request.next_logits); }));
  }
  // A later row counts only if its guess is the token that the row before it drew, and if it
  // needed no mask.
  int used = 0;
  do {
    const Sampled& sampled = results_[part.first_row + used++];
    const int32_t token = sampled.chosen.token;
    if (request.wants_tokens && !sampled.finite) return NotFinite(run.tokens.size() - 1);
    if (!Allows(run.mask, token)) {
      return errors::Damaged("the model's scores are not numbers for any token that may come");
    }
    run.tokens.push_back(token);
    const bool ends = request.Ends(token) || (request.guide && request.guide->Accept(token));
    run.job->Push(sampled, ends);
    run.undrawn = ends ? 0 : run.undrawn - 1;
  } while (used < part.rows && run.undrawn > 0 && run.next_draw_is_free() &&
           run.guesses[used - 1] == run.tokens.back());

  if (part.rows > 1) {
    run.computed -= part.rows - used;
    run.pace.Record(part.rows - 1, used - 1);
    guessed_tokens_ += part.rows - 1;
    accepted_tokens_ += used - 1;
  }
  return absl::OkStatus();
}

// ---- Caches ----

int Scheduler::Truncate(CacheId cache, int positions) noexcept {
  const auto found = caches_.find(cache);
  if (found == caches_.end()) return 0;
  CacheEntry& entry = found->second;
  if (entry.run) End(*entry.run, absl::OkStatus());
  const int kept = std::min(positions, entry.cache.Kept());
  pool_.Release(entry.cache, kept);
  if (kept == 0) caches_.erase(found);
  return kept;
}

void Scheduler::Fork(CacheId from, int positions, CacheId to) {
  if (Truncate(from, positions) > 0) pool_.Share(caches_.at(from).cache, caches_[to].cache);
}

absl::StatusOr<bool> Scheduler::Adopt(absl::Span<const Bf16> values, int positions, CacheId to) {
  return pool_.Adopt(values, positions, caches_[to].cache);
}

absl::StatusOr<bool> Scheduler::ReadPage(CacheId cache, size_t index, absl::Span<Bf16> values) {
  const Page& page = *caches_.at(cache).cache.pages.at(index);
  if (page.dropped()) return false;
  GLYD_RETURN_IF_ERROR(pool_.Read(page, values));
  return true;
}

SchedulerFacts Scheduler::facts() const {
  const auto is_live = [](const Run& run) { return !run.job->stopped(); };
  return {.executor = executor_->facts(),
          .pages = pool_.counts(),
          .running = std::count_if(seated_.begin(), seated_.end(), is_live),
          .waiting = std::count_if(waiting_.begin(), waiting_.end(), is_live),
          .guessed_tokens = guessed_tokens_,
          .accepted_tokens = accepted_tokens_};
}

}  // namespace glyd
