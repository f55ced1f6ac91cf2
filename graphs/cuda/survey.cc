// What the machine has to offer, before any model is loaded.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "graphs/cuda/cuda_backend.h"
#include "kernels/cublaslt/library.h"
#include "kernels/cuda/read_ceiling.h"

namespace glyd {
namespace {

const char* PathFor(int capability) {
  if (capability < cuda::kMinCapability) return "not supported";
  if (capability == 90) return "mma.sync and wgmma, with dependent launch";
  return capability / 10 == 12 ? "mma.sync, with dependent launch" : "mma.sync";
}

CudaSurvey WithProblem(CudaSurvey survey, CudaProblem problem, std::string advice) {
  survey.problem = problem;
  survey.advice = std::move(advice);
  return survey;
}

}  // namespace

CudaSurvey SurveyCuda() {
  CudaSurvey survey;
  cudaDriverGetVersion(&survey.driver_version);
  if (survey.driver_version == 0) {
    return WithProblem(survey, CudaProblem::kNoDriver,
                       "no NVIDIA driver was found; a GPU needs driver 580 or later");
  }
  if (survey.driver_version / 1000 < CUDART_VERSION / 1000) {
    return WithProblem(survey, CudaProblem::kOldDriver,
                       absl::StrCat("the NVIDIA driver supports CUDA ",
                                    survey.driver_version / 1000, "; install driver 580 or later"));
  }
  int count = 0;
  if (const cudaError_t error = cudaGetDeviceCount(&count); error != cudaSuccess) {
    return WithProblem(survey, CudaProblem::kNoDevice,
                       absl::StrCat("the NVIDIA driver offers no GPU (", cudaGetErrorString(error),
                                    "); check nvidia-smi and CUDA_VISIBLE_DEVICES"));
  }
  for (int index = 0; index < count; ++index) {
    cudaDeviceProp device{};
    if (cudaGetDeviceProperties(&device, index) != cudaSuccess) continue;
    const int capability = device.major * 10 + device.minor;
    survey.devices.push_back({.index = index,
                              .name = device.name,
                              .capability = capability,
                              .multiprocessors = device.multiProcessorCount,
                              .total_bytes = static_cast<int64_t>(device.totalGlobalMem),
                              .supported = capability >= cuda::kMinCapability,
                              .path = PathFor(capability)});
  }
  if (std::none_of(survey.devices.begin(), survey.devices.end(),
                   [](const CudaDeviceInfo& device) { return device.supported; })) {
    return WithProblem(
        survey, CudaProblem::kUnsupportedDevice,
        "no GPU has compute capability 8.0 or later (GeForce RTX 30, A100 or newer)");
  }
  return survey;
}

absl::StatusOr<int64_t> CublasLtVersion() {
  GLYD_ASSIGN_OR_RETURN(const cuda::CublasLtLibrary* library, cuda::OpenCublasLt());
  return static_cast<int64_t>(library->cublasLtGetVersion());
}

absl::StatusOr<int64_t> FreeCudaBytes(int device) {
  const cuda::ScopedDevice current(device);
  GLYD_RETURN_IF_ERROR(current.status());
  size_t free = 0;
  size_t total = 0;
  GLYD_CUDA(cudaMemGetInfo(&free, &total));
  return static_cast<int64_t>(free);
}

absl::StatusOr<double> MeasureReadCeiling(int device) {
  // Far more than any cache, and enough to drown a launch's own time.
  constexpr int64_t kBytes = int64_t{8} << 30;
  GLYD_ASSIGN_OR_RETURN(const int64_t free, FreeCudaBytes(device));
  const cuda::ScopedDevice current(device);
  GLYD_ASSIGN_OR_RETURN(const auto opened, cuda::Device::Open(device));
  return cuda::MeasureReading(*opened, std::min(kBytes, free / 2));
}

}  // namespace glyd
