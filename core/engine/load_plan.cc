#include "core/engine/load_plan.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "graphs/cuda/cuda_backend.h"

namespace glyd {
namespace {

// The CPU takes long enough over a chunk for other streams to notice, and gains little from more.
constexpr int kCpuChunk = 256;

// What a GPU that is not there is taken for: the kernels that every supported one runs.
constexpr int kPortableCapability = 80;

struct Arrangement {
  Layout layout;
  bool host_embedding;
  int context = 0;
};

// Chooses how a model is laid out in the memory that there is.
class Fitter {
 public:
  Fitter(const ModelSpec& spec, const LoadOptions& options, const Hardware& hardware)
      : spec_(spec),
        options_(options),
        hardware_(hardware),
        available_(hardware.Available(options.executor.memory_budget)),
        requested_(options.executor.context) {}

  void Complete(LoadPlan& plan) const {
    const std::vector<Arrangement> allowed = Arrangements(options_.layout, options_.host_embedding);
    std::optional<Arrangement> chosen = Choose(allowed);
    if (!chosen) {
      chosen = Smallest(allowed, requested_ > 0 ? requested_ : Context(kPagePositions));
      plan.shortfall = absl::StrCat(Shortfall(*chosen), "; ", Remedies(allowed));
    }
    plan.executor = OptionsFor(*chosen);
    plan.memory = EstimateMemory(spec_, plan.executor, hardware_);
    plan.available_bytes = available_;
  }

 private:
  // The fastest first.
  std::vector<Arrangement> Arrangements(std::optional<Layout> layout,
                                        std::optional<bool> host_embedding) const {
    if (!hardware_.capability || spec_.tied_embeddings) host_embedding = false;
    std::vector<Arrangement> list;
    for (const Layout each : kLayouts) {
      if (layout ? each != *layout : each == Layout::kBf16) continue;
      for (const bool host : {false, true}) {
        if (host_embedding.value_or(host) == host) list.push_back({each, host});
      }
    }
    return list;
  }

  std::optional<Arrangement> Choose(const std::vector<Arrangement>& list) const {
    for (Arrangement arrangement : list) {
      arrangement.context = requested_ > 0 ? requested_ : Context(kModestContext);
      if (Fits(arrangement)) return requested_ > 0 ? arrangement : Stretch(arrangement);
    }
    return requested_ > 0 ? std::nullopt : Roomiest(list);
  }

  // With the longest context that fits: the model's own, whole pages, or 0.
  Arrangement Stretch(Arrangement arrangement) const {
    int fitting = 0;
    int too_many = CeilDiv(spec_.max_context, kPagePositions) + 1;
    for (int pages = too_many - 1; pages > fitting; pages = (fitting + too_many) / 2) {
      arrangement.context = Context(pages * kPagePositions);
      (Fits(arrangement) ? fitting : too_many) = pages;
    }
    arrangement.context = Context(fitting * kPagePositions);
    return arrangement;
  }

  std::optional<Arrangement> Roomiest(const std::vector<Arrangement>& list) const {
    std::optional<Arrangement> best;
    for (const Arrangement& arrangement : list) {
      const Arrangement stretched = Stretch(arrangement);
      if (stretched.context > (best ? best->context : 0)) best = stretched;
    }
    return best;
  }

  Arrangement Smallest(std::vector<Arrangement> list, int context) const {
    for (Arrangement& arrangement : list) arrangement.context = context;
    return *std::min_element(list.begin(), list.end(),
                             [&](const auto& a, const auto& b) { return Bytes(a) < Bytes(b); });
  }

  std::string Shortfall(const Arrangement& smallest) const {
    const std::string limit =
        available_ == options_.executor.memory_budget && *available_ > 0
            ? absl::StrCat("the memory budget is ", ShowBytes(*available_))
            : absl::StrCat("the GPU has ", ShowBytes(*hardware_.free_bytes), " free, of which ",
                           ShowBytes(kReservedGpuBytes), " is left to CUDA and the desktop");
    return absl::StrCat("the model needs ", ShowBytes(Bytes(smallest)), " with ", Show(smallest),
                        ", and ", limit);
  }

