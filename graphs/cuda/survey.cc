// What the machine has to offer, before any model is loaded.
#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "graphs/cuda/context_choice.h"
#include "graphs/cuda/cuda_backend.h"
#include "kernels/cublaslt/library.h"
#include "kernels/cuda/driver/read_ceiling.h"
#include "kernels/cuda/offload/fetch.h"

namespace glyd {
namespace {

const char* PathFor(int capability) {
  if (capability == 90) return "mma.sync and wgmma, with dependent launch";
  return capability / 10 == 12 ? "mma.sync, with dependent launch" : "mma.sync";
}

// Both clocks are in kilohertz. The memory's is given as for two transfers a clock, whatever its
// kind.
double BytesPerClock(int index, int multiprocessors) {
  const auto attribute = [&](CUdevice_attribute key) -> double {
    return cuda::DeviceAttribute(index, key).value_or(0);
  };
  const double clocks = multiprocessors * attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
  const double bits = 2 * attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) *
                      attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH);
  return clocks > 0 ? bits / 8 / clocks : 0;
}

absl::StatusOr<CudaDeviceInfo> Describe(int index) {
  const auto attribute = [&](CUdevice_attribute key) { return cuda::DeviceAttribute(index, key); };
  CUdevice device = 0;
  char name[256] = {};
  size_t bytes = 0;
  GLYD_CUDA(cuDeviceGet(&device, index));
  GLYD_CUDA(cuDeviceGetName(name, sizeof name, device));
  GLYD_CUDA(cuDeviceTotalMem(&bytes, device));
  GLYD_ASSIGN_OR_RETURN(const int major, attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR));
  GLYD_ASSIGN_OR_RETURN(const int minor, attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
  GLYD_ASSIGN_OR_RETURN(const int pools, attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED));
  CudaDeviceInfo info{.index = index,
                      .name = name,
                      .capability = major * 10 + minor,
                      .total_bytes = static_cast<int64_t>(bytes)};
  GLYD_ASSIGN_OR_RETURN(info.multiprocessors, attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
  info.bytes_per_clock = BytesPerClock(index, info.multiprocessors);
  if (info.capability < cuda::kMinCapability) {
    info.lack =
        absl::StrCat("has compute capability ", major, ".", minor,
                     ", and Glyd needs compute capability 8.0 or later (GeForce RTX 30, A100 or "
                     "newer)");
  } else if (pools == 0) {
    info.lack =
        "has no memory pools, which Glyd needs; a virtual GPU gets them with unified memory";
  }
  info.supported = info.lack.empty();
  info.path = info.supported ? PathFor(info.capability) : "not supported";
  return info;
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
  int capability = 0;
  const CUresult error = cuda::FindCodeCapability(capability);
  if (error == CUDA_SUCCESS || error == CUDA_ERROR_OUT_OF_MEMORY) return {};
  if (errors::IsDeviceLost(cuda::ToStatus(error, ""))) {
    return {CudaProblem::kNoDevice, absl::StrCat("cuda:", device, " has failed in this process (",
                                                 cuda::ErrorText(error), "); restart the program")};
  }
  const bool old_driver = error == CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
  return {
      old_driver ? CudaProblem::kOldDriver : CudaProblem::kUnsupportedDevice,
      absl::StrCat("cuda:", device, " cannot load Glyd's kernels (", cuda::ErrorText(error), "); ",
                   old_driver ? absl::StrCat("install a driver for CUDA ", CUDA_VERSION / 1000, ".",
                                             CUDA_VERSION % 1000 / 10, " or later")
                              : "build Glyd for this GPU's architecture")};
}

}  // namespace

CudaSurvey SurveyCuda() {
  const cuda::DriverFunctions& driver = cuda::TheDriver();
  CudaSurvey survey{.driver_version = driver.version};
  if (survey.driver_version == 0) {
    return WithProblem(survey, CudaProblem::kNoDriver,
                       "no NVIDIA driver was found; a GPU needs driver 580 or later");
  }
  if (survey.driver_version / 1000 < CUDA_VERSION / 1000) {
    return WithProblem(survey, CudaProblem::kOldDriver,
                       absl::StrCat("the NVIDIA driver supports CUDA ",
                                    survey.driver_version / 1000, "; install driver 580 or later"));
  }
  if (const absl::Status complete = cuda::RequireDriver(); !complete.ok()) {
    return WithProblem(survey, CudaProblem::kOldDriver, std::string(complete.message()));
  }
  int count = 0;
  CUresult error = driver.initialised;
  if (error == CUDA_SUCCESS) error = driver.cuDeviceGetCount(&count);
  if (error != CUDA_SUCCESS) {
    return WithProblem(survey, CudaProblem::kNoDevice,
                       absl::StrCat("the NVIDIA driver offers no GPU (", cuda::ErrorText(error),
                                    "); check nvidia-smi and CUDA_VISIBLE_DEVICES"));
  }
  for (int index = 0; index < count; ++index) {
    if (const auto device = Describe(index); device.ok()) survey.devices.push_back(*device);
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
  return cuda::FreeBytes();
}

absl::StatusOr<double> MeasureReadCeiling(int device) {
  // Far more than any cache, and enough to drown a launch's own time.
  constexpr int64_t kBytes = int64_t{8} << 30;
  GLYD_ASSIGN_OR_RETURN(const int64_t free, FreeCudaBytes({.device = device}));
  const cuda::ScopedDevice current(device);
  GLYD_ASSIGN_OR_RETURN(const auto opened, cuda::Device::Open(device));
  return cuda::MeasureReading(*opened, std::min(kBytes, free / 2));
}

absl::StatusOr<double> MeasureBusRate(int device) {
  constexpr size_t kBytes = 128 << 20;
  const cuda::ScopedDevice current(device);
  GLYD_RETURN_IF_ERROR(current.status());
  GLYD_ASSIGN_OR_RETURN(const auto opened, cuda::Device::Open(device));
  return cuda::MeasureBus(*opened, kBytes);
}

}  // namespace glyd
