// The families with operations of their own, under verification, fingerprints and planning.
#include <cmath>
#include <set>

#include "absl/strings/str_cat.h"
#include "core/cache/fingerprint.h"
#include "core/checkpoint/checkpoint.h"
#include "core/planning/load_plan.h"
#include "core/verify/model_part.h"
#include "core/verify/verify.h"
#include "graphs/cpu/cpu_backend.h"
#include "tests/support/devices.h"
#include "tests/support/reference_logits.h"
#include "tests/support/testing.h"

namespace glyd {
namespace {

using testing::HasSubstr;

class FamilyTest : public testing::TestWithParam<const char*> {
 protected:
  // Those after one token.
  static std::vector<float> LogitsOf(const ModelSpec& spec, const WeightSource& source) {
    const auto executor = LoadCpuExecutor(spec, source, {.context = 1, .threads = 1}).value();
    for (const PageKind kind : kPageKinds) {
      EXPECT_OK(executor->SetPages(0, kind, 0, {executor->AllocatePage(kind).value()}));
    }
    std::vector<float> logits(spec.vocabulary);
    const int32_t token = 0;
    EXPECT_OK(executor->Prefill(
        {{PromptChunk{.tokens = {&token, 1}, .logits = absl::MakeSpan(logits)}}}));
    return logits;
  }

  const std::unique_ptr<Checkpoint> model_ =
      Checkpoint::Open(ReferenceModelNamed(GetParam()).folder).value();
  const ModelSpec& spec_ = model_->spec();
};

const auto kFamilies =
    testing::Values("qwen3_5", "gemma3", "gemma3_text_both_ways", "gemma4", "gemma4_unified",
                    "olmo3", "qwen3_moe", "qwen3_5_moe", "gemma4_experts", "granitemoe");
INSTANTIATE_TEST_SUITE_P(, FamilyTest, kFamilies, [](const auto& info) { return info.param; });

class FamilyVerifyTest : public testing::TestWithParam<std::tuple<TestDevice, const char*>> {
 protected:
  void SetUp() override { RequireDevice(std::get<0>(GetParam())); }
};
INSTANTIATE_TEST_SUITE_P(, FamilyVerifyTest,
                         testing::Combine(testing::Values(kTestCpu, kTestCuda, kTestCudaPortable),
                                          kFamilies),
                         [](const auto& info) {
                           return absl::StrCat(std::get<1>(info.param), "_",
                                               std::get<0>(info.param).name);
                         });

TEST_P(FamilyVerifyTest, PassesWholeAndALayerAtATime) {
  const auto& [device, name] = GetParam();
  const auto model = Checkpoint::Open(ReferenceModelNamed(name).folder).value();
  const ModelSpec& spec = model->spec();
  LoadOptions load{.device = {device.cuda ? DeviceRequest::kCuda : DeviceRequest::kCpu}};
  load.executor.max_capability = device.max_capability;
  load.executor.memory_budget = 1;
  const absl::Status refused = Verify(spec, *model, load, {}).status();
  const int64_t least = std::stoll(std::string(refused.GetPayload("needed_bytes").value()));
  for (const int64_t budget : {int64_t{0}, least}) {
    load.executor.memory_budget = budget;
    ASSERT_OK_AND_ASSIGN(const Verdict verdict, Verify(spec, *model, load, {}));
    EXPECT_TRUE(verdict.ok) << verdict.report;
    EXPECT_EQ(verdict.report.find("the whole model") != std::string::npos, budget == 0);
    EXPECT_THAT(verdict.report, HasSubstr(spec.causal ? "order     same" : "order     skipped"));
    EXPECT_THAT(verdict.report, testing::Not(HasSubstr("warning")));
  }
}

TEST_P(FamilyTest, ANanInAnyTensorReachesTheLogits) {
  class Spoilt : public WeightSource {
   public:
    Spoilt(const WeightSource& sound, std::string name) : sound_(sound), name_(std::move(name)) {}
    absl::Status Read(const TensorInfo& tensor, int64_t first,
                      absl::Span<Bf16> out) const override {
      GLYD_RETURN_IF_ERROR(sound_.Read(tensor, first, out));
      if (tensor.name == name_ && first == 0) out[0] = ToBf16(NAN);
      return absl::OkStatus();
    }

   private:
    const WeightSource& sound_;
    const std::string name_;
  };
  ModelSpec spec = spec_;
  for (LayerSpec& layer : spec.layers) {
    if (layer.experts) layer.experts->chosen = layer.experts->router.rows;
  }
  for (const TensorInfo& tensor : ListTensors(spec)) {
    EXPECT_THAT(LogitsOf(spec, Spoilt(*model_, tensor.name)), testing::Contains(testing::IsNan()))
        << tensor.name;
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
