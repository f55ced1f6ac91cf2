// What the machine has to offer, before any model is loaded.
#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "graphs/cuda/context_choice.h"
#include "graphs/cuda/cuda_backend.h"
#include "kernels/cublaslt/library.h"
#include "kernels/cuda/read_ceiling.h"

namespace glyd {
namespace {

std::string LackOf(const cudaDeviceProp& device) {
  if (device.major * 10 + device.minor < cuda::kMinCapability) {
    return absl::StrCat("has compute capability ", device.major, ".", device.minor,
                        ", and Glyd needs compute capability 8.0 or later (GeForce RTX 30, A100 or "
                        "newer)");
  }
  if (device.memoryPoolsSupported != 0) return "";
  return "has no memory pools, which Glyd needs; a virtual GPU gets them with unified memory";
}

const char* PathFor(int capability) {
  if (capability == 90) return "mma.sync and wgmma, with dependent launch";
  return capability / 10 == 12 ? "mma.sync, with dependent launch" : "mma.sync";
}

CudaSurvey WithProblem(CudaSurvey survey, CudaProblem problem, std::string advice) {
  survey.problem = problem;
  survey.advice = std::move(advice);
  return survey;
}

// Without the name of the call, which depends on the kind of context.
absl::string_view Cause(const absl::Status& status) {
  return absl::StripLeadingAsciiWhitespace(status.message().substr(status.message().find(':') + 1));
}

CudaObstacle Try(int device, cuda::Context context) {
  const cuda::ScopedDevice current(device, context);
  if (errors::IsOutOfMemory(current.status())) return {};
  if (!current.status().ok()) {
    return {CudaProblem::kNoDevice,
            absl::StrCat("cuda:", device, " cannot be used (", Cause(current.status()),
                         "); see in nvidia-smi whether another process has it in exclusive mode")};
  }
  cudaFuncAttributes code{};
  const cudaError_t error = cudaFuncGetAttributes(&code, cuda::AnyKernel());
  if (error == cudaSuccess || error == cudaErrorMemoryAllocation) return {};
  if (errors::IsDeviceLost(cuda::ToStatus(error, ""))) {
    return {CudaProblem::kNoDevice,
            absl::StrCat("cuda:", device, " has failed in this process (",
                         cudaGetErrorString(error), "); restart the program")};
  }
  const bool old_driver = error == cudaErrorUnsupportedPtxVersion;
  return {old_driver ? CudaProblem::kOldDriver : CudaProblem::kUnsupportedDevice,
          absl::StrCat(
              "cuda:", device, " cannot load Glyd's kernels (", cudaGetErrorString(error), "); ",
              old_driver ? absl::StrCat("install a driver for CUDA ", CUDART_VERSION / 1000, ".",
                                        CUDART_VERSION % 1000 / 10, " or later")
                         : "build Glyd for this GPU's architecture")};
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
  if (const auto driver = cuda::OpenDriver(); !driver.ok()) {
    return WithProblem(survey, CudaProblem::kOldDriver, std::string(driver.status().message()));
  }
  for (int index = 0; index < count; ++index) {
    cudaDeviceProp device{};
    if (cudaGetDeviceProperties(&device, index) != cudaSuccess) continue;
    const int capability = device.major * 10 + device.minor;
    const std::string lack = LackOf(device);
    survey.devices.push_back({.index = index,
                              .name = device.name,
                              .capability = capability,
                              .multiprocessors = device.multiProcessorCount,
                              .total_bytes = static_cast<int64_t>(device.totalGlobalMem),
                              .supported = lack.empty(),
                              .lack = lack,
                              .path = lack.empty() ? PathFor(capability) : "not supported"});
  }
  if (survey.devices.empty()) {
    return WithProblem(survey, CudaProblem::kNoDevice,
                       "the NVIDIA driver describes no GPU; check nvidia-smi");
  }
  if (std::none_of(survey.devices.begin(), survey.devices.end(),
                   [](const CudaDeviceInfo& device) { return device.supported; })) {
    return WithProblem(survey, CudaProblem::kUnsupportedDevice, survey.devices[0].Refusal());
  }
  return survey;
}

CudaObstacle TryCudaDevice(const ExecutorOptions& options) {
  return Try(options.device, cuda::ContextFor(options));
}

CudaObstacle TryCudaDeviceInPassing(int device) { return Try(device, cuda::Context::kPassing); }

absl::StatusOr<int64_t> CublasLtVersion() {
  GLYD_ASSIGN_OR_RETURN(const cuda::CublasLtLibrary* library, cuda::OpenCublasLt());
  return static_cast<int64_t>(library->cublasLtGetVersion());
}

absl::StatusOr<int64_t> FreeCudaBytes(const ExecutorOptions& options) {
  const cuda::ScopedDevice current(options.device, cuda::ContextFor(options));
  GLYD_RETURN_IF_ERROR(current.status());
  size_t free = 0;
  size_t total = 0;
  GLYD_CUDA(cudaMemGetInfo(&free, &total));
  return static_cast<int64_t>(free);
}

absl::StatusOr<double> MeasureReadCeiling(int device) {
  // Far more than any cache, and enough to drown a launch's own time.
  constexpr int64_t kBytes = int64_t{8} << 30;
  GLYD_ASSIGN_OR_RETURN(const int64_t free, FreeCudaBytes({.device = device}));
  const cuda::ScopedDevice current(device);
  GLYD_ASSIGN_OR_RETURN(const auto opened, cuda::Device::Open(device));
  return cuda::MeasureReading(*opened, std::min(kBytes, free / 2));
}

}  // namespace glyd
