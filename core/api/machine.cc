// The library's version, the driver and the devices.
#include "core/api/boundary.h"
#include "graphs/cuda/cuda_backend.h"
#include "kernels/base/os_process.h"

namespace glyd {
namespace {

void DescribeGpu(const CudaDeviceInfo& gpu, glyd_facts& facts) {
  facts.AddText("device", DeviceChoice{.gpu = gpu.index}.name());
  facts.AddText("name", gpu.name);
  facts.AddInt("supported", gpu.supported);
  facts.AddText("path", gpu.path);
  facts.AddInt("processors", gpu.multiprocessors);
  facts.AddInt("capability", gpu.capability);
  facts.AddInt("total_bytes", gpu.total_bytes);
}

void DescribeCpu(glyd_facts& facts) {
  facts.AddText("device", DeviceChoice{}.name());
  facts.AddText("name", "CPU");
  facts.AddInt("supported", 1);
  facts.AddText("path", "vectorised kernels, threaded");
  facts.AddInt("processors", UsableProcessors());
}

}  // namespace

int32_t CpuReason(CudaProblem problem) {
  switch (problem) {
    case CudaProblem::kNone:
      break;
    case CudaProblem::kNotBuilt:
      return GLYD_CPU_NOT_BUILT;
    case CudaProblem::kNoDriver:
      return GLYD_CPU_NO_DRIVER;
    case CudaProblem::kOldDriver:
      return GLYD_CPU_OLD_DRIVER;
    case CudaProblem::kNoDevice:
      return GLYD_CPU_NO_GPU;
    case CudaProblem::kUnsupportedDevice:
      return GLYD_CPU_UNSUPPORTED_GPU;
  }
  return GLYD_CPU_NOT_USED;
}

extern "C" {

GLYD_API const char* glyd_version(void) { return GLYD_VERSION_TEXT; }

GLYD_API glyd_error* glyd_system_facts(glyd_facts** facts) {
  return AnswerWith(facts, [](glyd_facts& made) -> absl::Status {
    const CudaSurvey survey = SurveyCuda();
    GLYD_ASSIGN_OR_RETURN(const DeviceChoice choice,
                          ChooseDevice({}, survey, TryCudaDeviceInPassing));
    made.AddInt("driver_version", survey.driver_version);
    made.AddInt("cpu_reason", CpuReason(choice.problem));
    made.AddText("advice", choice.advice);
    const absl::StatusOr<int64_t> cublaslt =
        choice.gpu ? CublasLtVersion() : errors::Unavailable("it needs a usable GPU");
    made.AddInt("cublaslt_version", cublaslt.value_or(0));
    made.AddText("cublaslt_advice", std::string(cublaslt.status().message()));
    return absl::OkStatus();
  });
}

GLYD_API glyd_error* glyd_device_count(size_t* count) {
  return Answer([&] {
    GLYD_REQUIRE(count);
    *count = SurveyCuda().devices.size() + 1;
    return absl::OkStatus();
  });
}

GLYD_API glyd_error* glyd_device_facts(size_t index, glyd_facts** facts) {
  return AnswerWith(facts, [&](glyd_facts& made) {
    const std::vector<CudaDeviceInfo> gpus = SurveyCuda().devices;
    if (index > gpus.size()) {
      return errors::BadArgument("there is no device ", index, ": the last is ", gpus.size());
    }
    if (index < gpus.size()) {
      DescribeGpu(gpus[index], made);
    } else {
      DescribeCpu(made);
    }
    return absl::OkStatus();
  });
}

}  // extern "C"
}  // namespace glyd
