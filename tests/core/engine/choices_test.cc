// The engine's choices that need no model: which device, and which guesses.
#include "core/engine/device_choice.h"
#include "core/engine/speculation.h"
#include "tests/support/testing.h"

namespace glyd {
namespace {

using testing::ElementsAre;
constexpr auto kUnavailable = absl::StatusCode::kUnavailable;

absl::StatusOr<DeviceChoice> Choose(const char* device, const CudaSurvey& survey) {
  return ChooseDevice(ParseDevice(device).value(), survey);
}

TEST(DeviceChoiceTest, EachProblemIsAReasonForAutoAndAnErrorForCuda) {
  for (const CudaProblem problem :
       {CudaProblem::kNotBuilt, CudaProblem::kNoDriver, CudaProblem::kOldDriver,
        CudaProblem::kNoDevice, CudaProblem::kUnsupportedDevice}) {
    const CudaSurvey survey{.problem = problem, .advice = "what to do"};
    ASSERT_OK_AND_ASSIGN(const DeviceChoice choice, Choose("auto", survey));
    EXPECT_EQ(choice.name(), "cpu");
    EXPECT_EQ(choice.problem, problem);
    EXPECT_EQ(choice.advice, "what to do");
    EXPECT_THAT(Choose("cuda", survey), Fails(kUnavailable, "what to do"));
  }
}

TEST(DeviceChoiceTest, AnUnsupportedGpuIsPassedOverUnlessItIsNamed) {
  const CudaSurvey survey{.devices = {{.index = 0, .name = "old", .capability = 75},
                                      {.index = 1, .supported = true},
                                      {.index = 2, .supported = true}}};
  EXPECT_EQ(Choose("auto", survey).value().name(), "cuda:1");
  EXPECT_EQ(Choose("cuda", survey).value().name(), "cuda:1");
  EXPECT_EQ(Choose("cuda:2", survey).value().name(), "cuda:2");
  EXPECT_THAT(Choose("cuda:0", survey), Fails(kUnavailable, "7.5"));
  EXPECT_THAT(Choose("cuda:3", survey), Fails(kUnavailable, "no cuda:3"));
  for (const char* wrong : {"gpu", "cuda:", "cuda:1x", "cuda:-1", "cuda:99999999999"}) {
    EXPECT_THAT(ParseDevice(wrong), Fails(absl::StatusCode::kInvalidArgument, wrong));
  }
}

TEST(LookupTest, FollowsTheLongestAndThenTheLatestMatch) {
  const auto guess = [](const std::vector<int32_t>& tokens) {
    return NewLookupDrafter()->Guess(tokens, 3);
  };
  EXPECT_THAT(guess({1, 2, 3, 4, 5, 6, 9, 2, 3, 7, 1, 2, 3}), ElementsAre(4, 5, 6));
  EXPECT_THAT(guess({2, 3, 4, 2, 3, 5, 6, 2, 3}), ElementsAre(5, 6, 2));
  EXPECT_THAT(guess({1, 2, 1, 2}), ElementsAre(1, 2, 1));
  EXPECT_THAT(guess({1, 2, 3, 2}), ElementsAre());
  EXPECT_THAT(guess({1}), ElementsAre());
}

}  // namespace
}  // namespace glyd
