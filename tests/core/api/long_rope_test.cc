// LongRoPE's factors are chosen when a model loads, by the context that is asked for.
#include "tests/core/api/harness.h"
#include "tests/support/reference_logits.h"

namespace glyd {
namespace {

class LongRopeTest : public ApiTest {
 protected:
  const ReferenceModel& reference_ =
      ReferenceModelNamed("phi3_partial");  // trained for 32 of 4,096
};
GLYD_ON_DEVICES(LongRopeTest, kTestCpu, kTestCuda);

TEST_P(LongRopeTest, TheContextIsTheTrainedOneUnlessMoreIsAskedFor) {
  EXPECT_EQ(FactsOf(Load({}, reference_.folder)).Int("context"), 32);
  const auto model = Load({{"context", 4096}}, reference_.folder);
  EXPECT_LE(reference_.RelativeError(LogitsOf(model, reference_.tokens, 10)),
            reference_.bf16_error);

  Owned<glyd_facts> facts;
  const std::string name_of_folder = reference_.folder.string();
  const char* const folder = name_of_folder.c_str();
  Must(glyd_model_estimate(folder, OptionsToLoad({{"context", 4096}}), facts.out()));
  EXPECT_EQ(FactsOf(facts).Int("context"), 4096);
  EXPECT_TRUE(
      FailsWith(glyd_model_estimate(folder, OptionsToLoad({{"context", 4097}}), facts.out()),
                GLYD_ERROR_CONTEXT, "4096"));
}

TEST_P(LongRopeTest, AConversationSavedWithTheShortFactorsGoesOnWithTheLongOnes) {
  const ScratchFolder scratch;
  const std::string path = (scratch.path() / "saved").string();
  const Tokens prompt = RandomTokens(20, 1, 90);
  const auto first = NewSequence(Load({{"context", 32}}, reference_.folder), prompt);
  const std::vector<float> with_short_factors = NextLogits(first);
  Must(glyd_sequence_save(first, path.c_str(), nullptr));

  const auto model = Load({{"context", 33}}, reference_.folder);
  Owned<glyd_sequence> restored;
  Must(glyd_sequence_restore(model, path.c_str(), nullptr, restored.out()));
  EXPECT_EQ(NextLogits(restored), NextLogits(NewSequence(model, prompt)));
  EXPECT_NE(NextLogits(restored), with_short_factors);
}

}  // namespace
}  // namespace glyd
