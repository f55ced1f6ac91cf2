// What a caller gets from a GPU or a driver that cannot serve.
#include <cstdlib>

#include "tests/core/api/harness.h"
#include "tests/dispatch/gpu/fake_runtime.h"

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
  card.making_a_context = cudaErrorDevicesUnavailable;
  ExpectTheCpu(card, GLYD_CPU_NO_GPU, "exclusive mode");
}

TEST(Obstacle, AGpuThatCannotLoadTheCode) {
  Card card = WorkingCard();
  card.loading_code = cudaErrorNoKernelImageForDevice;
  ExpectTheCpu(card, GLYD_CPU_UNSUPPORTED_GPU, "build Glyd for this GPU");
  card.loading_code = cudaErrorUnsupportedPtxVersion;
  ExpectTheCpu(card, GLYD_CPU_OLD_DRIVER, "install a driver for CUDA 13");
  card.loading_code = cudaErrorIllegalAddress;
  ExpectTheCpu(card, GLYD_CPU_NO_GPU, "restart the program");
}

// In a process of its own, because the driver's functions are looked up once.
TEST(Obstacle, ADriverThatLacksAFunction) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto check = [] {
    Card card = WorkingCard();
    card.missing_function = "cuTensorMapEncodeTiled";
    ExpectTheCpu(card, GLYD_CPU_OLD_DRIVER, card.missing_function);
    std::exit(HasFailure());
  };
  EXPECT_EXIT(check(), testing::ExitedWithCode(0), "");
}

TEST(Obstacle, AFullGpuIsOutOfMemoryAndNoReasonForTheCpu) {
  Card card = WorkingCard();
  card.making_a_context = cudaErrorMemoryAllocation;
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

TEST(Obstacle, OnlyAnErrorThatEndsTheContextLosesTheDevice) {
  InsertCard(WorkingCard());
  const auto model = LoadByDefault();
  const auto sequence = NewSequence(model, {1, 2, 3});
  const auto compute_after = [&](cudaError_t error) {
    FailLaunch(2, error);
    return Take(glyd_sequence_compute(sequence, Options({{"reuse", 0}}))).code;
  };
  EXPECT_EQ(compute_after(cudaErrorStreamCaptureUnsupported), GLYD_ERROR_INTERNAL);
  EXPECT_EQ(compute_after(cudaErrorLaunchOutOfResources), GLYD_ERROR_INTERNAL);
  EXPECT_EQ(compute_after(cudaSuccess), GLYD_OK);
  EXPECT_EQ(compute_after(cudaErrorIllegalAddress), GLYD_ERROR_DEVICE_LOST);
  EXPECT_EQ(compute_after(cudaSuccess), GLYD_ERROR_DEVICE_LOST);
  FailLaunch(-1, cudaSuccess);
}

}  // namespace
}  // namespace glyd
