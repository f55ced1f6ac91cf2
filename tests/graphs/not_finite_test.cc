// A weight that is not finite shows in the logits, whichever way they are computed.
#include <algorithm>
#include <cmath>

#include "tests/graphs/driver.h"
#include "tests/support/families.h"

namespace glyd {
namespace {

// The first value of one tensor is replaced.
class SpoiltWeights : public WeightSource {
 public:
  SpoiltWeights(const WeightSource& sound, std::string name, float value)
      : sound_(sound), name_(std::move(name)), value_(value) {}

  absl::Status Read(const TensorInfo& tensor, int64_t first, absl::Span<Bf16> out) const override {
    GLYD_RETURN_IF_ERROR(sound_.Read(tensor, first, out));
    if (tensor.name == name_ && first == 0) out[0] = ToBf16(value_);
    return absl::OkStatus();
  }

 private:
  const WeightSource& sound_;
  const std::string name_;
  const float value_;
};

class FamilyNotFiniteTest : public FamilyTest {
 protected:
  FamilyNotFiniteTest() {
    for (LayerSpec& layer : spec_.layers) {
      if (layer.experts) layer.experts->chosen = layer.experts->router.rows;
    }
  }

  Driver Load(const TestDevice& on, const WeightSource& source) const {
    return {on, spec_, source, {.graph = false, .context = 3, .threads = 1}};
  }

  static bool AllFinite(const Logits& logits) {
    return std::ranges::all_of(logits, [](float logit) { return std::isfinite(logit); });
  }

  ModelSpec spec_ = model_->spec();
};
GLYD_FOR_FAMILIES(FamilyNotFiniteTest, testing::ValuesIn(kFamiliesWithOwnOperations));

TEST_P(FamilyNotFiniteTest, ANanInAnyTensorReachesTheLogits) {
  for (const TensorInfo& tensor : ListTensors(spec_)) {
    const SpoiltWeights spoilt(*model_, tensor.name, NAN);
    EXPECT_THAT(Load(device(), spoilt).Prompt(0, 0, {0}), testing::Contains(testing::IsNan()))
        << tensor.name;
  }
}

// An activation may rightly flatten one, so not every infinity shows.
TEST_P(FamilyNotFiniteTest, AnInfinityShowsWhereItDoesOnTheCpuInPromptsAndStepsAlike) {
  const std::vector<int32_t> tokens = {0, 1, 2};
  int shown = 0;
  for (const TensorInfo& tensor : ListTensors(spec_)) {
    const SpoiltWeights spoilt(*model_, tensor.name, INFINITY);
    Driver driver = Load(device(), spoilt);
    const bool finite = AllFinite(driver.Run(tokens, {}));
    shown += !finite;
    if (spec_.causal) {
      EXPECT_EQ(AllFinite(driver.Run(tokens, {0}, 1)), finite) << tensor.name;
    }
    if (!device().cuda || !finite) continue;
    EXPECT_TRUE(AllFinite(Load(YardstickFor(device()), spoilt).Run(tokens, {}))) << tensor.name;
  }
  EXPECT_GT(shown, 0);
}

}  // namespace
}  // namespace glyd
