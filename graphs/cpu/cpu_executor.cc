// The executor on the CPU: slots and sampling around the forward pass. Every call does
// its work before it returns.
#include <algorithm>
#include <array>
#include <chrono>
#include <deque>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "graphs/cache_choice.h"
#include "graphs/cpu/cpu_backend.h"
#include "graphs/cpu/cpu_forward.h"
#include "graphs/cpu/cpu_runs.h"
#include "graphs/draw_step.h"
#include "graphs/placement.h"
#include "kernels/base/os_process.h"
#include "kernels/cpu/sampler.h"
#include "kernels/cpu/vectors.h"

namespace glyd {
namespace cpu {
namespace {

struct WorkingMemory {
  absl::Status Allocate(MemoryMeter& memory, const Step& step, int threads) {
    const size_t vocabulary = step.vocabulary();
    const size_t sampler = std::min(ThreadCount(threads), kMaxRows) * vocabulary;
    GLYD_RETURN_IF_ERROR(memory.AllocateResident(forward, Forward::ScratchFloats(step)));
    GLYD_RETURN_IF_ERROR(memory.AllocateResident(logits, kMaxRows * vocabulary));
    GLYD_RETURN_IF_ERROR(memory.AllocateResident(sampler_scores, sampler));
    return memory.AllocateResident(sampler_integers, sampler);
  }

  static int64_t Bytes(const Step& step, int threads) {
    MemoryMeter meter = MemoryMeter::ForDryRun();
    WorkingMemory().Allocate(meter, step, threads).IgnoreError();  // only counting cannot fail
    return meter.used();
  }

  HostBuffer<float> forward;
  HostBuffer<float> logits;
  HostBuffer<float> sampler_scores;
  HostBuffer<uint32_t> sampler_integers;
};

struct Slot {
  Sampling sampling;
  std::vector<TokenBias> bias;
  std::vector<uint32_t> mask;
  std::vector<int32_t> sequence;  // by position
  int32_t last_sampled = 0;

  int32_t Take(int position, int32_t token) {
    if (token == kLastSampled) token = last_sampled;
    if (sequence.size() <= size_t(position)) sequence.resize(position + 1, -1);
    sequence[position] = token;
    return token;
  }
};

// Calls `visit(first, end)` for the rows of each slot.
void ForEachSlot(absl::Span<const Row> rows, auto visit) {
  const auto same_slot = [](const Row& a, const Row& b) { return a.slot == b.slot; };
  for (int first = 0, end = 0; first < std::ssize(rows); first = end) {
    end = EndOfRun(rows, first, same_slot);
    visit(first, end);
  }
}

class CpuExecutor final : public Executor {
 public:
  CpuExecutor(const ModelSpec& spec, const ExecutorOptions& options)
      : step_(PlanStep(spec)), memory_(options.memory_budget), batch_(Forward::MaxBatch(step_)) {
    step_.cache = CacheFor(step_, options);
  }

  absl::Status Load(const WeightSource& source, const ExecutorOptions& options,
                    RoutingObserver observer) {
    GLYD_RETURN_IF_ERROR(memory_.Check(LeastWeightBytes(step_, options.layout) +
                                       WorkingMemory::Bytes(step_, options.threads)));
    GLYD_ASSIGN_OR_RETURN(pool_, ThreadPool::Start(options.threads));
    GLYD_ASSIGN_OR_RETURN(weights_, LoadWeights(step_, source, options, *pool_, memory_));
    facts_.weight_bytes = memory_.used();
    GLYD_RETURN_IF_ERROR(working_.Allocate(memory_, step_, options.threads));
    forward_.emplace(step_, weights_, *pool_, working_.forward.data(), std::move(observer));

    facts_.device_name = absl::StrCat("CPU (", InstructionSet(), ", ", pool_->threads(),
                                      pool_->threads() == 1 ? " thread)" : " threads)");
    facts_.shares_passes = true;
    facts_.page_bytes = static_cast<int64_t>(step_.cache.page_bytes());
    for (const Matrix& matrix : weights_.matrices) {
      facts_.patches += static_cast<int64_t>(matrix.patches());
      facts_.plain_matrices += matrix.layout() != options.layout;
    }
    return absl::OkStatus();
  }

  const CacheLayout& cache() const override { return step_.cache; }

  absl::StatusOr<PageId> AllocatePage(PageKind kind) override { return pages_.AllocatePage(kind); }
  void FreePage(PageId page) override { pages_.FreePage(page); }

