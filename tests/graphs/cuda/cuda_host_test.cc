// The CUDA back end at published models' widths, and over many loads.
#include "bench/synthetic/synthetic_weights.h"
#include "core/families/config.h"
#include "graphs/gpu_support.h"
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
    if (spec.status().code() == errors::kUnsupported) continue;
    ASSERT_OK(spec);
    if (!CheckGpuSupport(*spec).ok()) continue;
    spec->layers.resize(2);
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

TEST_P(CudaHostTest, LoadingAndFreeingGivesAllMemoryBack) {
  const RandomModel model(kWideShape);
  const auto load_and_run = [&] { Driver(device(), model).Run(model.Tokens(20), {16}); };
  load_and_run();
  ASSERT_OK_AND_ASSIGN(const int64_t before, FreeCudaBytes({}));
  for (int load = 0; load < 20; ++load) load_and_run();
  ASSERT_OK_AND_ASSIGN(const int64_t after, FreeCudaBytes({}));
  EXPECT_LT(before - after, 16 << 20);
}

}  // namespace
}  // namespace glyd
