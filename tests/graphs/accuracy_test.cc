// The logits are right: against transformers, and at lengths and widths that it has not recorded.
#include <iostream>
#include <tuple>

#include "bench/witness/plain_forward.h"
#include "core/checkpoint/checkpoint.h"
#include "tests/graphs/driver.h"
#include "tests/support/reference_logits.h"

namespace glyd {
namespace {

void ExpectAccurate(Driver& driver, const ReferenceModel& reference, const std::string& setting,
                    bool causal = true) {
  const int size = static_cast<int>(reference.tokens.size());
  const std::pair<const char*, std::vector<int>> schedules[] = {
      {"prompt", {}}, {"decode", {0}}, {"mixed", {size / 3, size / 2, size - 3}}};
  std::cout << reference.name << ", " << setting << ":";
  int slot = 0;
  for (const auto& [name, ends] : schedules) {
    if (!causal && !ends.empty()) continue;
    const double error = reference.RelativeError(driver.Run(reference.tokens, ends, slot++));
    std::cout << " " << name << " " << error << ",";
    EXPECT_LE(error, reference.bf16_error) << name << ", " << setting;
  }
  std::cout << " transformers in bf16 " << reference.bf16_error << "\n";
}

// A suite over every device and every value of a second parameter.
template <class T>
class DeviceTestWith : public testing::TestWithParam<std::tuple<TestDevice, T>> {
 protected:
  void SetUp() override { RequireDevice(device()); }
  const TestDevice& device() const { return std::get<0>(this->GetParam()); }
  const T& value() const { return std::get<1>(this->GetParam()); }
};

#define ON_EVERY_DEVICE_WITH(suite, values)                                                       \
  INSTANTIATE_TEST_SUITE_P(                                                                       \
      , suite, testing::Combine(testing::Values(kTestCpu, kTestCuda, kTestCudaPortable), values), \
      [](const auto& info) {                                                                      \
        return testing::PrintToString(std::get<1>(info.param)) + "_" +                            \
               std::get<0>(info.param).name;                                                      \
      })

class ReferenceTest : public DeviceTestWith<ReferenceModel> {};
ON_EVERY_DEVICE_WITH(ReferenceTest, testing::ValuesIn(ReferenceModels()));

TEST_P(ReferenceTest, IsAsAccurateAsTransformersInBf16) {
  const auto checkpoint = Require(
      Checkpoint::Open(value().folder, {.context = static_cast<int>(value().tokens.size())}));
  const ModelSpec& spec = checkpoint->spec();
  for (const Matmul matmul : Matmuls(device())) {
    Driver driver(device(), *checkpoint, {.matmul = matmul, .trailing_pages = true});
    ExpectAccurate(driver, value(), Name(matmul), spec.causal);
  }
}

class StatesTest : public DeviceTest {};
GLYD_ON_EVERY_DEVICE(StatesTest);

TEST_P(StatesTest, AreWhatTheHeadMultiplies) {
  const RandomModel model;
  const ModelSpec& spec = model.spec();
  std::vector<Bf16> head(spec.head.size());
  Require(model.Read(spec.head, 0, absl::MakeSpan(head)));
  const std::vector<int32_t> tokens = model.Tokens(300);
  Driver driver(device(), model);
  const Logits all = driver.Prompt(0, 0, tokens);
  for (const size_t count : {1, 44, 45, 300}) {
    std::vector<float> states(count * spec.hidden);
    Require(driver.Prefill(
        {.slot = 0, .position = 0, .tokens = tokens, .states = absl::MakeSpan(states)}));
    Logits logits(count * spec.vocabulary);
    for (size_t i = 0; i < logits.size(); ++i) {
      const float* state = &states[i / spec.vocabulary * spec.hidden];
      const Bf16* row = &head[i % spec.vocabulary * spec.hidden];
      for (int column = 0; column < spec.hidden; ++column) {
        logits[i] += spec.logits_multiplier * state[column] * ToFloat(row[column]);
      }
    }
    EXPECT_TRUE(WithinRounding(logits, absl::MakeSpan(all).last(logits.size()), spec.vocabulary));
  }
}

class UnevenModelTest : public DeviceTest {};
GLYD_ON_EVERY_DEVICE(UnevenModelTest);

TEST_P(UnevenModelTest, EachLayerHasItsOwnShape) {
  const RandomModel model = RandomModel::Uneven();
  const std::vector<int32_t> tokens = model.Tokens(70);
  const Logits expected = Require(PlainLogits(model.spec(), model, tokens));
  for (const Matmul matmul : Matmuls(device())) {
    const auto run = [&](Layout layout) {
      return Driver(device(), model, {.layout = layout, .matmul = matmul})
          .Run(tokens, {20, 25, 66});
    };
    const Logits plain = run(Layout::kBf16);
    EXPECT_TRUE(WithinRounding(plain, expected, model.spec().vocabulary)) << Name(matmul);
    for (const Layout layout : kPackedLayouts) EXPECT_TRUE(SameBits(run(layout), plain));
  }
}

TEST(YardstickTest, OfAGpuRoundsNoInputToBf16) {
  const RandomModel model;
  const Driver yardstick(YardstickFor(kTestCuda), model);
  EXPECT_THAT(yardstick->facts().device_name, testing::Not(testing::HasSubstr("BF16")));
}

class RealModelTest : public DeviceTest {};
GLYD_ON_EVERY_DEVICE(RealModelTest);

TEST_P(RealModelTest, IsAsAccurateAsTransformersInBf16) {
  REAL_MODEL_OR_SKIP(folder);
  const auto checkpoint = Require(Checkpoint::Open(folder));
  for (const Matmul matmul : Matmuls(device())) {
    Driver driver(device(), *checkpoint, {.matmul = matmul});
    ExpectAccurate(driver, RealReferenceModel(folder), Name(matmul));
  }
}

TEST_P(RealModelTest, AnswersAsTransformersDoesWithTheSameBitsInBothLayouts) {
  REAL_MODEL_OR_SKIP(folder);
  const ReferenceModel reference = RealReferenceModel(folder);
  const auto checkpoint = Require(Checkpoint::Open(folder));
  const auto answer = [&](Layout layout) {
    Driver driver(device(), *checkpoint, {.layout = layout});
    StepResult step = driver.PromptAndSample(0, 0, reference.prompt);
    std::vector<int32_t> reply = {step.sampled.at(0).chosen.token};
    Logits all = step.logits;
    for (int at = static_cast<int>(reference.prompt.size()); reply.size() < reference.reply.size();
         ++at) {
      step = driver.Step({{0, at, kLastSampled}});
      reply.push_back(step.sampled.at(0).chosen.token);
      Append(all, step.logits);
    }
    EXPECT_EQ(reply, reference.reply);
    EXPECT_EQ(driver->facts().fallbacks, 0);
    EXPECT_EQ(driver->facts().plain_matrices, 0);
    return all;
  };
  const auto plain = answer(Layout::kBf16);
  for (const Layout layout : kPackedLayouts) EXPECT_TRUE(SameBits(answer(layout), plain));
}

// A GPU rounds differently from the CPU, which is its yardstick.
testing::AssertionResult AgreesWithCpu(const TestDevice& device, absl::Span<const float> actual,
                                       absl::Span<const float> expected, int vocabulary) {
  return device.cuda ? WithinRounding(actual, expected, vocabulary) : SameBits(actual, expected);
}

struct LongCase {
  const char* name;
  RandomShape shape;
};
void PrintTo(const LongCase& value, std::ostream* out) { *out << value.name; }

constexpr LongCase kLongCases[] = {
    {"head64", {.heads = 9, .kv_heads = 3}},
    {"head80_window100", {.heads = 4, .kv_heads = 4, .head_size = 80, .window = 100}},
    {"head96_window5", {.heads = 7, .kv_heads = 1, .head_size = 96, .window = 5}},
    {"head128_window512", {.heads = 8, .kv_heads = 2, .head_size = 128, .window = 512}},
    {"head256_window600", {.heads = 2, .kv_heads = 1, .head_size = 256, .window = 600}},
    {"head512_window600", {.heads = 2, .kv_heads = 1, .head_size = 512, .window = 600}},
    {"head18_twenty_to_one", {.heads = 20, .kv_heads = 1, .head_size = 18}},
};

class LongContextTest : public DeviceTestWith<LongCase> {};
ON_EVERY_DEVICE_WITH(LongContextTest, testing::ValuesIn(kLongCases));

TEST_P(LongContextTest, CrossesEveryEdge) {
  const RandomModel model(value().shape);
  const std::vector<int32_t> tokens = model.Tokens(1100);
  const Logits expected = Driver(YardstickFor(device()), model).Run(tokens, {});
  Driver driver(device(), model, {.context = 1100});
  // Decode steps cross the edges of pages, windows and attention's splits; then chunks do.
  const Logits stepped =
      driver.Run(tokens, {3, 8, 62, 67, 98, 103, 510, 515, 598, 603, 1022, 1027, 1098}, 5);
  EXPECT_TRUE(AgreesWithCpu(device(), stepped, expected, model.spec().vocabulary));
  const Logits chunked = driver.Run(tokens, {64, 64, 65, 65, 512, 512, 1023, 1023}, kMaxRows - 1);
  EXPECT_TRUE(SameBits(chunked, stepped));
}

class ChunkTest : public DeviceTest {};
GLYD_ON_EVERY_DEVICE(ChunkTest);

TEST_P(ChunkTest, FollowsAFullChunk) {
  const RandomModel model({.window = 700});
  const std::vector<int32_t> tokens = model.Tokens(kMaxChunk + 200);
  const Logits expected = Driver(YardstickFor(device()), model).Run(tokens, {1000, 1000});
  const Logits actual =
      Driver(device(), model).Run(tokens, {kMaxChunk, kMaxChunk, kMaxChunk + 197});
  EXPECT_TRUE(AgreesWithCpu(device(), actual, expected, model.spec().vocabulary));
}

class WideModelTest : public DeviceTestWith<int> {};
ON_EVERY_DEVICE_WITH(WideModelTest, testing::Values(1, 9, 65, 129, 300, kMaxChunk));

TEST_P(WideModelTest, ReadsAPromptAndGoesOn) {
  const RandomModel model(kWideShape);
  const int length = value();
  const size_t vocabulary = model.spec().vocabulary;
  const std::vector<int32_t> tokens = model.Tokens(length + 2);
  const Logits expected =
      Driver(YardstickFor(device()), model).Run(tokens, {length / 2, length / 2});
  for (const Matmul matmul : Matmuls(device())) {
    SCOPED_TRACE(Name(matmul));
    Driver driver(device(), model, {.matmul = matmul});
    EXPECT_TRUE(AgreesWithCpu(device(), driver.Run(tokens, {length}), expected, vocabulary));
    const StepResult last = driver.PromptAndSample(1, 0, TokenSpan(tokens).first(length));
    EXPECT_TRUE(AgreesWithCpu(device(), last.logits,
                              {&expected[(length - 1) * vocabulary], vocabulary}, vocabulary));
  }
}

}  // namespace
}  // namespace glyd
