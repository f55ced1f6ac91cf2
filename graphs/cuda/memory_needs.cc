// What the executor will allocate, found by running its own allocations on a device that only
// counts.
#include <vector>

#include "graphs/cuda/cuda_backend.h"
#include "graphs/cuda/parts.h"

namespace glyd {
namespace {

// One sequence with its recurrent states, penalties, a mask and a few hundred biases.
absl::Status AllocateForOneSequence(cuda::Parts& parts, const ExecutorOptions& options) {
  GLYD_RETURN_IF_ERROR(parts.AllocateWorkingMemory(options));
  GLYD_RETURN_IF_ERROR(parts.slots.SetPages(0, PageKind::kTrailing, 0, {kNoPage}));
  GLYD_RETURN_IF_ERROR(
      parts.slots.SetSampling(0, {.repetition_penalty = 2}, std::vector<TokenBias>(512), {}));
  return parts.slots.SetMask(0, std::vector<uint32_t>(CeilDiv(parts.step.vocabulary(), 32)));
}

}  // namespace

MemoryNeeds CudaMemoryNeeds(const Step& step, const ExecutorOptions& options, int capability) {
  cuda::Parts parts(cuda::Device::ForDryRun(capability, options.max_capability), step, options);
  AllocateForOneSequence(parts, options).IgnoreError();  // only counting cannot fail

  const auto slab_bytes =
      static_cast<int64_t>(cuda::LargestSlab(cuda::CutIntoSlabs(step.matrices)) * sizeof(Bf16));
  const auto read_ahead = static_cast<int64_t>(cuda::SlabReader::Buffers(options.threads));
  const TypicalBytes weights = TypicalWeightBytes(step, options);
  return {
      .weight_bytes = weights.on_device,
      .working_bytes = parts.device->used_bytes(),
      .loading_bytes = slab_bytes + static_cast<int64_t>(cuda::ExpertLoadingBytes(step, options)),
      .page_bytes = static_cast<int64_t>(parts.workspace.cache.page_bytes()),
      .trailing = parts.workspace.cache.trailing(),
      .host_bytes = weights.on_host + read_ahead * slab_bytes};
}

}  // namespace glyd
