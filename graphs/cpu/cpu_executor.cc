// The executor on the CPU: cache pages, slots and sampling around the forward pass. Every call does
// its work before it returns.
#include <algorithm>
#include <array>
#include <chrono>
#include <deque>
#include <optional>

#include "absl/strings/str_cat.h"
#include "graphs/cpu/cpu_backend.h"
#include "graphs/cpu/cpu_forward.h"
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
  std::vector<Bf16*> pages;
  Sampling sampling;
  std::vector<TokenBias> bias;
  std::vector<uint32_t> mask;
  std::vector<int32_t> sequence;  // by position
  int32_t last_sampled = 0;

  BatchToken Take(int position, int32_t token) {
    if (token == kLastSampled) token = last_sampled;
    if (sequence.size() <= size_t(position)) sequence.resize(position + 1, -1);
    sequence[position] = token;
    return {token, position, pages.data()};
  }
};

class CpuExecutor final : public Executor {
 public:
  CpuExecutor(const ModelSpec& spec, int64_t budget) : step_(PlanStep(spec)), memory_(budget) {}

  absl::Status Load(const WeightSource& source, const ExecutorOptions& options) {
    GLYD_RETURN_IF_ERROR(memory_.Check(LeastWeightBytes(step_, options.layout) +
                                       WorkingMemory::Bytes(step_, options.threads)));
    GLYD_ASSIGN_OR_RETURN(pool_, ThreadPool::Start(options.threads));
    GLYD_ASSIGN_OR_RETURN(weights_, LoadWeights(step_, source, options, *pool_, memory_));
    facts_.weight_bytes = memory_.used();
    GLYD_RETURN_IF_ERROR(working_.Allocate(memory_, step_, options.threads));
    forward_.emplace(step_, weights_, *pool_, working_.forward.data());

    facts_.device_name = absl::StrCat("CPU (", InstructionSet(), ", ", pool_->threads(),
                                      pool_->threads() == 1 ? " thread)" : " threads)");
    facts_.page_bytes = static_cast<int64_t>(step_.cache.page_bytes());
    for (const Matrix& matrix : weights_.matrices) {
      facts_.patches += static_cast<int64_t>(matrix.patches());
      facts_.plain_matrices += matrix.layout() != options.layout;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<PageId> AllocatePage() override {
    if (free_pages_.empty()) {
      pages_.emplace_back();
      free_pages_.reserve(pages_.capacity());  // so that FreePage cannot fail
      free_pages_.push_back(static_cast<PageId>(pages_.size() - 1));
    }
    const PageId page = free_pages_.back();
    GLYD_RETURN_IF_ERROR(memory_.AllocateResident(pages_[page], step_.cache.page_values()));
    free_pages_.pop_back();
    return page;
  }

  void FreePage(PageId page) override {
    memory_.Free(pages_[page]);
    free_pages_.push_back(page);
  }

  absl::Status CopyPage(PageId from, PageId to) override {
    std::copy_n(pages_[from].data(), step_.cache.page_values(), pages_[to].data());
    return absl::OkStatus();
  }

  absl::Status ReadPage(PageId page, absl::Span<std::byte> bytes) override {
    CopyTransposingKeys(pages_[page].data(), reinterpret_cast<Bf16*>(bytes.data()), /*in=*/false);
    return absl::OkStatus();
  }

  absl::Status WritePage(PageId page, absl::Span<const std::byte> bytes) override {
    CopyTransposingKeys(reinterpret_cast<const Bf16*>(bytes.data()), pages_[page].data(),
                        /*in=*/true);
    return absl::OkStatus();
  }

  absl::Status SetPages(int slot, int first, absl::Span<const PageId> pages) override {
    std::vector<Bf16*>& table = slots_[slot].pages;
    table.resize(std::max(table.size(), first + pages.size()));
    for (const PageId page : pages) table[first++] = pages_[page].data();
    return absl::OkStatus();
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

  absl::Status Prefill(const PromptChunk& chunk) override {
    const int size = static_cast<int>(chunk.tokens.size());
    for (int first = 0; first < size; first += kMaxBatch) {
      const int count = std::min(kMaxBatch, size - first);
      for (int i = 0; i < count; ++i) {
        batch_[i] = slots_[chunk.slot].Take(chunk.position + first + i, chunk.tokens[first + i]);
      }
      GLYD_RETURN_IF_ERROR(forward_->Read({batch_.data(), size_t(count)}, chunk.cancelled));
      if (chunk.logits.empty()) continue;
      GLYD_RETURN_IF_ERROR(
          forward_->WriteLogits(count, &chunk.logits[size_t(first) * step_.vocabulary()]));
    }
    if (!chunk.sample) return absl::OkStatus();
    GLYD_RETURN_IF_ERROR(forward_->WriteLogits(1, working_.logits.data()));
    return SampleRows({{chunk.slot, chunk.position + size - 1, chunk.tokens.back()}});
  }

  absl::Status Decode(absl::Span<const Row> rows) override {
    GLYD_RETURN_IF_ERROR(ComputeLogits(rows));
    return SampleLogits(rows);
  }

  absl::Status ComputeLogits(absl::Span<const Row> rows) override {
    step_began_ = std::chrono::steady_clock::now();
    std::transform(rows.begin(), rows.end(), batch_.begin(),
                   [&](const Row& row) { return slots_[row.slot].Take(row.position, row.token); });
    GLYD_RETURN_IF_ERROR(forward_->Read({batch_.data(), rows.size()}, nullptr));
    return forward_->WriteLogits(static_cast<int>(rows.size()), working_.logits.data());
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

  absl::Span<const float> Logits(size_t row) const {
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

  // In this executor's own pages, a head's keys are [dimension][position].
  void CopyTransposingKeys(const Bf16* from, Bf16* to, bool in) const {
    for (const CacheGroup& group : step_.cache.groups()) {
      const int rows = in ? kPagePositions : group.head_size;
      const int columns = in ? group.head_size : kPagePositions;
      for (const int layer : group.layers) {
        for (int kv_head = 0; kv_head < group.kv_heads; ++kv_head) {
          const CacheHead head = LocateInPage(step_.cache, layer, kv_head);
          std::copy_n(from + head.values, rows * columns, to + head.values);
          for (int i = 0; i < rows * columns; ++i) {
            to[head.keys + i % columns * rows + i / columns] = from[head.keys + i];
          }
        }
      }
    }
  }

  const Step step_;
  MemoryMeter memory_;
  ExecutorFacts facts_;
  std::unique_ptr<ThreadPool> pool_;
  ModelWeights weights_;

  WorkingMemory working_;
  std::optional<Forward> forward_;
  std::array<BatchToken, kMaxBatch> batch_{};

  std::vector<HostBuffer<Bf16>> pages_;
  std::vector<PageId> free_pages_;
  std::array<Slot, kMaxRows> slots_;
  std::deque<Pending> pending_;
  std::chrono::steady_clock::time_point step_began_;
};

}  // namespace
}  // namespace cpu

MemoryNeeds CpuMemoryNeeds(const Step& step, const ExecutorOptions& options) {
  return {.weight_bytes = TypicalWeightBytes(step, {.layout = options.layout}, /*on_host=*/false),
          .working_bytes = cpu::WorkingMemory::Bytes(step, options.threads),
          .page_bytes = static_cast<int64_t>(step.cache.page_bytes())};
}

absl::StatusOr<std::unique_ptr<Executor>> LoadCpuExecutor(const ModelSpec& spec,
                                                          const WeightSource& source,
                                                          const ExecutorOptions& options) {
  if (options.matmul == Matmul::kCublasLt) {
    return errors::BadArgument("matmul \"cublaslt\" needs a CUDA device, and this is the CPU");
  }
  if (!options.fallback.empty()) {
    return errors::BadArgument(
        "fallback sends matrices through cuBLASLt, which needs a CUDA device, and this is the CPU");
  }
  auto executor = std::make_unique<cpu::CpuExecutor>(spec, options.memory_budget);
  GLYD_RETURN_IF_ERROR(executor->Load(source, options));
  return std::unique_ptr<Executor>(std::move(executor));
}

}  // namespace glyd
