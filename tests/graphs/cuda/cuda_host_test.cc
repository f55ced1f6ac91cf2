// The CUDA back end at published models' widths, and inside a host that uses CUDA itself.
#include <cuda_runtime_api.h>

#include <atomic>
#include <thread>

#include "bench/synthetic/synthetic_weights.h"
#include "core/checkpoint/config.h"
#include "tests/graphs/driver.h"
#include "tests/support/testing.h"

namespace glyd {
namespace {

class CudaHostTest : public DeviceTest {};
GLYD_ON_EVERY_GPU_PATH(CudaHostTest);

// Layers repeat, so two of them show every shape.
TEST_P(CudaHostTest, PublishedShapesNeedNoFallbackAndAgreeWithCublasLt) {
  TEST_DATA_OR_SKIP(data);
  const std::vector<int32_t> tokens = {5, 900, 31999, 17, 4, 20000, 8, 1, 77, 12345, 6, 300};
  int served = 0;
  for (const auto& entry : std::filesystem::directory_iterator(data / "configs")) {
    SCOPED_TRACE(entry.path().filename());
    absl::StatusOr<ModelSpec> spec = ReadModelSpec(entry.path());
    if (absl::IsUnimplemented(spec.status())) continue;
    ASSERT_OK(spec);
    spec->layers = 2;
    spec->windows.resize(2);
    const SyntheticWeights model(*spec);
    Driver own(device(), model, {.context = 64});
    const Logits logits = own.Run(tokens, {10});
    EXPECT_EQ(own->facts().fallbacks, 0);
    EXPECT_EQ(own->facts().plain_matrices, 0);
    EXPECT_EQ(own->facts().graph_launches, 2);
    Driver exact(device(), model, {.matmul = Matmul::kCublasLt, .context = 64});
    EXPECT_TRUE(WithinRounding(logits, exact.Run(tokens, {10}), spec->vocabulary));
    ++served;
  }
  EXPECT_GE(served, 11);
}

TEST_P(CudaHostTest, AThreadThatAllocatesAndSynchronisesChangesNothing) {
  const RandomModel model;
  const std::vector<int32_t> tokens = model.Tokens(100);
  for (const Matmul matmul : Matmuls(device())) {
    SCOPED_TRACE(Name(matmul));
    const Logits alone = Driver(device(), model, {.matmul = matmul}).Run(tokens, {70});
    std::atomic<int> rounds = 0;
    std::atomic<int> host_failures = 0;
    const std::jthread host([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); ++rounds) {
        void* memory = nullptr;
        host_failures += cudaMalloc(&memory, 1 << 20) != cudaSuccess;
        host_failures += cudaDeviceSynchronize() != cudaSuccess;
        host_failures += cudaFree(memory) != cudaSuccess;
      }
    });
    while (rounds == 0) std::this_thread::yield();
    for (int load = 0; load < 2; ++load) {
      Driver driver(device(), model, {.matmul = matmul});
      EXPECT_TRUE(SameBits(driver.Run(tokens, {70}), alone));
      const ExecutorFacts facts = driver->facts();
      EXPECT_EQ(facts.graph_launches, facts.no_graph_reason.empty() ? 30 : 0);
      // Only cuBLASLt's launches need a capture, which a synchronising thread can void.
      if (matmul == Matmul::kGlyd) {
        EXPECT_EQ(facts.no_graph_reason, "");
        EXPECT_EQ(host_failures, 0);
      }
    }
  }
}

TEST_P(CudaHostTest, LoadingAndFreeingGivesAllMemoryBack) {
  const RandomModel model(kWideShape);
  const auto load_and_run = [&] { Driver(device(), model).Run(model.Tokens(20), {16}); };
  load_and_run();
  ASSERT_OK_AND_ASSIGN(const int64_t before, FreeCudaBytes(0));
  for (int load = 0; load < 20; ++load) load_and_run();
  ASSERT_OK_AND_ASSIGN(const int64_t after, FreeCudaBytes(0));
  EXPECT_LT(before - after, 16 << 20);
}

}  // namespace
}  // namespace glyd
