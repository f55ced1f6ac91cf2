#include "core/engine/load_plan.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "graphs/cpu/cpu_backend.h"
#include "graphs/cuda/cuda_backend.h"
#include "kernels/layouts/twelve_bit.h"

namespace glyd {
namespace {

// The CPU takes long enough over a chunk for other streams to notice, and gains little from more.
constexpr int kCpuChunk = 256;

// Generous: trained matrices have fewer patches than one weight in this many.
constexpr int64_t kWeightsPerPatch = 1000;

int64_t TensorBytes(const TensorInfo& tensor, Layout layout) {
  if (tensor.rows == 1) return tensor.size() * static_cast<int64_t>(sizeof(float));
  const MatrixShape shape{tensor.rows, tensor.columns};
  return static_cast<int64_t>(
      layout == Layout::kBf16 ? shape.bf16_bytes()
                              : twelve_bit::PackedBytes(shape, tensor.size() / kWeightsPerPatch));
}

}  // namespace

absl::Status PastContext(size_t tokens, int context) {
  const absl::Status status = absl::OutOfRangeError(
      absl::StrCat(tokens, " tokens are more than the model's context of ", context));
  return WithFigure(WithFigure(status, "tokens", static_cast<int64_t>(tokens)), "context", context);
}

absl::StatusOr<LoadPlan> PlanLoad(const ModelSpec& spec, const LoadOptions& options) {
  LoadPlan plan{.executor = options.executor, .chunk = options.chunk};
  plan.executor.layout = options.layout.value_or(Layout::kTwelveBit);
  int& context = plan.executor.context;
  if (context > spec.max_context) {
    return WithContext(PastContext(context, spec.max_context), "the option \"context\"");
  }
  if (context == 0) context = spec.max_context;

  GLYD_ASSIGN_OR_RETURN(plan.device, ChooseDevice(options.device));
  plan.executor.device = plan.device.gpu.value_or(0);
  if (plan.chunk == 0) plan.chunk = plan.device.gpu ? kMaxChunk : kCpuChunk;
  return plan;
}

absl::StatusOr<MemoryEstimate> EstimateMemory(const ModelSpec& spec, const LoadPlan& plan) {
  const ExecutorOptions& options = plan.executor;
  MemoryEstimate estimate;
  for (const TensorInfo& tensor : ListTensors(spec)) {
    estimate.weight_bytes += TensorBytes(tensor, options.layout);
  }
  estimate.working_bytes =
      plan.device.gpu ? CudaWorkingBytes(spec, options) : CpuWorkingBytes(spec, options);
  estimate.cache_bytes = CeilDiv(options.context, kPagePositions) *
                         static_cast<int64_t>(PageValues(spec) * sizeof(Bf16));

  if (options.memory_budget > 0) estimate.available_bytes = options.memory_budget;
  if (plan.device.gpu) {
    GLYD_ASSIGN_OR_RETURN(const int64_t free, FreeCudaBytes(*plan.device.gpu));
    estimate.available_bytes = std::min(free, estimate.available_bytes.value_or(free));
  }
  return estimate;
}

int64_t CountParameters(const ModelSpec& spec) {
  int64_t parameters = 0;
  for (const TensorInfo& tensor : ListTensors(spec)) parameters += tensor.size();
  return parameters;
}

}  // namespace glyd
