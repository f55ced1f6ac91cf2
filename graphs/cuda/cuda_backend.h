// The CUDA back end's door. It needs no CUDA header, and a build without nvcc has it too.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "graphs/executor.h"
#include "graphs/round_trip.h"
#include "graphs/step.h"
#include "graphs/weight_source.h"

namespace glyd {

// Why there is no GPU to run on.
enum class CudaProblem { kNone, kNotBuilt, kNoDriver, kOldDriver, kNoDevice, kUnsupportedDevice };

struct CudaDeviceInfo {
  int index = 0;
  std::string name;
  int capability = 0;  // 90 for 9.0
  int multiprocessors = 0;
  int64_t total_bytes = 0;
  bool supported = false;
  std::string lack;            // if it is not, what it lacks
  std::string path;            // the kernels that it gets, in words
  double bytes_per_clock = 0;  // that its memory can give a multiprocessor; 0 if it does not say

  std::string Refusal() const {
    return "cuda:" + std::to_string(index) + " (" + name + ") " + lack;
  }
};

struct CudaObstacle {
  CudaProblem problem = CudaProblem::kNone;
  std::string advice;  // the problem, and what to do about it
};

struct CudaSurvey {
  int driver_version = 0;  // the CUDA version that the driver supports: 13000 for 13.0
  std::vector<CudaDeviceInfo> devices;
  CudaProblem problem = CudaProblem::kNone;  // kNone where some device is supported
  std::string advice;                        // the problem, and what to do about it
};

// Creates no context on any device.
CudaSurvey SurveyCuda();

// What a survey cannot see: whether the options' device admits this process and loads Glyd's code.
// A device that is only full is no obstacle. The context that the options need stays.
CudaObstacle TryCudaDevice(const ExecutorOptions& options);
// The same, leaving no new context on the device.
CudaObstacle TryCudaDeviceInPassing(int device);

// Opens cuBLASLt, which can take a second. kUnavailable says what is missing.
absl::StatusOr<int64_t> CublasLtVersion();

// On the options' device, once it has the context that they need.
absl::StatusOr<int64_t> FreeCudaBytes(const ExecutorOptions& options);

// The bytes a second that a kernel which only reads can stream from the device's memory.
absl::StatusOr<double> MeasureReadCeiling(int device);
// The bytes a second that the device's copy engine brings from pinned host memory.
absl::StatusOr<double> MeasureBusRate(int device);

// What the executor takes on a GPU of that compute capability. It needs none to be there.
MemoryNeeds CudaMemoryNeeds(const Step& step, const ExecutorOptions& options, int capability);

absl::StatusOr<std::unique_ptr<Executor>> LoadCudaExecutor(const ModelSpec& spec,
                                                           const WeightSource& source,
                                                           const ExecutorOptions& options);

// For matrices of up to so many values, on the options' device and within their budget.
absl::StatusOr<std::unique_ptr<RoundTrip>> OpenCudaRoundTrip(const ExecutorOptions& options,
                                                             size_t values);

}  // namespace glyd
