#include "core/planning/load_plan.h"

#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/format.h"
#include "core/base/show_size.h"
#include "core/cache/page.h"
#include "core/cache/trailing_rules.h"
#include "core/checkpoint/locate.h"
#include "core/families/config.h"
#include "graphs/cache_choice.h"
#include "graphs/cuda/cuda_backend.h"
#include "kernels/base/os_process.h"

namespace glyd {
namespace {

// The CPU takes long enough over a chunk for other streams to notice, and gains little from more.
constexpr int kCpuChunk = 256;

// What a GPU that is not there is taken for: the kernels that every supported one runs.
constexpr int kPortableCapability = 80;

// Where memory gives a multiprocessor fewer bytes a clock than this, it waits for them even while
// it decodes the smallest layout, which is then the fastest.
constexpr double kMemoryBoundBytesPerClock = 8;

// What PCIe 4 x16 gives in practice. It is only for advice, since the driver does not name the bus.
constexpr double kUsualBusBytesPerSecond = 24e9;

// Beside an expert cache, the KV cache has at least this share of the memory that the two divide.
constexpr int kPartsForOneOfKvCache = 16;

std::array<Layout, 2> PackedLayoutsBySpeed(const DeviceChoice& device) {
  if (device.bytes_per_clock > 0 && device.bytes_per_clock < kMemoryBoundBytesPerClock) {
    return {Layout::kSmallest, Layout::kTwelveBit};
  }
  return {Layout::kTwelveBit, Layout::kSmallest};
}

// Whether windows save memory by keeping only some of their pages. They do so only in a context
// that is longer than those, and going back may then cost more.
bool WindowsShouldTrail(const Step& step, ExecutorOptions options) {
  options.trailing_pages = true;
  const TrailingPages split = CacheFor(step, options).trailing();
  return split.bytes > step.cache.trailing().bytes &&
         PagesFor(options.context) > TrailingRules(split).most_pages();
}

// The least count up to `most` that is `enough`, or else `most`.
int LeastCount(int most, auto enough) {
  for (int too_few = -1; most - too_few > 1;) {
    const int count = (too_few + most) / 2;
    (enough(count) ? most : too_few) = count;
  }
  return most;
}

struct Arrangement {
  Layout layout;
  bool host_embedding;
  std::optional<int64_t> expert_cache_bytes;  // as in ExecutorOptions
  std::optional<int> offloaded_matrices;      // if set, as few as the context allows
  int resident_expert_layers = 0;             // as few as the host's memory allows
  int context = 0;
};

// Chooses how a model is laid out in the memory that there is.
class Fitter {
 public:
  Fitter(const ModelSpec& spec, std::optional<ModelSpec> draft, const LoadOptions& options,
         const DeviceChoice& device, const Hardware& hardware)
      : spec_(spec),
        draft_(std::move(draft)),
        step_(PlanStep(spec)),
        draft_step_(draft_ ? std::optional(PlanStep(*draft_)) : std::nullopt),
        mixtures_(static_cast<int>(step_.All<MixExperts>().size())),
        options_(options),
        threads_(ThreadCount(options.executor.threads)),
        layouts_(PackedLayoutsBySpeed(device)),
        hardware_(hardware),
        available_(hardware.Available(options.executor.memory_budget)),
        requested_(options.executor.context) {}

  void Complete(LoadPlan& plan) const {
    const std::vector<Arrangement> allowed =
        Arrangements(options_.layout, options_.host_embedding, options_.offload);
    std::optional<Arrangement> chosen = Choose(allowed);
    if (!chosen) {
      chosen = Smallest(allowed, requested_ > 0 ? requested_ : Context(kPagePositions));
      plan.shortfall = FitsDevice(*chosen) ? HostShortfall(allowed, chosen->context)
                                           : Shortfall(*chosen, allowed);
    }
    plan.executor = OwnOptions(*chosen);
    if (hardware_.capability) plan.placed = Placed(*chosen);
    plan.memory = Estimate(*chosen);
    const TrailingRules rules(NeedsOf(step_, plan.executor, hardware_).trailing);
    plan.chunk = std::min(plan.chunk, rules.longest_chunk());
    plan.available_bytes = available_;
    plan.executor.parking_bytes =
        options_.executor.parking_bytes.value_or(ParkingBytes(plan.memory));
    // Nobody has given the model all of the host's memory.
    if (!hardware_.capability && available_ && !budget_limits()) {
      plan.idle_bytes = (*available_ - plan.memory.total_bytes() + plan.memory.cache_bytes) / 2;
    }
    int64_t& budget = plan.executor.memory_budget;
    if (hardware_.spills && available_ > 0 && (budget == 0 || budget > *available_))
      budget = *available_;
    if (draft_) ShareWithDraft(*chosen, plan);
  }

