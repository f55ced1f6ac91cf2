#include "core/planning/load_plan.h"

#include <algorithm>
#include <vector>

#include "core/cache/page.h"
#include "core/cache/trailing_rules.h"
#include "core/checkpoint/locate.h"
#include "core/families/config.h"
#include "core/planning/fitter.h"
#include "core/planning/shortfall.h"
#include "graphs/cuda/cuda_backend.h"
#include "kernels/base/os_process.h"

namespace glyd {
namespace {

// The CPU takes long enough over a chunk for other streams to notice, and gains little from more.
constexpr int kCpuChunk = 256;

// What a GPU that is not there is taken for: the kernels that every supported one runs.
constexpr int kPortableCapability = 80;

// On the CPU, a parked page would take the very memory that it was to free.
int64_t ParkingBytes(const Fitter& fitter, const MemoryEstimate& memory) {
  if (!fitter.hardware().capability) return 0;
  const int64_t on_host =
      fitter.hardware().AvailableOnHost().value_or(INT64_MAX) - memory.host_bytes;
  return std::clamp<int64_t>(on_host / 4, 0, fitter.available().value_or(0));
}

// Each gets what it needs, and the rest is shared so that it holds as many tokens for both.
void ShareWithDraft(const Fitter& fitter, const Arrangement& arrangement, LoadPlan& plan) {
  ExecutorOptions& draft = plan.draft.emplace(fitter.DraftOptions(arrangement));
  const MemoryEstimate memory = fitter.EstimateDraft(arrangement);
  const auto share_of = [&](int64_t bytes) {
    return static_cast<int64_t>(static_cast<double>(bytes) * memory.cache_bytes /
                                plan.memory.cache_bytes);
  };
  draft.parking_bytes = share_of(*plan.executor.parking_bytes);
  *plan.executor.parking_bytes -= *draft.parking_bytes;
  int64_t& budget = plan.executor.memory_budget;
  if (budget == 0 || !plan.shortfall.ok()) return;
  draft.memory_budget = memory.total_bytes() + share_of(budget - plan.memory.total_bytes());
  budget -= draft.memory_budget;
}

void Complete(const Fitter& fitter, LoadPlan& plan) {
  const LoadOptions& options = fitter.options();
  const Hardware& hardware = fitter.hardware();
  const std::optional<int64_t> available = fitter.available();
  const std::vector<Arrangement> allowed =
      fitter.Arrangements(options.layout, options.host_embedding, options.offload);
  std::optional<Arrangement> chosen = fitter.Choose(allowed);
  if (!chosen) {
    const int requested = options.executor.context;
    chosen = fitter.Smallest(allowed, requested > 0 ? requested : fitter.Context(kPagePositions));
    plan.shortfall = Shortfall(fitter, *chosen, allowed);
  }
  plan.executor = fitter.OwnOptions(*chosen);
  if (hardware.capability) plan.placed = fitter.Placed(*chosen);
  plan.memory = fitter.Estimate(*chosen);
  const TrailingRules rules(fitter.Trailing(*chosen));
  plan.chunk = std::min(plan.chunk, rules.longest_chunk());
  plan.available_bytes = available;
  plan.executor.parking_bytes =
      options.executor.parking_bytes.value_or(ParkingBytes(fitter, plan.memory));
  // Nobody has given the model all of the host's memory.
  if (!hardware.capability && available && !fitter.budget_limits()) {
    plan.idle_bytes = (*available - plan.memory.total_bytes() + plan.memory.cache_bytes) / 2;
  }
  int64_t& budget = plan.executor.memory_budget;
  if (hardware.spills && available > 0 && (budget == 0 || budget > *available)) budget = *available;
  if (fitter.has_draft()) ShareWithDraft(fitter, *chosen, plan);
}

absl::Status CheckContext(const ModelSpec& spec, int context) {
  if (context <= spec.max_context) return absl::OkStatus();
  return WithContext(PastContext(context, spec.max_context), "the option \"context\"");
}

absl::StatusOr<std::optional<ModelSpec>> ReadDraftSpec(const LoadOptions& options) {
  if (options.draft.empty() || options.draft == kNoDraft) return std::nullopt;
  if (options.executor.asks_for_cublaslt()) {
    return errors::BadArgument(
        "\"draft\" needs Glyd's own products: cuBLASLt's bits depend on the size of the batch");
  }
  if (options.draft == kLookupDraft) return std::nullopt;
  const absl::StatusOr<std::filesystem::path> folder = LocateModel(options.draft);
  absl::StatusOr<ModelSpec> spec =
      folder.ok() ? ReadModelSpec(*folder / "config.json") : folder.status();
  if (!spec.ok()) return WithContext(spec.status(), "the draft model");
  return *std::move(spec);
}

}  // namespace

absl::Status PastContext(size_t tokens, int context) {
  const absl::Status status =
      errors::PastContext(tokens, " tokens are more than the model's context of ", context);
  return WithFigure(WithFigure(status, "tokens", static_cast<int64_t>(tokens)), "context", context);
}

absl::StatusOr<Hardware> Measure(const DeviceChoice& device, ExecutorOptions options) {
  if (!device.gpu) return Hardware{.free_bytes = AvailableHostBytes()};
  options.device = *device.gpu;
  GLYD_ASSIGN_OR_RETURN(const int64_t free, FreeCudaBytes(options));
  return Hardware{.capability = device.capability,
                  .free_bytes = free,
                  .free_host_bytes = AvailableHostBytes(),
                  .spills = GpuMemorySpills(),
                  .pinnable_bytes = PinnableHostBytes()};
}

absl::StatusOr<LoadPlan> PlanLoad(const ModelSpec& spec, const LoadOptions& options) {
  GLYD_ASSIGN_OR_RETURN(const DeviceChoice device, ChooseDevice(options.device, options.executor));
  GLYD_ASSIGN_OR_RETURN(const Hardware hardware, Measure(device, options.executor));
  return PlanLoad(spec, options, device, hardware);
}

absl::StatusOr<LoadPlan> PlanLoad(const ModelSpec& spec, const LoadOptions& options,
                                  const DeviceChoice& device, const Hardware& hardware) {
  GLYD_RETURN_IF_ERROR(CheckContext(spec, options.executor.context));
  LoadPlan plan{.device = device, .chunk = options.chunk};
  if (!spec.causal) plan.chunk = kMaxChunk;
  if (plan.chunk == 0) plan.chunk = device.gpu ? kMaxChunk : kCpuChunk;
  GLYD_ASSIGN_OR_RETURN(std::optional<ModelSpec> draft, ReadDraftSpec(options));
  Complete(Fitter(spec, std::move(draft), options, device, hardware), plan);
  plan.executor.device = device.gpu.value_or(0);
  const bool one_answer = spec.causal && !plan.executor.asks_for_cublaslt();
  plan.shares_pages = one_answer;
  // A GPU checks a few more rows for next to nothing, and the CPU does not. Nor does a GPU
  // where each row fetches experts of its own.
  const bool rows_are_cheap = device.gpu && !plan.executor.expert_cache_bytes;
  plan.looks_up_drafts =
      options.draft.empty() ? rows_are_cheap && one_answer : options.draft == kLookupDraft;
  return plan;
}

absl::StatusOr<LoadPlan> PlanAhead(const ModelSpec& spec, const LoadOptions& options) {
  if (options.device.kind == DeviceRequest::kCuda && options.executor.memory_budget > 0) {
    GLYD_ASSIGN_OR_RETURN(const DeviceChoice found,
                          ChooseDevice({.index = options.device.index}, options.executor));
    if (!found.gpu && found.problem != CudaProblem::kNotBuilt) {
      return PlanLoad(spec, options, {.gpu = options.device.index.value_or(0)},
                      {.capability = kPortableCapability});
    }
  }
  return PlanLoad(spec, options);
}

}  // namespace glyd
