#include "core/planning/memory_estimate.h"

#include <algorithm>

#include "core/cache/trailing_rules.h"
#include "graphs/cpu/cpu_backend.h"
#include "graphs/cuda/cuda_backend.h"
#include "kernels/base/host_room.h"

namespace glyd {

int64_t Hardware::reserved_bytes() const {
  return capability ? kReservedGpuBytes : ReservedHostBytes(free_bytes.value_or(0));
}

std::optional<int64_t> Hardware::AvailableOnHost() const {
  return Hardware{.free_bytes = free_host_bytes}.Available(0);
}

int64_t Hardware::AvailableToPin() const {
  return std::min(AvailableOnHost().value_or(INT64_MAX), pinnable_bytes.value_or(INT64_MAX));
}

std::optional<int64_t> Hardware::Available(int64_t budget) const {
  if (!free_bytes) return budget > 0 ? std::optional(budget) : std::nullopt;
  const int64_t usable = std::max<int64_t>(*free_bytes - reserved_bytes(), 0);
  return budget > 0 ? std::min(budget, usable) : usable;
}

MemoryNeeds NeedsOf(const Step& step, const ExecutorOptions& options, const Hardware& hardware) {
  return hardware.capability ? CudaMemoryNeeds(step, options, *hardware.capability)
                             : CpuMemoryNeeds(step, options);
}

MemoryEstimate EstimateMemory(const Step& step, const ExecutorOptions& options,
                              const Hardware& hardware) {
  const MemoryNeeds needs = NeedsOf(step, options, hardware);
  const int64_t pages = CeilDiv(options.context, kPagePositions);
  const auto most_trailing = static_cast<int64_t>(TrailingRules(needs.trailing).most_pages());
  const int64_t cache =
      pages * needs.page_bytes + std::min(pages, most_trailing) * needs.trailing.bytes;
  // Loading is over before there is a cache, so it uses the cache's room.
  return {.weight_bytes = needs.weight_bytes,
          .working_bytes = needs.working_bytes + std::max<int64_t>(needs.loading_bytes - cache, 0),
          .cache_bytes = cache,
          .host_bytes = needs.host_bytes};
}

}  // namespace glyd
