// A weight that is NaN or infinite never gives a token or a score.
#include <cmath>

#include "core/api/model_from_source.h"
#include "tests/core/api/harness.h"
#include "tests/support/random_model.h"

namespace glyd {
namespace {

constexpr RandomShape kSmall{
    .hidden = 40, .intermediate = 50, .heads = 2, .kv_heads = 1, .head_size = 16};
constexpr int32_t kSpoiltToken = 7;

class SpoiltModel : public RandomModel {
 public:
  SpoiltModel(const TensorInfo& tensor, float value)
      : RandomModel(kSmall), tensor_(tensor), value_(value) {}

  absl::Status Read(const TensorInfo& tensor, int64_t first, absl::Span<Bf16> out) const override {
    GLYD_RETURN_IF_ERROR(RandomModel::Read(tensor, first, out));
    const int64_t index = (tensor.rows > 1 ? kSpoiltToken * tensor.columns : 0) + 3 - first;
    if (tensor.name == tensor_.name && index >= 0 && index < std::ssize(out)) {
      out[index] = ToBf16(value_);
    }
    return absl::OkStatus();
  }

 private:
  TensorInfo tensor_;
  float value_;
};

class NotFiniteTest : public ApiTest {
 protected:
  Owned<glyd_model> LoadFrom(const RandomModel& weights) {
    Owned<glyd_model> model;
    Must(LoadModelFromSource(weights.spec(), weights, OptionsToLoad({{"context", 64}}),
                             model.out()));
    return model;
  }

  static testing::AssertionResult IsRefused(glyd_error* error) {
    return FailsWith(error, GLYD_ERROR_DAMAGED, "not finite");
  }

  const RandomModel sound_{kSmall};
};
GLYD_ON_EVERY_DEVICE(NotFiniteTest);

TEST_P(NotFiniteTest, ANanInAnyTensorIsAnError) {
  const Tokens prompt = {kSpoiltToken, 1, 2, 3};
  for (const TensorInfo& tensor : ListTensors(sound_.spec())) {
    SCOPED_TRACE(tensor.name);
    const auto model = LoadFrom(SpoiltModel(tensor, NAN));
    const auto sequence = NewSequence(model, prompt);
    const Heard heard = Listen(Start(sequence, Options(Drawing(3))));
    EXPECT_EQ(heard.tokens, Tokens());
    EXPECT_EQ(heard.error.code, GLYD_ERROR_DAMAGED);
    EXPECT_THAT(heard.error.message, testing::HasSubstr("NaN"));

    int32_t token = 0;
    EXPECT_TRUE(IsRefused(
        glyd_sequence_sample(NewSequence(model, {kSpoiltToken}), nullptr, 0, nullptr, &token)));
    std::array<float, 3> scores{};
    size_t count = 0;
    EXPECT_TRUE(IsRefused(glyd_score(model, prompt.data(), 4, nullptr, scores.data(), 3, &count)));
    // Logits are given as they are, for finding the fault.
    EXPECT_THAT(NextLogits(sequence), testing::Contains(testing::IsNan()));
  }
}

TEST_P(NotFiniteTest, SoIsAnInfiniteWeightOrOneWhoseSquareOverflows) {
  const auto sample = [&](const TensorInfo& tensor, float value) {
    int32_t token = 0;
    return glyd_sequence_sample(
        NewSequence(LoadFrom(SpoiltModel(tensor, value)), {kSpoiltToken, 1, 2}), nullptr, 0,
        nullptr, &token);
  };
  for (const TensorInfo& tensor : ListTensors(sound_.spec())) {
    if (tensor.layer > 0) break;
    EXPECT_TRUE(IsRefused(sample(tensor, INFINITY))) << tensor.name;
    EXPECT_TRUE(IsRefused(sample(tensor, -INFINITY))) << tensor.name;
  }
  const LayerSpec& layer = sound_.spec().layers[1];
  for (const Linear& linear :
       {layer.attention.query, layer.attention.key, layer.attention.output, layer.mlp.down}) {
    EXPECT_TRUE(IsRefused(sample(linear.weight, 1e30f))) << linear.weight.name;
  }
}

TEST_P(NotFiniteTest, ASequenceThatNeverMeetsTheNanIsUnharmed) {
  const auto options = Options(Drawing(40));
  Must(glyd_options_set_bias(options, kSpoiltToken, -INFINITY));
  const Heard expected = Listen(Start(NewSequence(LoadFrom(sound_), {1, 2}), options));
  ASSERT_EQ(expected.tokens.size(), 40);

  const auto model = LoadFrom(SpoiltModel(sound_.spec().embedding, NAN));
  spy_.Hold("SetSampling");
  const auto spoilt = Start(NewSequence(model, {kSpoiltToken}), options);
  const auto beside = Start(NewSequence(model, {1, 2}), options);
  spy_.Release();
  EXPECT_EQ(Listen(spoilt).error.code, GLYD_ERROR_DAMAGED);
  EXPECT_EQ(Listen(beside), expected);
  EXPECT_EQ(Listen(Start(NewSequence(model, {1, 2}), options)), expected);
}

}  // namespace
}  // namespace glyd
