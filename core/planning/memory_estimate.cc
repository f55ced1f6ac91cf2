#include "core/planning/memory_estimate.h"

#include <algorithm>

#include "graphs/cpu/cpu_backend.h"
#include "graphs/cuda/cuda_backend.h"
#include "graphs/step.h"
#include "kernels/base/host_room.h"
#include "kernels/layouts/sizes.h"

namespace glyd {
namespace {

int64_t WeightBytes(const Step& step, const ExecutorOptions& options, bool host_table) {
  size_t bytes = 0;
  for (const Weights& matrix : absl::MakeConstSpan(step.matrices).subspan(host_table ? 1 : 0)) {
    bytes += EstimatedBytes(matrix.shape, options.layout);
  }
  for (const Weights& vector : step.vectors) {
    bytes += RoundUp(vector.shape.rows, kTileColumns) * sizeof(float);
  }
  return static_cast<int64_t>(bytes);
}

}  // namespace

int64_t Hardware::reserved_bytes() const {
  return capability ? kReservedGpuBytes : ReservedHostBytes(free_bytes.value_or(0));
}

std::optional<int64_t> Hardware::AvailableOnHost() const {
  return Hardware{.free_bytes = free_host_bytes}.Available(0);
}

std::optional<int64_t> Hardware::Available(int64_t budget) const {
  if (!free_bytes) return budget > 0 ? std::optional(budget) : std::nullopt;
  const int64_t usable = std::max<int64_t>(*free_bytes - reserved_bytes(), 0);
  return budget > 0 ? std::min(budget, usable) : usable;
}

MemoryEstimate EstimateMemory(const ModelSpec& spec, const ExecutorOptions& options,
                              const Hardware& hardware) {
  const Step step = PlanStep(spec);
  const int64_t pages = CeilDiv(options.context, kPagePositions);
  if (!hardware.capability) {
    return {.weight_bytes = WeightBytes(step, options, false),
            .working_bytes = CpuWorkingBytes(spec, options),
            .cache_bytes = pages * static_cast<int64_t>(PageValues(spec) * sizeof(Bf16))};
  }
  const CudaNeeds needs = CudaMemoryNeeds(spec, options, *hardware.capability);
  const int64_t cache = pages * needs.page_bytes;
  // Loading is over before there is a cache, so it uses the cache's room.
  return {
      .weight_bytes = WeightBytes(step, options, options.host_embedding && !spec.tied_embeddings),
      .working_bytes = needs.working_bytes + std::max<int64_t>(needs.loading_bytes - cache, 0),
      .cache_bytes = cache,
      .host_bytes = needs.host_bytes};
}

}  // namespace glyd