 private:
  // The fastest first.
  std::vector<Arrangement> Arrangements(std::optional<Layout> layout,
                                        std::optional<bool> host_embedding, bool offload) const {
    if (!hardware_.capability || spec_.tied_embeddings) host_embedding = false;
    std::vector<Arrangement> list;
    for (const Layout each : layout ? absl::MakeConstSpan(&*layout, 1) : layouts_) {
      for (const bool host : {false, true}) {
        if (host_embedding.value_or(host) == host) list.push_back({each, host});
      }
    }
    if (!hardware_.capability) return list;

    // Once weights cross the bus, the fastest is what leaves the most of them on the device.
    std::vector<Arrangement> tightest;
    for (const bool host : {true, false}) {
      if (host_embedding.value_or(host) != host) continue;
      tightest.push_back({layout.value_or(Layout::kSmallest), host});
    }
    if (mixtures_ > 0) {
      for (Arrangement& arrangement : tightest) arrangement.expert_cache_bytes = 0;
      list.insert(list.end(), tightest.begin(), tightest.end());
    }
    if (offload) {
      for (Arrangement& arrangement : tightest) arrangement.offloaded_matrices = 0;
      list.insert(list.end(), tightest.begin(), tightest.end());
    }
    return list;
  }

  std::optional<Arrangement> Choose(const std::vector<Arrangement>& list) const {
    for (const Arrangement& each : list) {
      const Arrangement arrangement =
          At(each, requested_ > 0 ? requested_ : Context(kModestContext));
      if (!Fits(arrangement)) continue;
      if (arrangement.offloaded_matrices) return arrangement;
      if (arrangement.expert_cache_bytes) return GrowExpertCache(arrangement);
      return requested_ > 0 ? arrangement : Stretch(arrangement);
    }
    return requested_ > 0 ? std::nullopt : Roomiest(list);
  }

  Arrangement At(Arrangement arrangement, int context) const {
    arrangement.context = context;
    if (arrangement.offloaded_matrices) {
      const auto all = static_cast<int>(OffloadableMatrices(step_).size());
      arrangement.offloaded_matrices = LeastCount(all, [&](int count) {
        arrangement.offloaded_matrices = count;
        return FitsDevice(arrangement);
      });
    } else if (arrangement.expert_cache_bytes) {
      // Until the host has room for the rest, or the device has none for another layer.
      arrangement.resident_expert_layers = LeastCount(mixtures_ - 1, [&](int count) {
        arrangement.resident_expert_layers = count;
        if (Estimate(arrangement).host_bytes <= hardware_.AvailableToPin()) return true;
        ++arrangement.resident_expert_layers;
        return !FitsDevice(arrangement);
      });
    }
    return arrangement;
  }

  // From the least, until it takes all that the KV cache is not to have.
  Arrangement GrowExpertCache(Arrangement arrangement) const {
    if (!available_) return arrangement;
    const int64_t least = Placed(arrangement).expert_cache;
    const auto for_both = [&] {
      const MemoryEstimate memory = Estimate(arrangement);
      return *available_ - memory.total_bytes() + memory.cache_bytes + least;
    };
    // However long a context is, it has only so many trailing pages, so they come first.
    const TrailingPages trailing =
        NeedsOf(step_, OwnOptions(At(arrangement, spec_.max_context)), hardware_).trailing;
    const auto fixed = static_cast<int64_t>(TrailingRules(trailing).most_pages()) * trailing.bytes;
    const int64_t kv_share = fixed + (for_both() - fixed) / kPartsForOneOfKvCache;
    if (requested_ == 0) {
      const Arrangement longer = Stretch(arrangement, kv_share);
      if (longer.context > arrangement.context) arrangement = longer;
    }
    const int64_t kv_bytes = std::max(kv_share, Estimate(arrangement).cache_bytes);
    arrangement.expert_cache_bytes = std::max(least, for_both() - kv_bytes);
    return arrangement;
  }

