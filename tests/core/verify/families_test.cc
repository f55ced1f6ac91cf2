// The families with operations of their own, under verification, fingerprints and planning.
#include <cmath>
#include <set>

#include "core/cache/fingerprint.h"
#include "core/checkpoint/checkpoint.h"
#include "core/planning/load_plan.h"
#include "core/verify/model_part.h"
#include "core/verify/verify.h"
#include "graphs/cpu/cpu_backend.h"
#include "tests/support/families.h"
#include "tests/support/reference_logits.h"
#include "tests/support/testing.h"

namespace glyd {
namespace {

using testing::HasSubstr;

class FamilyVerifyTest : public FamilyTest {};
GLYD_FOR_FAMILIES(FamilyVerifyTest, testing::ValuesIn(kFamiliesWithOwnOperations));

TEST_P(FamilyVerifyTest, PassesWholeAndALayerAtATime) {
  const ModelSpec& spec = model_->spec();
  LoadOptions load{.device = {device().cuda ? DeviceRequest::kCuda : DeviceRequest::kCpu}};
  load.executor.max_capability = device().max_capability;
  load.executor.memory_budget = 1;
  const absl::Status refused = Verify(spec, *model_, load, {}).status();
  const int64_t least = std::stoll(std::string(refused.GetPayload("needed_bytes").value()));
  for (const int64_t budget : {int64_t{0}, least}) {
    load.executor.memory_budget = budget;
    ASSERT_OK_AND_ASSIGN(const Verdict verdict, Verify(spec, *model_, load, {}));
    EXPECT_TRUE(verdict.ok) << verdict.report;
    EXPECT_EQ(verdict.report.find("the whole model") != std::string::npos, budget == 0);
    EXPECT_THAT(verdict.report, HasSubstr(spec.causal ? "order     same" : "order     skipped"));
    EXPECT_THAT(verdict.report, testing::Not(HasSubstr("warning")));
  }
}

TEST(FamilyFingerprintTest, TellsEachSettingThatNoTensorShows) {
  const auto model = Checkpoint::Open(ReferenceModelNamed("gemma4_experts").folder).value();
  const FingerprintedSource hashed(model->spec(), *model);
  ASSERT_OK(LoadCpuExecutor(model->spec(), hashed, {.context = 1}));
  void (*const changes[])(ModelSpec&) = {
      [](ModelSpec&) {},
      [](ModelSpec& spec) { spec.causal = false; },
      [](ModelSpec& spec) { spec.logits_cap = 0; },
      [](ModelSpec& spec) { spec.norm_offset = 1; },
      [](ModelSpec& spec) { spec.layers[1].mlp.gelu = false; },
      [](ModelSpec& spec) { spec.layers[1].attention.norms_values = false; },
      [](ModelSpec& spec) { spec.layers[1].attention.cache_layer = 0; },
      [](ModelSpec& spec) { spec.layers[1].experts.value().chosen = 1; },
      [](ModelSpec& spec) { spec.layers[1].experts.value().normalises = false; }};
  std::set<uint64_t> seen;
  for (const auto change : changes) {
    ModelSpec spec = model->spec();
    change(spec);
    seen.insert(hashed.Finish(spec).value().whole);
  }
  EXPECT_EQ(seen.size(), std::size(changes));
}

TEST(FamilyFingerprintTest, TellsTheLastBitOfAFloat32) {
  const auto model = Checkpoint::Open(ReferenceModelNamed("qwen3_5").folder).value();
  class Nudged : public verify::ModelPart {
   public:
    using ModelPart::ModelPart;
    absl::Status ReadFloats(const TensorInfo& tensor, absl::Span<float> out) const override {
      GLYD_RETURN_IF_ERROR(ModelPart::ReadFloats(tensor, out));
      out[0] = std::nextafter(out[0], 0.0f);
      return absl::OkStatus();
    }
  };
  const ModelSpec& spec = model->spec();
  const auto fingerprint = [&](const WeightSource& source) {
    const FingerprintedSource hashed(spec, source);
    EXPECT_OK(LoadCpuExecutor(spec, hashed, {.context = 1}));
    return hashed.Finish(spec).value().whole;
  };
  EXPECT_EQ(fingerprint(verify::ModelPart(spec, *model, {0, 2}, {0, 50})), fingerprint(*model));
  EXPECT_NE(fingerprint(Nudged(spec, *model, {0, 2}, {0, 50})), fingerprint(*model));
}

}  // namespace
}  // namespace glyd
