// The CUDA back end at published models' widths, and over many loads.
#include <cmath>

#include "bench/synthetic/synthetic_weights.h"
#include "core/families/config.h"
#include "core/verify/model_part.h"
#include "tests/graphs/driver.h"
#include "tests/support/testing.h"

namespace glyd {
namespace {

class CudaHostTest : public DeviceTest {};
GLYD_ON_EVERY_GPU_PATH(CudaHostTest);

// Layers repeat, so those up to the first that attends to every position show every shape.
int DistinctLayers(const ModelSpec& spec) {
  const auto full = std::ranges::find_if(spec.layers, [](const LayerSpec& layer) {
    return !layer.recurrence && layer.attention.window == 0;
  });
  return full == spec.layers.end() ? 2 : std::max<int>(2, full - spec.layers.begin() + 1);
}

TEST_P(CudaHostTest, PublishedShapesNeedNoFallbackAndAgreeWithCublasLt) {
  TEST_DATA_OR_SKIP(data);
  constexpr int kVocabulary = 32000;
  const std::vector<int32_t> tokens = {5, 900, 31999, 17, 4, 20000, 8, 1, 77, 12345, 6, 300};
  int served = 0;
  for (const auto& entry : std::filesystem::directory_iterator(data / "configs")) {
    SCOPED_TRACE(entry.path().filename());
    absl::StatusOr<ModelSpec> spec = ReadModelSpec(entry.path());
    if (spec.status().code() == errors::kUnsupported) continue;
    ASSERT_OK(spec);
    // Gemma 4 leaves this to its trained norms. Without it, every layer multiplies rounding errors.
    for (LayerSpec& layer : spec->layers) {
      if (!layer.recurrence) layer.attention.multiplier = 1 / std::sqrt(layer.attention.head_size);
    }
    const SyntheticWeights whole(*spec);
    const verify::ModelPart model(*spec, whole, {0, DistinctLayers(*spec)}, {0, kVocabulary});
    Driver own(device(), model, {.context = 64});
    const Logits logits = own.Run(tokens, {10});
    EXPECT_EQ(own->facts().fallbacks, 0);
    EXPECT_EQ(own->facts().plain_matrices, 0);
    EXPECT_EQ(own->facts().graph_launches, 2);
    ++served;
    if (spec->layers[0].experts) continue;  // other rounding may choose other experts
    Driver exact(device(), model, {.matmul = Matmul::kCublasLt, .context = 64});
    EXPECT_TRUE(WithinRounding(logits, exact.Run(tokens, {10}), kVocabulary));
  }
  EXPECT_GE(served, 20);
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
