// What a caller gets from a GPU or a driver that cannot serve.
#include <cstdlib>

#include "kernels/cuda/driver/context.h"
#include "tests/core/api/allocations.h"
#include "tests/core/api/harness.h"
#include "tests/dispatch/fake_driver/fake_driver.h"

namespace glyd {
namespace {

Card WorkingCard() { return {"NVIDIA H100 80GB HBM3", 90, 90, 132, 227 << 10}; }

Facts SystemFacts() {
  Owned<glyd_facts> facts;
  Must(glyd_system_facts(facts.out()));
  return FactsOf(facts);
}

Owned<glyd_model> LoadByDefault() {
  Owned<glyd_model> model;
  Must(glyd_model_load(kChatModel, nullptr, model.out()));
  return model;
}

void ExpectTheCpu(const Card& card, int reason, const std::string& words) {
  InsertCard(card);
  const Facts system = SystemFacts();
  EXPECT_EQ(system.Int("cpu_reason"), reason);
  EXPECT_THAT(system.Text("advice"), testing::HasSubstr(words));

  auto model = LoadByDefault();
  const Facts facts = FactsOf(model);
  EXPECT_EQ(facts.Text("device"), "cpu");
  EXPECT_EQ(facts.Int("cpu_reason"), reason);
  EXPECT_EQ(facts.Text("advice"), system.Text("advice"));
  EXPECT_EQ(Generate(NewSequence(model, {1}), Drawing(3)).tokens.size(), 3);
  EXPECT_TRUE(FailsWith(glyd_model_load(kChatModel, Options({{"device", "cuda"}}), model.out()),
                        GLYD_ERROR_UNAVAILABLE, words));
}

TEST(Obstacle, AGpuWithoutMemoryPools) {
  Card card = WorkingCard();
  card.memory_pools = false;
  ExpectTheCpu(card, GLYD_CPU_UNSUPPORTED_GPU, "memory pools");
}

TEST(Obstacle, AGpuThatAnotherProcessHolds) {
  Card card = WorkingCard();
  card.making_a_context = CUDA_ERROR_DEVICE_UNAVAILABLE;
  ExpectTheCpu(card, GLYD_CPU_NO_GPU, "exclusive mode");
}

TEST(Obstacle, AGpuThatCannotLoadTheCode) {
  Card card = WorkingCard();
  card.loading_code = CUDA_ERROR_NO_BINARY_FOR_GPU;
  ExpectTheCpu(card, GLYD_CPU_UNSUPPORTED_GPU, "build Glyd for this GPU");
  card.loading_code = CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
  ExpectTheCpu(card, GLYD_CPU_OLD_DRIVER, "install a driver for CUDA 13");
  card.loading_code = CUDA_ERROR_ILLEGAL_ADDRESS;
  ExpectTheCpu(card, GLYD_CPU_NO_GPU, "restart the program");
}

// In a process of its own, because the driver is opened once.
void ExpectTheCpuWith(const DriverTraits& driver, int reason, const std::string& words) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto check = [&] {
    InstallDriver(driver);
    ExpectTheCpu(WorkingCard(), reason, words);
    std::exit(testing::Test::HasFailure());
  };
  EXPECT_EXIT(check(), testing::ExitedWithCode(0), "");
}

TEST(Obstacle, TheToolkitsStubOfADriver) {
  ExpectTheCpuWith({.stub = true}, GLYD_CPU_NO_DRIVER, "no NVIDIA driver was found");
}

TEST(Obstacle, ADriverForAnOlderCuda) {
  ExpectTheCpuWith({.version = 12080}, GLYD_CPU_OLD_DRIVER, "supports CUDA 12");
}

TEST(Obstacle, ADriverThatLacksAFunction) {
  const std::string function = "cuTensorMapEncodeTiled";
  ExpectTheCpuWith({.missing_function = function}, GLYD_CPU_OLD_DRIVER, function);
}

TEST(Obstacle, ADriverWithoutAGpu) {
  ExpectTheCpuWith({.initialising = CUDA_ERROR_NO_DEVICE}, GLYD_CPU_NO_GPU, "offers no GPU");
}

TEST(Obstacle, AFullGpuIsOutOfMemoryAndNoReasonForTheCpu) {
  Card card = WorkingCard();
  card.making_a_context = CUDA_ERROR_OUT_OF_MEMORY;
  InsertCard(card);
  Owned<glyd_model> model;
  EXPECT_TRUE(FailsWith(glyd_model_load(kChatModel, nullptr, model.out()), GLYD_ERROR_MEMORY));
}

TEST(Obstacle, LookingForOneLeavesNoContext) {
  InsertCard(WorkingCard());
  EXPECT_EQ(SystemFacts().Int("cpu_reason"), GLYD_CPU_NOT_USED);
  EXPECT_EQ(Contexts(), 0);
  EXPECT_EQ(FactsOf(LoadByDefault()).Text("device"), "cuda:0");
  EXPECT_EQ(Contexts(), 1);
}

TEST(Obstacle, RunningOutOfHostMemoryLeavesTheThreadsCaptureMode) {
  Card held = WorkingCard();
  held.making_a_context = CUDA_ERROR_DEVICE_UNAVAILABLE;  // its message needs memory
  InsertCard(held);
  ASSERT_OK(cuda::RequireDriver());
  FailAllocation(0, /*lasting=*/false);
  EXPECT_THROW(cuda::ScopedDevice(0), std::bad_alloc);
  ASSERT_TRUE(StopFailingAllocations());
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  cuda::TheDriver().cuThreadExchangeStreamCaptureMode(&mode);
  EXPECT_EQ(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

TEST(Obstacle, AResetBetweenModelsIsNone) {
  for (int life = 0; life < 2; ++life) {
    InsertCard(WorkingCard());
    EXPECT_EQ(FactsOf(LoadByDefault()).Text("device"), "cuda:0");
  }
}

TEST(Obstacle, OnlyAnErrorThatEndsTheContextLosesTheDevice) {
  InsertCard(WorkingCard());
  const auto model = LoadByDefault();
  const auto sequence = NewSequence(model, {1, 2, 3});
  const auto compute_after = [&](CUresult error) {
    FailLaunch(2, error);
    return Take(glyd_sequence_compute(sequence, Options({{"reuse", 0}}))).code;
  };
  EXPECT_EQ(compute_after(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED), GLYD_ERROR_INTERNAL);
  EXPECT_EQ(compute_after(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES), GLYD_ERROR_INTERNAL);
  EXPECT_EQ(compute_after(CUDA_SUCCESS), GLYD_OK);
  EXPECT_EQ(compute_after(CUDA_ERROR_ILLEGAL_ADDRESS), GLYD_ERROR_DEVICE_LOST);
  EXPECT_EQ(compute_after(CUDA_SUCCESS), GLYD_ERROR_DEVICE_LOST);
  FailLaunch(-1, CUDA_SUCCESS);
}

}  // namespace
}  // namespace glyd
