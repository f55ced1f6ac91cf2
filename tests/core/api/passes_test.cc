// Prompts share a pass with each other and with running replies.
#include <future>

#include "tests/core/api/embedding_harness.h"

namespace glyd {
namespace {

using testing::ElementsAre;

class PassesTest : public ApiTest {
 protected:
  PassesTest() { spy_.SharePasses(); }

  // Each pass as "chunks:tokens", and each decode step as "step".
  std::vector<std::string> Work() {
    std::vector<std::string> work;
    for (const Spy::Call& call : spy_.TakeCalls()) {
      if (call.name == "Decode" || call.name == "ComputeLogits") work.emplace_back("step");
      if (call.name != "Prefill") continue;
      work.push_back(std::to_string(call.chunks) + ":" + std::to_string(call.size));
    }
    return work;
  }

  // A reply that is held in its first step, so that what is started next arrives together.
  Owned<glyd_stream> StartHeld(glyd_model* model, const Settings& settings) {
    spy_.Hold("Decode");
    auto stream = Start(NewSequence(model, {1, 2, 3}), Options(settings));
    spy_.WaitUntilHeld();
    spy_.Record();
    return stream;
  }
};
GLYD_ON_EVERY_DEVICE(PassesTest);

TEST_P(PassesTest, ShortPromptsAndAReplyTakeOnePassAndKeepTheirBits) {
  const auto model = Load();
  const auto settings = [](int i) {
    return Drawing(2, i) + (i % 2 == 0 ? Settings{{"repetition_penalty", 1.5}}
                                       : Settings{{"schema", R"({"type": "string"})"}});
  };
  const auto running = StartHeld(model, Drawing(3));
  std::vector<Owned<glyd_stream>> streams(32);
  for (int i = 0; i < 32; ++i) {
    streams[i] = Start(NewSequence(model, RandomTokens(8, i)), Options(settings(i)));
  }
  spy_.Release();
  std::vector<Heard> heard = {Listen(running)};
  for (const auto& stream : streams) heard.push_back(Listen(stream));
  EXPECT_THAT(Work(), ElementsAre("33:257", "step"));

  EXPECT_EQ(heard[0], Generate(NewSequence(model, {1, 2, 3}), Drawing(3)));
  for (int i = 0; i < 32; ++i) {
    ASSERT_EQ(heard[i + 1].tokens.size(), 2);
    EXPECT_EQ(heard[i + 1], Generate(NewSequence(model, RandomTokens(8, i)), settings(i)));
  }
}

// A GPU's buffers hold no more tokens than its context has, and the CPU is made to say the same.
TEST_P(PassesTest, NoneOutgrowsTheExecutorsBuffers) {
  if (!device().cuda) spy_.SharePasses(128);
  const auto model = Load({{"context", 128}});
  const auto running = StartHeld(model, Drawing(3));
  std::vector<Owned<glyd_stream>> streams(5);
  for (int i = 0; i < 5; ++i) {
    streams[i] = Start(NewSequence(model, RandomTokens(64, i)), Options(Drawing(1, i)));
  }
  spy_.Release();
  std::vector<Heard> heard;
  for (const auto& stream : streams) heard.push_back(Listen(stream));
  Listen(running);
  EXPECT_THAT(Work(), ElementsAre("2:128", "step", "2:128", "1:64"));
  for (int i = 0; i < 5; ++i) {
    EXPECT_EQ(heard[i], Generate(NewSequence(model, RandomTokens(64, i)), Drawing(1, i)));
  }
}

TEST_P(PassesTest, AReplyGetsATokenFromEachChunkOfALongPrompt) {
  const auto model = Load({{"chunk", 100}});
  const auto running = StartHeld(model, Drawing(7));
  const auto long_prompt = Start(NewSequence(model, RandomTokens(350, 1)), Options(Drawing(1)));
  spy_.Release();
  const Heard heard = Listen(running);
  EXPECT_THAT(Work(), ElementsAre("2:101", "2:101", "2:101", "2:51", "step"));
  EXPECT_EQ(heard, Generate(NewSequence(model, {1, 2, 3}), Drawing(7)));
}

TEST_P(PassesTest, OneIsGivenUpOnlyIfThatSavesWork) {
  const auto model = Load();
  const Tokens prompts[] = {RandomTokens(150, 1), RandomTokens(20, 2)};
  for (const int stopped : {0, 1}) {
    const auto first = StartHeld(model, Drawing(2));
    Owned<glyd_stream> streams[2];
    for (int i : {0, 1}) streams[i] = Start(NewSequence(model, prompts[i]), Options(Drawing(1)));
    spy_.HoldNext("Prefill");
    spy_.WaitUntilHeld();
    streams[stopped] = {};
    spy_.Release();
    const Heard heard = Listen(streams[1 - stopped]);
    using Passes = std::vector<std::string>;
    EXPECT_EQ(Work(), (stopped == 0 ? Passes{"2:170", "1:20"} : Passes{"2:170"}));
    EXPECT_EQ(heard, Generate(NewSequence(model, prompts[1 - stopped]), Drawing(1)));
  }
}

TEST_P(PassesTest, VectorsAndLogitsAreTheSameInASharedOne) {
  const auto model = Load();
  const Settings mean = {{"pooling", "mean"}};
  Texts texts;
  std::vector<float> alone;
  for (size_t i = 1; i <= 12; ++i) {
    texts.emplace_back(i, static_cast<char>('a' + i));
    for (const float value : Embed(model, {texts.back()}, mean).values) alone.push_back(value);
  }
  const Tokens tokens = RandomTokens(30, 1);
  const std::vector<float> logits = LogitsOf(model, tokens, 20);
  const auto running = Start(NewSequence(model, {1, 2, 3}), Options(Drawing(4000)));
  for (int round = 0; round < Sized(20, 3); ++round) {
    auto beside = std::async(std::launch::async, [&] { return LogitsOf(model, tokens, 20); });
    EXPECT_EQ(Embed(model, texts, mean).values, alone);
    EXPECT_EQ(beside.get(), logits);
  }
}

}  // namespace
}  // namespace glyd
