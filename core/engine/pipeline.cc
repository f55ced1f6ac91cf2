#include "core/engine/pipeline.h"

#include <algorithm>

#include "core/base/guard.h"

namespace glyd {
namespace {

bool WritesToCaller(const PromptChunk& chunk) {
  return !chunk.logits.empty() || !chunk.states.empty();
}

}  // namespace

StepPipeline::StepPipeline(Executor& executor, Slots& slots, int vocabulary, EndRun end_run)
    : executor_(executor), slots_(slots), vocabulary_(vocabulary), end_run_(std::move(end_run)) {
  for (Pending& step : steps_) step.parts.reserve(kMaxRows);
  rows_.reserve(kMaxRows);
  chunks_.reserve(kMaxRows);
  chunk_runs_.reserve(kMaxRows);
  results_.reserve(kMaxRows);
}

void StepPipeline::BeginPass() {
  chunks_.clear();
  chunk_runs_.clear();
}

absl::Status StepPipeline::AddToPass(Run& run, int length) {
  const Request& request = run.request();
  PromptChunk chunk{.slot = run.slot->index,
                    .position = run.computed,
                    .tokens = absl::MakeConstSpan(run.tokens).subspan(run.computed, length),
                    .sample = length == run.unread()};
  if (chunk.sample) GLYD_RETURN_IF_ERROR(slots_.UpdateMask(run));
  if (run.wants_logits() && !run.catching_up()) {
    chunk.logits = request.prompt_logits.subspan((run.computed - request.cached) * vocabulary_,
                                                 length * vocabulary_);
  }
  const int first_state = std::max(run.computed, request.first_state);
  if (run.wants_states() && first_state < run.computed + length) {
    const size_t width = request.states.size() / (request.tokens.size() - request.first_state);
    chunk.states = request.states.subspan((first_state - request.first_state) * width,
                                          (run.computed + length - first_state) * width);
  }
  chunks_.push_back(chunk);
  chunk_runs_.push_back(&run);
  return absl::OkStatus();
}

absl::Status StepPipeline::FinishPass(const std::atomic<bool>& closing, Run*& serving) {
  serving = chunk_runs_.size() == 1 ? chunk_runs_[0] : nullptr;
  const absl::Status status = Prefill(closing);
  if (status.code() == errors::kCancelled && WorthStopping() != nullptr) serving = WorthStopping();
  GLYD_RETURN_IF_ERROR(status);

  Pending& step = next_step();
  step.parts.clear();
  step.must_settle = false;
  for (size_t i = 0; i < chunks_.size(); ++i) {
    Run& run = *chunk_runs_[i];
    run.computed = chunks_[i].end();
    if (!chunks_[i].sample) continue;
    step.parts.push_back({&run, static_cast<int>(step.parts.size()), 1});
    step.must_settle |= !run.request().next_logits.empty();
    ++run.in_flight;
  }
  pending_count_ += !step.parts.empty();
  return absl::OkStatus();
}

absl::Status StepPipeline::Prefill(const std::atomic<bool>& closing) {
  std::array<Run*, kMaxRows> writers;
  size_t count = 0;
  for (size_t i = 0; i < chunks_.size(); ++i) {
    if (WritesToCaller(chunks_[i])) writers[count++] = chunk_runs_[i];
  }
  std::ranges::sort(writers.begin(), writers.begin() + count, {}, &Run::arrival);  // one lock order
  std::array<std::unique_lock<std::mutex>, kMaxRows> callers;
  for (size_t i = 0; i < count; ++i) callers[i] = writers[i]->job->HoldCaller();
  if (count > 0 && WorthStopping() != nullptr) return Cancelled();
  return executor_.Prefill({chunks_, [&] { return closing || WorthStopping() != nullptr; }});
}

// A stopped run, if its caller is waiting to take back its memory, or if the other runs would lose
// less work than is saved.
Run* StepPipeline::WorthStopping() const {
  Run* stopped = nullptr;
  ptrdiff_t saved = 0;
  for (size_t i = 0; i < chunks_.size(); ++i) {
    const bool stops = chunk_runs_[i]->job->stopped();
    if (stops) stopped = chunk_runs_[i];
    if (stops && WritesToCaller(chunks_[i])) return stopped;
    saved += stops ? std::ssize(chunks_[i].tokens) : -std::ssize(chunks_[i].tokens);
  }
  return saved > 0 ? stopped : nullptr;
}

absl::Status StepPipeline::BeginStep() {
  if (!empty() && steps_[pending_count_ - 1].must_settle) GLYD_RETURN_IF_ERROR(Drain());
  next_step().parts.clear();
  next_step().must_settle = false;
  rows_.clear();
  return absl::OkStatus();
}

void StepPipeline::AddToStep(Run& run) {
  next_step().parts.push_back({&run, static_cast<int>(rows_.size()), run.rows()});
  next_step().must_settle |= !run.drafts.empty() || !run.request().next_logits.empty();
  const int slot = run.slot->index;
  int position = run.computed;
  rows_.push_back({slot, position, run.in_flight > 0 ? kLastSampled : run.tokens.back()});
  for (const int32_t token : run.drafts) rows_.push_back({slot, ++position, token});
}

absl::Status StepPipeline::FinishStep(Run*& serving) {
  if (rows_.empty()) return Drain();
  const auto needs_mask = [](Part part) { return part.run->free_draws() <= part.run->in_flight; };
  const bool masked = std::any_of(next_step().parts.begin(), next_step().parts.end(), needs_mask);
  GLYD_RETURN_IF_ERROR(masked ? DecodeWithMasks(serving) : executor_.Decode(rows_));
  for (const Part& part : steps_[pending_count_++].parts) {
    if (part.run == nullptr) continue;
    part.run->computed += part.rows;
    ++part.run->in_flight;
  }
  return Drain(1);
}

// A mask depends on the token before it, but only the sampler needs it. So the device has the
// forward pass to get on with while that token is collected and the masks are made.
absl::Status StepPipeline::DecodeWithMasks(Run*& serving) {
  GLYD_RETURN_IF_ERROR(executor_.ComputeLogits(rows_));
  GLYD_RETURN_IF_ERROR(Drain());
  for (const Part& part : next_step().parts) {
    serving = part.run;
    if (part.run != nullptr) GLYD_RETURN_IF_ERROR(slots_.UpdateMask(*part.run));
  }
  serving = nullptr;
  return executor_.SampleLogits(rows_);
}

void StepPipeline::Forget(const Run& run) noexcept {
  for (Pending& step : steps_) {
    for (Part& part : step.parts) {
      if (part.run == &run) part.run = nullptr;
    }
  }
}

absl::Status StepPipeline::Drain(int left) {
  for (; pending_count_ > left; --pending_count_) {
    const absl::Status collected = Guarded([&] { return executor_.Collect(results_); });
    // Without these results the engine no longer knows what the device holds.
    if (!collected.ok()) return {errors::kDeviceLost, collected.message()};
    DraftCounts counts;
    for (const Part& part : steps_.front().parts) {
      if (part.run == nullptr) continue;
      absl::Status delivered = Guarded([&] { return Deliver(part, counts); });
      if (errors::IsDeviceLost(delivered)) return delivered;
      if (!delivered.ok() || part.run->undrawn == 0) end_run_(*part.run, delivered);
    }
    drafts_.RecordStep(static_cast<int>(steps_.front().parts.size()), counts);
    std::rotate(steps_.begin(), steps_.begin() + 1, steps_.end());
  }
  return absl::OkStatus();
}

absl::Status StepPipeline::Deliver(const Part& part, DraftCounts& counts) {
  Run& run = *part.run;
  const Request& request = run.request();
  --run.in_flight;
  if (!request.next_logits.empty()) {
    const auto caller = run.job->HoldCaller();
    if (run.job->stopped()) return Cancelled();
    GLYD_RETURN_IF_ERROR(executor_.ReadLogits(part.first_row, request.next_logits));
  }
  // A later row counts only if its draft token is what the row before it drew, and if it needed no
  // mask.
  int used = 0;
  do {
    const Sampled& sampled = results_[part.first_row + used++];
    const int32_t token = sampled.chosen.token;
    if (request.wants_tokens && !sampled.finite) return NotFinite(run.tokens.size() - 1);
    if (!Allows(run.slot->mask, token)) {
      return errors::Damaged("the model's scores are not numbers for any token that may come");
    }
    run.tokens.push_back(token);
    const bool ends = request.Ends(token) || (request.masker && request.masker->Accept(token));
    run.job->Push(sampled, ends);
    run.undrawn = ends ? 0 : run.undrawn - 1;
  } while (used < part.rows && run.undrawn > 0 && run.free_draws() > 0 &&
           run.drafts[used - 1] == run.tokens.back());

  if (part.rows > 1) {
    run.computed -= part.rows - used;
    run.drafter->Record(part.rows - 1, used - 1);
    counts.drafted += part.rows - 1;
    counts.accepted += used - 1;
  }
  return absl::OkStatus();
}

}  // namespace glyd
