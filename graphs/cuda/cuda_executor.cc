// Puts the CUDA back end's parts together, and makes the GPU current around every call to them.
#include <optional>

#include "graphs/cuda/context_choice.h"
#include "graphs/cuda/cuda_backend.h"
#include "graphs/cuda/parts.h"
#include "graphs/draw_step.h"

namespace glyd {
namespace {

using cuda::Parts;
using cuda::ScopedDevice;

class CudaExecutor final : public Executor {
 public:
  CudaExecutor(const ModelSpec& spec, const ExecutorOptions& options)
      : step_(PlanStep(spec)),
        cache_(CacheFor(step_, options)),
        index_(options.device),
        context_(cuda::ContextFor(options)) {}
  ~CudaExecutor() override { Enter().parts.reset(); }

  absl::Status Load(const WeightSource& source, const ExecutorOptions& options,
                    std::string device_name) {
    const ScopedDevice current(index_, context_);
    GLYD_RETURN_IF_ERROR(current.status());
    GLYD_ASSIGN_OR_RETURN(
        auto opened, cuda::Device::Open(index_, options.max_capability, options.memory_budget));
    Parts& parts = parts_.emplace(std::move(opened), step_, options);
    GLYD_RETURN_IF_ERROR(parts.launcher.Configure(options));
    GLYD_RETURN_IF_ERROR(parts.AllocateWorkingMemory(options));
    GLYD_RETURN_IF_ERROR(parts.weights.Load(*parts.device, step_, source, options));
    cannot_capture_ = cuda::NeedsCapture(options) && context_ != cuda::Context::kPrivate;
    GLYD_RETURN_IF_ERROR(parts.runner.Start(options.graph && !cannot_capture_));
    device_name_ = std::move(device_name);
    return parts.device->Wait();
  }

  const CacheLayout& cache() const override { return cache_; }

  absl::StatusOr<PageId> AllocatePage(PageKind kind) override {
    return Enter()->slots.AllocatePage(kind);
  }
  void FreePage(PageId page) override { Enter()->slots.FreePage(page); }
  absl::Status CopyPage(PageId from, PageId to) override {
    return Enter()->slots.CopyPage(from, to);
  }
  absl::Status ReadPage(PageId page, absl::Span<std::byte> bytes) override {
    return Enter()->slots.ReadPage(page, bytes);
  }
  absl::Status WritePage(PageId page, absl::Span<const std::byte> bytes) override {
    return Enter()->slots.WritePage(page, bytes);
  }
  absl::Status SetPages(int slot, PageKind kind, int first,
                        absl::Span<const PageId> pages) override {
    return Enter()->slots.SetPages(slot, kind, first, pages);
  }
  absl::Status SetSampling(int slot, const Sampling& sampling, absl::Span<const TokenBias> bias,
                           absl::Span<const int32_t> history) override {
    return Enter()->slots.SetSampling(slot, sampling, bias, history);
  }
  absl::Status SetMask(int slot, absl::Span<const uint32_t> mask) override {
    return Enter()->slots.SetMask(slot, mask);
  }
  absl::Status Prefill(const PromptPass& pass) override {
    int tokens = 0;
    for (const PromptChunk& chunk : pass.chunks) tokens += static_cast<int>(chunk.tokens.size());
    const Entered parts = Enter();
    GLYD_RETURN_IF_ERROR(parts->BeginPass(tokens));
    return parts->runner.Prefill(pass);
  }
  absl::Status Decode(absl::Span<const Row> rows) override {
    const Entered parts = Enter();
    GLYD_RETURN_IF_ERROR(parts->BeginPass(0));
    return parts->runner.Decode(rows);
  }
  absl::Status ComputeLogits(absl::Span<const Row> rows) override {
    const Entered parts = Enter();
    GLYD_RETURN_IF_ERROR(parts->BeginPass(0));
    return parts->runner.ComputeLogits(rows);
  }
  absl::Status SampleLogits(absl::Span<const Row> rows) override {
    return Enter()->runner.SampleLogits(rows);
  }
  absl::Status Collect(std::vector<Sampled>& results) override {
    return Enter()->runner.Collect(results);
  }
  absl::Status ReadLogits(int row, absl::Span<float> logits) override {
    return Enter()->runner.ReadLogits(row, logits);
  }

  ExecutorFacts facts() const override {
    ExecutorFacts facts = parts_->runner.facts();
    facts.device_name = device_name_;
    facts.shares_passes = true;
    facts.pass_tokens = parts_->workspace.pass_tokens();
    const ExecutorFacts& weights = parts_->weights.facts();
    facts.weight_bytes = weights.weight_bytes;
    facts.host_weight_bytes = weights.host_weight_bytes;
    facts.expert_cache_bytes = weights.expert_cache_bytes;
    facts.page_bytes = static_cast<int64_t>(parts_->workspace.cache.page_bytes());
    facts.used_bytes = parts_->device->used_bytes();
    facts.peak_bytes = parts_->device->peak_bytes();
    facts.allocations = parts_->device->allocations();
    facts.patches = weights.patches;
    facts.plain_matrices = weights.plain_matrices;
    facts.fallbacks = parts_->launcher.fallbacks();
    // If the device has failed, the next call that can say so will.
    const ScopedDevice current(index_, context_);
    parts_->weights.meter().AddFacts(*parts_->device, facts).IgnoreError();
    if (cannot_capture_) {
      facts.no_graph_reason =
          "a graph with cuBLASLt needs a CUDA context of its own, and the GPU is in "
          "exclusive-process mode";
    }
    return facts;
  }

  absl::StatusOr<std::string> DrawStep() override { return DrawOperations(step_); }

 private:
  // The parts, with the GPU current for as long as this lives.
  struct Entered {
    Parts* operator->() const { return &*parts; }

    ScopedDevice current;
    std::optional<Parts>& parts;
  };
  Entered Enter() { return {ScopedDevice(index_, context_), parts_}; }

  const Step step_;
  const CacheLayout cache_;  // as callers see the pages, without the padding
  const int index_;
  const cuda::Context context_;
  std::optional<Parts> parts_;
  std::string device_name_;
  bool cannot_capture_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Executor>> LoadCudaExecutor(const ModelSpec& spec,
                                                           const WeightSource& source,
                                                           const ExecutorOptions& options) {
  const CudaSurvey survey = SurveyCuda();
  if (survey.problem != CudaProblem::kNone) return errors::Unavailable(survey.advice);
  for (const CudaDeviceInfo& device : survey.devices) {
    if (device.index != options.device || !device.supported) continue;
    auto executor = std::make_unique<CudaExecutor>(spec, options);
    GLYD_RETURN_IF_ERROR(executor->Load(source, options, device.name));
    return executor;
  }
  return errors::Unavailable("there is no supported GPU at index ", options.device,
                             "; run `glyd doctor`");
}

}  // namespace glyd
