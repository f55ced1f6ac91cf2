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
#include "kernels/base/os_process.h"
#include "kernels/cpu/sampler.h"
#include "kernels/cpu/vectors.h"

namespace glyd {
namespace cpu {
namespace {

// How many values each working buffer has.
struct WorkingSizes {
  WorkingSizes(const ModelSpec& spec, int threads)
      : forward(Forward::ScratchFloats(spec)),
        logits(size_t{kMaxRows} * spec.vocabulary),
        sampler(size_t(std::min(ThreadCount(threads), kMaxRows)) * spec.vocabulary) {}

  int64_t bytes() const {
    return static_cast<int64_t>((forward + logits + sampler) * sizeof(float) +
                                sampler * sizeof(uint32_t));
  }

  size_t forward;
  size_t logits;
  size_t sampler;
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
  CpuExecutor(const ModelSpec& spec, int64_t budget)
      : spec_(spec), step_(PlanStep(spec)), memory_(budget) {}

  absl::Status Load(const WeightSource& source, const ExecutorOptions& options) {
    const WorkingSizes sizes(spec_, options.threads);
    GLYD_RETURN_IF_ERROR(memory_.Check(LeastWeightBytes(step_, options.layout) + sizes.bytes()));
    GLYD_ASSIGN_OR_RETURN(pool_, ThreadPool::Start(options.threads));
    GLYD_ASSIGN_OR_RETURN(weights_, LoadWeights(step_, source, options, *pool_, memory_));
    facts_.weight_bytes = memory_.used();
    GLYD_RETURN_IF_ERROR(memory_.AllocateResident(scratch_, sizes.forward));
    GLYD_RETURN_IF_ERROR(memory_.AllocateResident(logits_, sizes.logits));
    GLYD_RETURN_IF_ERROR(memory_.AllocateResident(sampler_scores_, sizes.sampler));
    GLYD_RETURN_IF_ERROR(memory_.AllocateResident(sampler_integers_, sizes.sampler));
    forward_.emplace(spec_, step_, weights_, *pool_, scratch_.data());

    facts_.device_name = absl::StrCat("CPU (", InstructionSet(), ", ", pool_->threads(),
                                      pool_->threads() == 1 ? " thread)" : " threads)");
    facts_.page_bytes = static_cast<int64_t>(PageValues(spec_) * sizeof(Bf16));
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
    GLYD_RETURN_IF_ERROR(memory_.AllocateResident(pages_[page], PageValues(spec_)));
    free_pages_.pop_back();
    return page;
  }

  void FreePage(PageId page) override {
    memory_.Free(pages_[page]);
    free_pages_.push_back(page);
  }

  absl::Status CopyPage(PageId from, PageId to) override {
    std::copy_n(pages_[from].data(), PageValues(spec_), pages_[to].data());
    return absl::OkStatus();
  }

  absl::Status ReadPage(PageId page, absl::Span<Bf16> values) override {
    CopyTransposingKeys(pages_[page].data(), spec_.head_size, kPagePositions, values.data());
    return absl::OkStatus();
  }

  absl::Status WritePage(PageId page, absl::Span<const Bf16> values) override {
    CopyTransposingKeys(values.data(), kPagePositions, spec_.head_size, pages_[page].data());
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
          forward_->WriteLogits(count, &chunk.logits[size_t(first) * spec_.vocabulary]));
    }
    if (!chunk.sample) return absl::OkStatus();
    GLYD_RETURN_IF_ERROR(forward_->WriteLogits(1, logits_.data()));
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
    return forward_->WriteLogits(static_cast<int>(rows.size()), logits_.data());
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
    std::copy_n(Logits(row).data(), spec_.vocabulary, logits.data());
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
    return logits_.span().subspan(row * spec_.vocabulary, spec_.vocabulary);
  }

  // `rows` are those whose logits were last written.
  absl::Status SampleRows(absl::Span<const Row> rows) {
    const int count = static_cast<int>(rows.size());
    std::vector<Sampled> results(count);
    const int tasks = std::min(count, pool_->threads());
    GLYD_RETURN_IF_ERROR(pool_->Run(tasks, [&](int task) {
      const size_t scratch = size_t(task) * spec_.vocabulary;
      for (int i = task; i < count; i += tasks) {
        const Slot& slot = slots_[rows[i].slot];
        results[i] = Sample({.logits = Logits(i),
                             .sampling = slot.sampling,
                             .position = rows[i].position,
                             .sequence = {slot.sequence.data(), size_t(rows[i].position) + 1},
                             .bias = slot.bias,
                             .mask = slot.mask},
                            {&sampler_scores_[scratch], &sampler_integers_[scratch]});
      }
    }));
    for (int i = 0; i < count; ++i) slots_[rows[i].slot].last_sampled = results[i].chosen.token;
    pending_.push_back({std::move(results)});
    return absl::OkStatus();
  }

  // Copies a page whose keys are `rows` x `columns` for each head.
  void CopyTransposingKeys(const Bf16* from, int rows, int columns, Bf16* to) const {
    for (int layer = 0; layer < spec_.layers; ++layer) {
      for (int kv_head = 0; kv_head < spec_.kv_heads; ++kv_head) {
        const CacheHead head = LocateInPage(spec_, layer, kv_head);
        std::copy_n(from + head.values, rows * columns, to + head.values);
        for (int i = 0; i < rows * columns; ++i) {
          to[head.keys + i % columns * rows + i / columns] = from[head.keys + i];
        }
      }
    }
  }

  const ModelSpec spec_;
  const Step step_;
  MemoryMeter memory_;
  ExecutorFacts facts_;
  std::unique_ptr<ThreadPool> pool_;
  ModelWeights weights_;

  HostBuffer<float> scratch_;
  HostBuffer<float> logits_;
  HostBuffer<float> sampler_scores_;
  HostBuffer<uint32_t> sampler_integers_;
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

int64_t CpuWorkingBytes(const ModelSpec& spec, const ExecutorOptions& options) {
  return cpu::WorkingSizes(spec, options.threads).bytes();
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