  std::string Remedies(const std::vector<Arrangement>& allowed) const {
    const std::vector<Arrangement> all = Arrangements(std::nullopt, std::nullopt);
    const std::optional<Arrangement> rearranged = Choose(all);
    std::optional<Arrangement> shortened = Roomiest(allowed);
    if (!rearranged && !shortened) shortened = Roomiest(all);
    if (!rearranged && !shortened) {
      const Arrangement modest = Smallest(all, Context(kModestContext));
      return absl::StrCat("nothing fits: choose a smaller model, or make room for ",
                          ShowEnoughBytes(Bytes(modest)), " to run with ", Show(modest));
    }
    return absl::StrCat("it would fit with ", rearranged ? Show(*rearranged) : "",
                        rearranged && shortened ? ", or with " : "",
                        shortened ? Show(*shortened) : "");
  }

  static std::string Show(const Arrangement& arrangement) {
    return absl::StrCat("layout ", LayoutName(arrangement.layout),
                        arrangement.host_embedding ? ", the embedding on the host" : "",
                        " and a context of ", arrangement.context);
  }

  ExecutorOptions OptionsFor(const Arrangement& arrangement) const {
    ExecutorOptions executor = options_.executor;
    executor.layout = arrangement.layout;
    executor.host_embedding = arrangement.host_embedding;
    executor.context = arrangement.context;
    return executor;
  }

  int64_t Bytes(const Arrangement& arrangement) const {
    return EstimateMemory(spec_, OptionsFor(arrangement), hardware_).total_bytes();
  }
  bool Fits(const Arrangement& arrangement) const {
    return !available_ || Bytes(arrangement) <= *available_;
  }
  int Context(int wanted) const { return std::min(wanted, spec_.max_context); }

  const ModelSpec& spec_;
  const LoadOptions& options_;
  const Hardware& hardware_;
  const std::optional<int64_t> available_;
  const int requested_;  // the context, or 0
};

absl::Status CheckContext(const ModelSpec& spec, int context) {
  if (context <= spec.max_context) return absl::OkStatus();
  return WithContext(PastContext(context, spec.max_context), "the option \"context\"");
}

}  // namespace

absl::Status PastContext(size_t tokens, int context) {
  const absl::Status status = absl::OutOfRangeError(
      absl::StrCat(tokens, " tokens are more than the model's context of ", context));
  return WithFigure(WithFigure(status, "tokens", static_cast<int64_t>(tokens)), "context", context);
}

absl::Status LoadPlan::CheckFits() const {
  if (shortfall.empty()) return absl::OkStatus();
  return NoRoom(shortfall, memory.total_bytes(), available_bytes.value_or(0));
}

absl::StatusOr<Hardware> Measure(const DeviceChoice& device) {
  if (!device.gpu) return Hardware{};
  GLYD_ASSIGN_OR_RETURN(const int64_t free, FreeCudaBytes(*device.gpu));
  return Hardware{.capability = device.capability, .free_bytes = free};
}

absl::StatusOr<LoadPlan> PlanLoad(const ModelSpec& spec, const LoadOptions& options) {
  GLYD_ASSIGN_OR_RETURN(const DeviceChoice device, ChooseDevice(options.device));
  GLYD_ASSIGN_OR_RETURN(const Hardware hardware, Measure(device));
  return PlanLoad(spec, options, device, hardware);
}

absl::StatusOr<LoadPlan> PlanLoad(const ModelSpec& spec, const LoadOptions& options,
                                  const DeviceChoice& device, const Hardware& hardware) {
  GLYD_RETURN_IF_ERROR(CheckContext(spec, options.executor.context));
  LoadPlan plan{.device = device, .chunk = options.chunk};
  Fitter(spec, options, hardware).Complete(plan);
  plan.executor.device = device.gpu.value_or(0);
  if (plan.chunk == 0) plan.chunk = device.gpu ? kMaxChunk : kCpuChunk;
  return plan;
}

absl::StatusOr<LoadPlan> PlanAhead(const ModelSpec& spec, const LoadOptions& options) {
  if (options.device.kind == DeviceRequest::kCuda && options.executor.memory_budget > 0) {
    const CudaProblem problem = SurveyCuda().problem;
    if (problem != CudaProblem::kNone && problem != CudaProblem::kNotBuilt) {
      return PlanLoad(spec, options, {.gpu = options.device.index.value_or(0)},
                      {.capability = kPortableCapability});
    }
  }
  return PlanLoad(spec, options);
}

}  // namespace glyd
