// From the device that a caller asks for to the one that a model gets.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "graphs/cuda/cuda_backend.h"
#include "kernels/base/status.h"

namespace glyd {

struct DeviceRequest {
  enum Kind { kAuto, kCpu, kCuda };

  Kind kind = kAuto;
  std::optional<int> index;
};

// "auto", "cpu", "cuda" or "cuda:N".
absl::StatusOr<DeviceRequest> ParseDevice(std::string_view text);

struct DeviceChoice {
  std::optional<int> gpu;                    // none for the CPU
  CudaProblem problem = CudaProblem::kNone;  // why the CPU stands in for a GPU
  std::string advice;
  int capability = 0;  // these two are the GPU's, as in CudaDeviceInfo
  double bytes_per_clock = 0;

  std::string name() const;
};

// A request for the CPU leaves CUDA untouched.
absl::StatusOr<DeviceChoice> ChooseDevice(const DeviceRequest& request, ExecutorOptions options);

// The choice of a request that is not for the CPU, on the machine that `survey` describes.
absl::StatusOr<DeviceChoice> ChooseDevice(const DeviceRequest& request, const CudaSurvey& survey,
                                          absl::FunctionRef<CudaObstacle(int)> try_device);

}  // namespace glyd
