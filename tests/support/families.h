// Runs a suite on each back end, for each of some tiny checkpoints.
#pragma once

#include <memory>
#include <string>
#include <tuple>

#include "core/checkpoint/checkpoint.h"
#include "tests/support/devices.h"
#include "tests/support/reference_logits.h"

namespace glyd {

inline const std::string kFamiliesWithOwnOperations[] = {
    "qwen3_5", "gemma3",    "gemma3_text_both_ways", "gemma4",         "gemma4_unified",
    "olmo3",   "qwen3_moe", "qwen3_5_moe",           "gemma4_experts", "granitemoe"};

class FamilyTest : public testing::TestWithParam<std::tuple<TestDevice, std::string>> {
 protected:
  void SetUp() override { RequireDevice(device()); }
  static const TestDevice& device() { return std::get<0>(GetParam()); }

  const std::unique_ptr<Checkpoint> model_ =
      Checkpoint::Open(ReferenceModelNamed(std::get<1>(GetParam())).folder).value();
};

}  // namespace glyd

// The tests are named Suite.Test/gemma3_cpu and so on.
#define GLYD_FOR_FAMILIES(suite, names)                                                            \
  INSTANTIATE_TEST_SUITE_P(                                                                        \
      , suite,                                                                                     \
      testing::Combine(                                                                            \
          testing::Values(::glyd::kTestCpu, ::glyd::kTestCuda, ::glyd::kTestCudaPortable), names), \
      [](const auto& info) {                                                                       \
        return std::get<1>(info.param) + "_" + std::get<0>(info.param).name;                       \
      })
