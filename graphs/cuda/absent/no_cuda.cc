// The CUDA back end's door in a build without nvcc.
#include "graphs/cuda/cuda_backend.h"

namespace glyd {
namespace {

constexpr char kAdvice[] =
    "this build of Glyd has no CUDA back end; install CUDA Toolkit 13 and build it again";

}  // namespace

CudaSurvey SurveyCuda() { return {.problem = CudaProblem::kNotBuilt, .advice = kAdvice}; }

CudaObstacle TryCudaDevice(const ExecutorOptions&) { return {CudaProblem::kNotBuilt, kAdvice}; }

CudaObstacle TryCudaDeviceInPassing(int) { return {CudaProblem::kNotBuilt, kAdvice}; }

absl::StatusOr<int64_t> CublasLtVersion() { return errors::Unavailable(kAdvice); }

absl::StatusOr<int64_t> FreeCudaBytes(const ExecutorOptions&) {
  return errors::Unavailable(kAdvice);
}

absl::StatusOr<double> MeasureReadCeiling(int) { return errors::Unavailable(kAdvice); }

absl::StatusOr<double> MeasureBusRate(int) { return errors::Unavailable(kAdvice); }

MemoryNeeds CudaMemoryNeeds(const Step&, const ExecutorOptions&, int) { return {}; }

absl::StatusOr<std::unique_ptr<Executor>> LoadCudaExecutor(const ModelSpec&, const WeightSource&,
                                                           const ExecutorOptions&) {
  return errors::Unavailable(kAdvice);
}

absl::StatusOr<std::unique_ptr<RoundTrip>> OpenCudaRoundTrip(const ExecutorOptions&, size_t) {
  return errors::Unavailable(kAdvice);
}

}  // namespace glyd
