// Runs a suite on each back end. A program that includes this links both.
//
//   class PromptTest : public DeviceTest {};
//   GLYD_ON_EVERY_DEVICE(PromptTest);
//   TEST_P(PromptTest, Works) { ... device().Load(spec, source, options) ... }
#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cstdlib>
#include <memory>
#include <ostream>

#include "graphs/cpu/cpu_backend.h"
#include "graphs/cuda/cuda_backend.h"

namespace glyd {

struct TestDevice {
  const char* name;
  bool cuda = false;
  int max_capability = 0;
  bool float_inputs = false;  // the CPU leaves its bf16 instructions unused

  absl::StatusOr<std::unique_ptr<Executor>> Load(const ModelSpec& spec, const WeightSource& source,
                                                 ExecutorOptions options) const {
    options.max_capability = max_capability;
    if (cuda) return LoadCudaExecutor(spec, source, options);
    // A matrix keeps the instructions that it was loaded with.
    if (float_inputs) hwy::DisableTargets(HWY_AVX3_DL);
    auto executor = LoadCpuExecutor(spec, source, options);
    if (float_inputs) hwy::DisableTargets(0);
    return executor;
  }
};

inline void PrintTo(const TestDevice& device, std::ostream* out) { *out << device.name; }

inline constexpr TestDevice kTestCpu{"cpu"};
inline constexpr TestDevice kTestCuda{"cuda", true};
inline constexpr TestDevice kTestCudaPortable{"cuda_portable", true, 80};

// What a device is compared with. For a GPU it is the CPU at its most accurate, on any processor.
inline TestDevice YardstickFor(const TestDevice& device) {
  return {.name = "cpu", .float_inputs = device.cuda};
}

// For SetUp. Without a GPU it skips the test, or fails it where GLYD_REQUIRE_GPU is set.
inline void RequireDevice(const TestDevice& device) {
  if (!device.cuda) return;
  static const CudaSurvey survey = SurveyCuda();
  if (survey.problem == CudaProblem::kNone) return;
  if (std::getenv("GLYD_REQUIRE_GPU") != nullptr) FAIL() << survey.advice;
  GTEST_SKIP() << survey.advice;
}

class DeviceTest : public testing::TestWithParam<TestDevice> {
 protected:
  void SetUp() override { RequireDevice(device()); }
  static const TestDevice& device() { return GetParam(); }
};

}  // namespace glyd

// The tests are named Suite.Test/cpu, Suite.Test/cuda and Suite.Test/cuda_portable.
#define GLYD_ON_DEVICES(suite, ...) \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Values(__VA_ARGS__), testing::PrintToStringParamName())
#define GLYD_ON_EVERY_GPU_PATH(suite) \
  GLYD_ON_DEVICES(suite, ::glyd::kTestCuda, ::glyd::kTestCudaPortable)
#define GLYD_ON_EVERY_DEVICE(suite) \
  GLYD_ON_DEVICES(suite, ::glyd::kTestCpu, ::glyd::kTestCuda, ::glyd::kTestCudaPortable)
