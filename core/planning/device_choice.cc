#include "core/planning/device_choice.h"

#include <charconv>

#include "absl/strings/str_cat.h"

namespace glyd {

absl::StatusOr<DeviceRequest> ParseDevice(std::string_view text) {
  if (text == "auto") return DeviceRequest{DeviceRequest::kAuto};
  if (text == "cpu") return DeviceRequest{DeviceRequest::kCpu};
  if (text == "cuda") return DeviceRequest{DeviceRequest::kCuda};
  if (constexpr std::string_view kPrefix = "cuda:"; text.starts_with(kPrefix)) {
    const char* end = text.data() + text.size();
    int index = -1;
    if (std::from_chars(text.data() + kPrefix.size(), end, index).ptr == end && index >= 0) {
      return DeviceRequest{DeviceRequest::kCuda, index};
    }
  }
  return errors::BadArgument("\"", std::string(text), "\" is not auto, cpu, cuda or cuda:N");
}

std::string DeviceChoice::name() const { return gpu ? absl::StrCat("cuda:", *gpu) : "cpu"; }

absl::StatusOr<DeviceChoice> ChooseDevice(const DeviceRequest& request, ExecutorOptions options) {
  if (request.kind == DeviceRequest::kCpu) return DeviceChoice{};
  return ChooseDevice(request, SurveyCuda(), [&](int device) {
    options.device = device;
    return TryCudaDevice(options);
  });
}

absl::StatusOr<DeviceChoice> ChooseDevice(const DeviceRequest& request, const CudaSurvey& survey,
                                          absl::FunctionRef<CudaObstacle(int)> try_device) {
  CudaObstacle obstacle{survey.problem, survey.advice};
  for (const CudaDeviceInfo& device : survey.devices) {
    if (request.index.value_or(device.index) != device.index) continue;
    if (device.supported) {
      obstacle = try_device(device.index);
      if (obstacle.problem != CudaProblem::kNone) continue;
      return DeviceChoice{.gpu = device.index,
                          .capability = device.capability,
                          .bytes_per_clock = device.bytes_per_clock};
    }
    if (request.index) obstacle = {CudaProblem::kUnsupportedDevice, device.Refusal()};
  }
  if (obstacle.problem == CudaProblem::kNone) {
    return errors::Unavailable("there is no cuda:", request.index.value_or(0),
                               "; the number of GPUs is ", survey.devices.size());
  }
  if (request.kind == DeviceRequest::kCuda) return errors::Unavailable(obstacle.advice);
  return DeviceChoice{.problem = obstacle.problem, .advice = obstacle.advice};
}

}  // namespace glyd