  // With the longest context that fits: the model's own, whole pages, or 0.
  Arrangement Stretch(const Arrangement& arrangement, int64_t most_cache_bytes = INT64_MAX) const {
    int fitting = 0;
    int too_many = CeilDiv(spec_.max_context, kPagePositions) + 1;
    for (int pages = too_many - 1; pages > fitting; pages = (fitting + too_many) / 2) {
      const Arrangement tried = At(arrangement, Context(pages * kPagePositions));
      const MemoryEstimate memory = Estimate(tried);
      (Fits(memory) && memory.cache_bytes <= most_cache_bytes ? fitting : too_many) = pages;
    }
    return At(arrangement, Context(fitting * kPagePositions));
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
    for (Arrangement& arrangement : list) arrangement = At(arrangement, context);
    return *std::min_element(list.begin(), list.end(),
                             [&](const auto& a, const auto& b) { return Bytes(a) < Bytes(b); });
  }

  absl::Status Shortfall(const Arrangement& smallest,
                         const std::vector<Arrangement>& allowed) const {
    return NoRoom(absl::StrCat(ShowNeed(Bytes(smallest)), " with ", Show(smallest), ", and ",
                               ShowLimit(), "; ", Remedies(allowed)),
                  Bytes(smallest), available_.value_or(0));
  }

  absl::Status HostShortfall(const std::vector<Arrangement>& allowed, int context) const {
    int64_t needed = INT64_MAX;
    Arrangement least = allowed[0];
    for (const Arrangement& each : allowed) {
      const Arrangement arrangement = At(each, context);
      const int64_t on_host = Estimate(arrangement).host_bytes;
      if (!FitsDevice(arrangement) || on_host >= needed) continue;
      needed = on_host;
      least = arrangement;
    }
    const int64_t available = hardware_.AvailableToPin();
    return NoRoom(
        absl::StrCat(
            ShowNeed(needed), " of host memory beside the GPU's, and ", ShowBytes(available),
            available == hardware_.pinnable_bytes ? " can be pinned on this system"
                                                  : " is available",
            least.expert_cache_bytes
                ? absl::StrCat(
                      "; that is for the experts that do not fit on the GPU, so make room for ",
                      ShowEnoughBytes(needed - available),
                      " more on either, or choose a smaller model")
                : ""),
        needed, available);
  }

  std::string ShowNeed(int64_t bytes) const {
    return (draft_ ? "the model and its draft need " : "the model needs ") + ShowBytes(bytes);
  }

  std::string ShowLimit() const {
    if (budget_limits()) {
      return absl::StrCat("the memory budget is ", ShowBytes(*available_));
    }
    const bool gpu = hardware_.capability.has_value();
    return absl::StrCat(gpu ? "the GPU has " : "this process has ",
                        ShowBytes(*hardware_.free_bytes), gpu ? " free" : " of RAM available",
                        ", less a reserve of ", ShowBytes(hardware_.reserved_bytes()), " for ",
                        gpu ? "CUDA and the desktop" : "other uses");
  }

  std::string Remedies(const std::vector<Arrangement>& allowed) const {
    const std::vector<Arrangement> all = Arrangements(std::nullopt, std::nullopt, options_.offload);
    const std::optional<Arrangement> rearranged = Choose(all);
    std::optional<Arrangement> shortened = Roomiest(allowed);
    if (!rearranged && !shortened) shortened = Roomiest(all);
    const std::string offloading = OffloadRemedy();
    if (!rearranged && !shortened) {
      const Arrangement modest = Smallest(all, Context(kModestContext));
      return absl::StrCat(
          "nothing fits", offloading.empty() ? "" : " on the GPU",
          ": choose a smaller model, or make room for ", ShowEnoughBytes(Bytes(modest)),
          budget_limits() ? "" : " beside that reserve", " to run with ", Show(modest), offloading);
    }
    return absl::StrCat("it would fit with ", rearranged ? Show(*rearranged) : "",
                        rearranged && shortened ? ", or with " : "",
                        shortened ? Show(*shortened) : "", offloading);
  }