  absl::Status CopyPage(PageId from, PageId to) override {
    pages_.CopyPage(from, to);
    return absl::OkStatus();
  }

  absl::Status ReadPage(PageId page, absl::Span<std::byte> bytes) override {
    pages_.ReadPage(page, bytes);
    return absl::OkStatus();
  }

  absl::Status WritePage(PageId page, absl::Span<const std::byte> bytes) override {
    pages_.WritePage(page, bytes);
    return absl::OkStatus();
  }

  absl::Status SetPages(int slot, PageKind kind, int first,
                        absl::Span<const PageId> pages) override {
    return pages_.SetPages(slot, kind, first, pages);
  }

  absl::Status SetSampling(int slot, const Sampling& sampling, absl::Span<const TokenBias> bias,
                           absl::Span<const int32_t> history) override {
    slots_[slot].sampling = sampling;
    slots_[slot].bias.assign(bias.begin(), bias.end());
    slots_[slot].sequence.assign(history.begin(), history.end());
    return SetMask(slot, {});
  }

  absl::Status SetMask(int slot, absl::Span<const uint32_t> mask) override {
    slots_[slot].mask.assign(mask.begin(), mask.end());
    return absl::OkStatus();
  }

  absl::Status Prefill(const PromptPass& pass) override {
    std::array<Row, kMaxRows> sampled;
    size_t rows = 0;
    size_t filled = 0;
    for (const PromptChunk& chunk : pass.chunks) {
      SequenceMemory& sequence = pages_.BeginWriting(chunk.slot, chunk.position, chunk.end());
      for (size_t i = 0; i < chunk.tokens.size(); ++i) {
        if (filled == batch_.size()) {
          GLYD_RETURN_IF_ERROR(
              forward_->Read({batch_.data(), std::exchange(filled, 0)}, pass.cancelled));
          sequence.has_states |= i > 0;
        }
        batch_[filled++] = Take(chunk, i, sequence);
      }
      if (!chunk.sample) continue;
      if (chunk.logits.empty()) batch_[filled - 1].logits = Logits(rows).data();
      sampled[rows++] = {chunk.slot, chunk.end() - 1, chunk.tokens.back()};
    }
    GLYD_RETURN_IF_ERROR(forward_->Read({batch_.data(), filled}, pass.cancelled));
    size_t row = 0;
    for (const PromptChunk& chunk : pass.chunks) {
      pages_.EndWriting(chunk.slot, chunk.end());
      if (chunk.sample && !chunk.logits.empty()) {
        std::ranges::copy(chunk.logits.last(step_.vocabulary()), Logits(row).begin());
      }
      row += chunk.sample;
    }
    return rows == 0 ? absl::OkStatus() : SampleRows({sampled.data(), rows});
  }

  absl::Status Decode(absl::Span<const Row> rows) override {
    GLYD_RETURN_IF_ERROR(ComputeLogits(rows));
    return SampleLogits(rows);
  }

  absl::Status ComputeLogits(absl::Span<const Row> rows) override {
    step_began_ = std::chrono::steady_clock::now();
    ForEachSlot(rows, [&](size_t first, size_t end) {
      const int slot = rows[first].slot;
      SequenceMemory& sequence =
          pages_.BeginWriting(slot, rows[first].position, rows[end - 1].position + 1);
      for (size_t i = first; i < end; ++i) {
        const int at = rows[i].position;
        batch_[i] = {slots_[slot].Take(at, rows[i].token), at, at + 1, &sequence, Logits(i).data()};
      }
    });
    GLYD_RETURN_IF_ERROR(forward_->Read({batch_.data(), rows.size()}, nullptr));
    ForEachSlot(rows, [&](size_t first, size_t end) {
      pages_.EndWriting(rows[first].slot, rows[end - 1].position + 1);
    });
    return absl::OkStatus();
  }

  absl::Status SampleLogits(absl::Span<const Row> rows) override {
    GLYD_RETURN_IF_ERROR(SampleRows(rows));
    pending_.back().time = std::chrono::steady_clock::now() - step_began_;
    return absl::OkStatus();
  }

  absl::Status Collect(std::vector<Sampled>& results) override {
    results = std::move(pending_.front().results);
    facts_.device_nanoseconds += pending_.front().time.count();
    pending_.pop_front();
    return absl::OkStatus();
  }

  absl::Status ReadLogits(int row, absl::Span<float> logits) override {
    std::copy_n(Logits(row).data(), step_.vocabulary(), logits.data());
    return absl::OkStatus();
  }

