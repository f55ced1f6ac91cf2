#include "core/planning/fitter.h"

#include "core/cache/page.h"
#include "core/cache/trailing_rules.h"
#include "graphs/cache_choice.h"
#include "kernels/base/os_process.h"

namespace glyd {
namespace {

// Where memory gives a multiprocessor fewer bytes a clock than this, it waits for them even while
// it decodes the smallest layout, which is then the fastest.
constexpr double kMemoryBoundBytesPerClock = 8;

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

}  // namespace

Fitter::Fitter(const ModelSpec& spec, std::optional<ModelSpec> draft, const LoadOptions& options,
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

std::vector<Arrangement> Fitter::Arrangements(std::optional<Layout> layout,
                                              std::optional<bool> host_embedding,
                                              bool offload) const {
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

std::optional<Arrangement> Fitter::Choose(const std::vector<Arrangement>& list) const {
  for (const Arrangement& each : list) {
    const Arrangement arrangement = At(each, requested_ > 0 ? requested_ : Context(kModestContext));
    if (!Fits(Estimate(arrangement))) continue;
    if (arrangement.offloaded_matrices) return arrangement;
    if (arrangement.expert_cache_bytes) return GrowExpertCache(arrangement);
    return requested_ > 0 ? arrangement : Stretch(arrangement);
  }
  return requested_ > 0 ? std::nullopt : Roomiest(list);
}

Arrangement Fitter::At(Arrangement arrangement, int context) const {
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
Arrangement Fitter::GrowExpertCache(Arrangement arrangement) const {
  if (!available_) return arrangement;
  const int64_t least = Placed(arrangement).expert_cache;
  const auto for_both = [&] {
    const MemoryEstimate memory = Estimate(arrangement);
    return *available_ - memory.total_bytes() + memory.cache_bytes + least;
  };
  // However long a context is, it has only so many trailing pages, so they come first.
  const TrailingPages trailing = Trailing(At(arrangement, spec_.max_context));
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
Arrangement Fitter::Stretch(const Arrangement& arrangement, int64_t most_cache_bytes) const {
  int fitting = 0;
  int too_many = CeilDiv(spec_.max_context, kPagePositions) + 1;
  for (int pages = too_many - 1; pages > fitting; pages = (fitting + too_many) / 2) {
    const Arrangement tried = At(arrangement, Context(pages * kPagePositions));
    const MemoryEstimate memory = Estimate(tried);
    (Fits(memory) && memory.cache_bytes <= most_cache_bytes ? fitting : too_many) = pages;
  }
  return At(arrangement, Context(fitting * kPagePositions));
}

std::optional<Arrangement> Fitter::Roomiest(const std::vector<Arrangement>& list) const {
  std::optional<Arrangement> best;
  for (const Arrangement& arrangement : list) {
    const Arrangement stretched = Stretch(arrangement);
    if (stretched.context > (best ? best->context : 0)) best = stretched;
  }
  return best;
}

Arrangement Fitter::Smallest(std::vector<Arrangement> list, int context) const {
  for (Arrangement& arrangement : list) arrangement = At(arrangement, context);
  return *std::min_element(list.begin(), list.end(),
                           [&](const auto& a, const auto& b) { return Bytes(a) < Bytes(b); });
}

ExecutorOptions Fitter::OptionsFor(const ModelSpec& spec, const Arrangement& arrangement) const {
  ExecutorOptions executor = options_.executor;
  executor.layout = arrangement.layout;
  executor.host_embedding = arrangement.host_embedding;
  executor.context = std::min(arrangement.context, spec.max_context);
  executor.threads = threads_;
  return executor;
}

ExecutorOptions Fitter::OwnOptions(const Arrangement& arrangement) const {
  ExecutorOptions executor = OptionsFor(spec_, arrangement);
  executor.expert_cache_bytes = arrangement.expert_cache_bytes;
  executor.resident_expert_layers = arrangement.resident_expert_layers;
  executor.offloaded_matrices = arrangement.offloaded_matrices.value_or(0);
  executor.trailing_pages = WindowsShouldTrail(step_, executor);
  return executor;
}

// A draft model is of use only if it is fast, so it is never offloaded.
ExecutorOptions Fitter::DraftOptions(const Arrangement& arrangement) const {
  ExecutorOptions executor = OptionsFor(*draft_, arrangement);
  executor.trailing_pages = WindowsShouldTrail(*draft_step_, executor);
  return executor;
}

TypicalBytes Fitter::Placed(const Arrangement& arrangement) const {
  return TypicalWeightBytes(step_, OwnOptions(arrangement));
}

TrailingPages Fitter::Trailing(const Arrangement& arrangement) const {
  return NeedsOf(step_, OwnOptions(arrangement), hardware_).trailing;
}

MemoryEstimate Fitter::Estimate(const Arrangement& arrangement) const {
  MemoryEstimate memory = EstimateMemory(step_, OwnOptions(arrangement), hardware_);
  if (draft_) memory += EstimateDraft(arrangement);
  return memory;
}

MemoryEstimate Fitter::EstimateDraft(const Arrangement& arrangement) const {
  return EstimateMemory(*draft_step_, DraftOptions(arrangement), hardware_);
}

bool Fitter::Fits(const MemoryEstimate& memory) const {
  return memory.total_bytes() <= available_.value_or(INT64_MAX) &&
         memory.host_bytes <= hardware_.AvailableToPin();
}

}  // namespace glyd