  std::string OffloadRemedy() const {
    if (options_.offload) return "";
    const std::optional<Arrangement> found =
        Choose(Arrangements(options_.layout, options_.host_embedding, /*offload=*/true));
    if (!found || found->offloaded_matrices.value_or(0) == 0) return "";
    const TypicalBytes placed = Placed(*found);
    const double seconds = static_cast<double>(placed.fetched_in_step) / kUsualBusBytesPerSecond;
    return Format(
        "; or set offload (--offload) to keep %s of matrices in host memory, which on PCIe 4 x16 "
        "adds about %.0f ms to each token, for at most %.1f tokens/s",
        ShowBytes(placed.offloaded), 1e3 * seconds, 1 / seconds);
  }

  static std::string Show(const Arrangement& arrangement) {
    return absl::StrCat("layout ", LayoutName(arrangement.layout),
                        arrangement.host_embedding ? ", the embedding on the host" : "",
                        arrangement.expert_cache_bytes ? ", the experts on the host" : "",
                        arrangement.offloaded_matrices > 0 ? ", matrices offloaded" : "",
                        " and a context of ", arrangement.context);
  }

  ExecutorOptions OptionsFor(const ModelSpec& spec, const Step& step,
                             const Arrangement& arrangement) const {
    ExecutorOptions executor = options_.executor;
    executor.layout = arrangement.layout;
    executor.host_embedding = arrangement.host_embedding;
    executor.context = std::min(arrangement.context, spec.max_context);
    executor.threads = threads_;
    executor.trailing_pages = WindowsShouldTrail(step, executor);
    return executor;
  }

  // A draft model is of use only if it is fast, so it is never offloaded.
  ExecutorOptions OwnOptions(const Arrangement& arrangement) const {
    ExecutorOptions executor = OptionsFor(spec_, step_, arrangement);
    executor.expert_cache_bytes = arrangement.expert_cache_bytes;
    executor.resident_expert_layers = arrangement.resident_expert_layers;
    executor.offloaded_matrices = arrangement.offloaded_matrices.value_or(0);
    executor.trailing_pages = WindowsShouldTrail(step_, executor);
    return executor;
  }

  TypicalBytes Placed(const Arrangement& arrangement) const {
    return TypicalWeightBytes(step_, OwnOptions(arrangement));
  }

  MemoryEstimate Estimate(const Arrangement& arrangement) const {
    MemoryEstimate memory = EstimateMemory(step_, OwnOptions(arrangement), hardware_);
    if (draft_)
      memory +=
          EstimateMemory(*draft_step_, OptionsFor(*draft_, *draft_step_, arrangement), hardware_);
    return memory;
  }

  // On the CPU, a parked page would take the very memory that it was to free.
  int64_t ParkingBytes(const MemoryEstimate& memory) const {
    if (!hardware_.capability) return 0;
    const int64_t on_host = hardware_.AvailableOnHost().value_or(INT64_MAX) - memory.host_bytes;
    return std::clamp<int64_t>(on_host / 4, 0, available_.value_or(0));
  }

  // Each gets what it needs, and the rest is shared so that it holds as many tokens for both.
  void ShareWithDraft(const Arrangement& arrangement, LoadPlan& plan) const {
    ExecutorOptions& draft = plan.draft.emplace(OptionsFor(*draft_, *draft_step_, arrangement));
    const MemoryEstimate memory = EstimateMemory(*draft_step_, draft, hardware_);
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

  int64_t Bytes(const Arrangement& arrangement) const {
    return Estimate(arrangement).total_bytes();
  }
  bool FitsDevice(const Arrangement& arrangement) const {
    return Bytes(arrangement) <= available_.value_or(INT64_MAX);
  }
  bool Fits(const Arrangement& arrangement) const { return Fits(Estimate(arrangement)); }
  bool Fits(const MemoryEstimate& memory) const {
    return memory.total_bytes() <= available_.value_or(INT64_MAX) &&
           memory.host_bytes <= hardware_.AvailableToPin();
  }
  bool budget_limits() const {
    return available_ == options_.executor.memory_budget && *available_ > 0;
  }
  int Context(int wanted) const { return std::min(wanted, spec_.max_context); }

  const ModelSpec& spec_;
  const std::optional<ModelSpec> draft_;
  const Step step_;
  const std::optional<Step> draft_step_;
  const int mixtures_;  // the layers that have experts
  const LoadOptions& options_;
  const int threads_;
  const std::array<Layout, 2> layouts_;
  const Hardware& hardware_;
  const std::optional<int64_t> available_;
  const int requested_;  // the context, or 0
};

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
  Fitter(spec, std::move(draft), options, device, hardware).Complete(plan);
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