  ExecutorFacts facts() const override {
    ExecutorFacts facts = facts_;
    facts.used_bytes = memory_.used();
    facts.peak_bytes = memory_.peak();
    facts.allocations = memory_.allocations();
    return facts;
  }

  absl::StatusOr<std::string> DrawStep() override { return DrawOperations(step_); }

 private:
  struct Pending {
    std::vector<Sampled> results;
    std::chrono::nanoseconds time{0};
  };

  BatchToken Take(const PromptChunk& chunk, size_t index, SequenceMemory& sequence) {
    const int at = chunk.position + static_cast<int>(index);
    BatchToken token{slots_[chunk.slot].Take(at, chunk.tokens[index]), at,
                     step_.causal ? at + 1 : chunk.end(), &sequence};
    if (!chunk.logits.empty()) token.logits = &chunk.logits[index * step_.vocabulary()];
    const size_t to_end = (chunk.tokens.size() - index) * step_.hidden();
    if (to_end <= chunk.states.size()) token.state = chunk.states.end() - to_end;
    return token;
  }

  absl::Span<float> Logits(size_t row) const {
    return working_.logits.span().subspan(row * step_.vocabulary(), step_.vocabulary());
  }

  // `rows` are those whose logits were last written.
  absl::Status SampleRows(absl::Span<const Row> rows) {
    const int count = static_cast<int>(rows.size());
    std::vector<Sampled> results(count);
    const int tasks = std::min(count, pool_->threads());
    GLYD_RETURN_IF_ERROR(pool_->Run(tasks, [&](int task) {
      const size_t scratch = size_t(task) * step_.vocabulary();
      for (int i = task; i < count; i += tasks) {
        const Slot& slot = slots_[rows[i].slot];
        results[i] =
            Sample({.logits = Logits(i),
                    .sampling = slot.sampling,
                    .position = rows[i].position,
                    .sequence = {slot.sequence.data(), size_t(rows[i].position) + 1},
                    .bias = slot.bias,
                    .mask = slot.mask},
                   {&working_.sampler_scores[scratch], &working_.sampler_integers[scratch]});
      }
    }));
    for (int i = 0; i < count; ++i) slots_[rows[i].slot].last_sampled = results[i].chosen.token;
    pending_.push_back({std::move(results)});
    return absl::OkStatus();
  }

  Step step_;
  MemoryMeter memory_;
  ExecutorFacts facts_;
  std::unique_ptr<ThreadPool> pool_;
  ModelWeights weights_;

  WorkingMemory working_;
  std::optional<Forward> forward_;
  std::vector<BatchToken> batch_;

  PageStore pages_{step_.cache, memory_};
  std::array<Slot, kMaxRows> slots_;
  std::deque<Pending> pending_;
  std::chrono::steady_clock::time_point step_began_;
};

}  // namespace
}  // namespace cpu

MemoryNeeds CpuMemoryNeeds(const Step& step, const ExecutorOptions& options) {
  const CacheLayout cache = CacheFor(step, options);
  return {.weight_bytes = TypicalWeightBytes(step, options.layout),
          .working_bytes = cpu::WorkingMemory::Bytes(step, options.threads) +
                           static_cast<int64_t>(cache.state_values() * sizeof(Bf16)),
          .page_bytes = static_cast<int64_t>(cache.page_bytes()),
          .trailing = cache.trailing()};
}

absl::StatusOr<std::unique_ptr<Executor>> LoadCpuExecutor(const ModelSpec& spec,
                                                          const WeightSource& source,
                                                          const ExecutorOptions& options) {
  return LoadCpuExecutor(spec, source, options, nullptr);
}

absl::StatusOr<std::unique_ptr<Executor>> LoadCpuExecutor(const ModelSpec& spec,
                                                          const WeightSource& source,
                                                          const ExecutorOptions& options,
                                                          RoutingObserver observer) {
  if (options.matmul == Matmul::kCublasLt) {
    return errors::BadArgument("matmul \"cublaslt\" needs a CUDA device, and this is the CPU");
  }
  if (!options.fallback.empty()) {
    return errors::BadArgument(
        "fallback sends matrices through cuBLASLt, which needs a CUDA device, and this is the CPU");
  }
  auto executor = std::make_unique<cpu::CpuExecutor>(spec, options);
  GLYD_RETURN_IF_ERROR(executor->Load(source, options, std::move(observer)));
  return std::unique_ptr<Executor>(std::move(executor));
}

}  // namespace glyd
