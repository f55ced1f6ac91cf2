// What the executor will allocate, worked out without a device.
#include "graphs/cuda/cuda_backend.h"
#include "graphs/cuda/slab_reader.h"
#include "graphs/cuda/step_launcher.h"

namespace glyd {
namespace {

// A sequence's penalties, its mask and a few hundred biases.
size_t SamplerBytes(const ModelSpec& spec, int context) {
  return context * sizeof(int32_t) + CeilDiv(spec.vocabulary, 32) * sizeof(uint32_t) +
         512 * sizeof(TokenBias);
}

}  // namespace

CudaNeeds CudaMemoryNeeds(const ModelSpec& spec, ExecutorOptions options, int capability) {
  const bool wgmma =
      capability == 90 && (options.max_capability == 0 || options.max_capability >= 90);
  options.max_capability = wgmma ? 90 : cuda::kMinCapability;

  const Step step = PlanStep(spec);
  const size_t slab_values = cuda::LargestSlab(cuda::CutIntoSlabs(step.matrices));
  const size_t table_bytes = cuda::DeviceWeights::HostBytes(step, options);
  return {
      .working_bytes = cuda::kPoolSlackBytes + cuda::Workspace::Bytes(spec, options.context) +
                       cuda::StepLauncher::ScratchBytes(step, options) +
                       static_cast<int64_t>(SamplerBytes(spec, options.context)),
      .loading_bytes = static_cast<int64_t>(slab_values * sizeof(Bf16)),
      .page_bytes =
          static_cast<int64_t>(spec.layers * cuda::HeadsOf(spec).layer_values() * sizeof(Bf16)),
      .host_bytes = static_cast<int64_t>(table_bytes + cuda::SlabReader::Buffers(options.threads) *
                                                           slab_values * sizeof(Bf16))};
}

}  // namespace glyd
