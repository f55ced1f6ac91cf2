#include "graphs/cuda/fetch_meter.h"

namespace glyd::cuda {
namespace {

constexpr size_t kKinds = 2;

}  // namespace

absl::Status FetchMeter::Allocate(Device& device) { return device.AllocateZeros(counts_, kKinds); }

FetchCounts* FetchMeter::counts() const {
  return counts_ ? counts_.get() + static_cast<int>(kind_) : nullptr;
}

absl::Status FetchMeter::AddFacts(Device& device, ExecutorFacts& facts) const {
  if (!counts_) return absl::OkStatus();
  FetchCounts counts[kKinds] = {};
  GLYD_RETURN_IF_ERROR(device.ReadRows(counts, kKinds, counts_.get(), kKinds, kKinds, 1));
  const auto& [steps, prompts] = counts;
  facts.expert_reads = static_cast<int64_t>(steps.reads);
  facts.expert_misses = static_cast<int64_t>(steps.misses);
  facts.fetch_nanoseconds = static_cast<int64_t>(steps.nanoseconds);
  facts.fetched_bytes = static_cast<int64_t>(steps.bytes + prompts.bytes + copied_bytes_);
  return absl::OkStatus();
}

}  // namespace glyd::cuda
