// Cache pages past every bound are dropped, and computed again when they are needed.
#include <future>
#include <random>

#include "tests/core/api/harness.h"

namespace glyd {
namespace {

// On the CPU. The parameter is how many pages may be parked, as they are beside a GPU.
class DroppedPagesTest : public testing::TestWithParam<int> {
 protected:
  static constexpr int kDevicePages = 4;

  DroppedPagesTest() {
    Must(glyd_model_load(kChatModel, Options(on_cpu_), roomy_.out()));
    const auto options = Options(on_cpu_);
    Watch(options, spy_, GetParam() * FactsOf(roomy_).Int("page_bytes"));
    Must(glyd_model_load(kChatModel, options, model_.out()));
    spy_.LimitPages(kDevicePages);
  }

  Owned<glyd_sequence> Computed(const Tokens& tokens) const {
    auto sequence = NewSequence(model_, tokens);
    Must(glyd_sequence_compute(sequence, nullptr));
    return sequence;
  }
  // Takes that many pages from the idle sequences.
  void Crowd(int pages) {
    for (int i = 0; i < pages; ++i) crowd_.push_back(Computed({1}));
  }
  Heard Expected(const Tokens& tokens, const Settings& settings) const {
    return Generate(NewSequence(roomy_, tokens), settings);
  }
  void ExpectWithinBounds() const {
    const Facts facts = FactsOf(model_);
    EXPECT_LE(facts.Int("device_pages"), kDevicePages);
    EXPECT_LE(facts.Int("host_pages"), GetParam());
  }

  const Settings on_cpu_ = {{"device", "cpu"}, {"threads", 1}, {"chunk", 50}};
  const ScratchFolder scratch_;
  const std::string path_ = (scratch_.path() / "saved").string();
  const Tokens prompt_ = RandomTokens(230, 1);
  Spy spy_;
  Owned<glyd_model> roomy_;
  Owned<glyd_model> model_;
  std::vector<Owned<glyd_sequence>> crowd_;
};
INSTANTIATE_TEST_SUITE_P(, DroppedPagesTest, testing::Values(0, 3));

TEST_P(DroppedPagesTest, TheEndOfAChatGoesFirstAndTheReplyStaysTheSame) {
  const Settings settings = Drawing(10) + Settings{{"repetition_penalty", 1.3}};
  const auto chat = Computed(prompt_);
  Crowd(GetParam() + 2);
  ExpectWithinBounds();
  EXPECT_EQ(FactsOf(model_).Int("dropped_pages"), 2);
  crowd_.clear();
  const auto fork = Fork(chat);
  for (glyd_sequence* sequence : {+chat, +fork}) {
    const Heard heard = Generate(sequence, settings);
    EXPECT_EQ(heard.facts.Int("reused_tokens"), 128);
    EXPECT_EQ(heard, Expected(prompt_, settings));
  }
}

TEST_P(DroppedPagesTest, ComputingBringsThemBack) {
  const auto chat = Computed(prompt_);
  Crowd(GetParam() + 4);
  Must(glyd_sequence_compute(chat, nullptr));
  EXPECT_EQ(Generate(chat, Drawing(1)).facts.Int("reused_tokens"), 229);
}

TEST_P(DroppedPagesTest, ASaveHoldsWhatIsLeftEvenIfMoreGoesMeanwhile) {
  const auto chat = Computed(prompt_);
  Crowd(GetParam() + 1);
  // The save's first page is the last to leave the device.
  spy_.Hold("ReadPage");
  auto saved = std::async(std::launch::async, [&] {
    return Take(glyd_sequence_save(chat, path_.c_str(), nullptr)).code;
  });
  Owned<glyd_stream> rival;
  if (GetParam() == 0) {
    spy_.WaitUntilHeld();
    rival = Start(NewSequence(model_, RandomTokens(100, 2)), Options(Drawing(1)));
  }
  spy_.Release();
  ASSERT_EQ(saved.get(), GLYD_OK);

  Owned<glyd_sequence> restored;
  Must(glyd_sequence_restore(roomy_, path_.c_str(), nullptr, restored.out()));
  const Heard heard = Generate(restored, Drawing(10));
  EXPECT_EQ(heard.facts.Int("reused_tokens"), GetParam() == 0 ? 64 : 192);
  EXPECT_EQ(heard, Expected(prompt_, Drawing(10)));
}

TEST_P(DroppedPagesTest, ARestoreKeepsOnlyTheStartOfACacheThatIsTooLong) {
  const auto original = NewSequence(roomy_, RandomTokens(1000, 1));
  Must(glyd_sequence_compute(original, nullptr));
  Must(glyd_sequence_save(original, path_.c_str(), nullptr));
  std::vector<Owned<glyd_sequence>> restored(5);
  for (auto& sequence : restored) {
    Must(glyd_sequence_restore(model_, path_.c_str(), nullptr, sequence.out()));
    ExpectWithinBounds();
  }
  spy_.LimitPages(100);
  const Heard heard = Generate(restored.back(), Drawing(10));
  EXPECT_GE(heard.facts.Int("reused_tokens"), 128);
  EXPECT_EQ(heard, Generate(original, Drawing(10)));
}

TEST_P(DroppedPagesTest, ScoresSurviveLosingTheirCacheHalfway) {
  const Tokens tokens = RandomTokens(300, 1);
  const auto scores = [&](glyd_model* model) {
    return Fetch<std::vector<float>>(glyd_score, model, tokens.data(), tokens.size(), nullptr);
  };
  spy_.LimitPages(5);
  // The rival arrives during the first 256 tokens' last chunk, and so is ahead of the others.
  spy_.Hold("Prefill", 5);
  auto scored = std::async(std::launch::async, scores, +model_);
  spy_.WaitUntilHeld();
  const auto rival = Start(NewSequence(model_, RandomTokens(310, 2)), Options(Drawing(1)));
  const glyd_piece* piece = nullptr;
  Must(glyd_stream_next(rival, 0, &piece));  // a stream that is not read would give way
  spy_.Release();
  EXPECT_EQ(scored.get(), scores(roomy_));
  EXPECT_GT(FactsOf(model_).Int("dropped_pages"), 0);
}

TEST_P(DroppedPagesTest, AnyMixOfCallsGivesTheRepliesOfARoomyModel) {
  std::mt19937 random(GetParam());
  std::vector<Owned<glyd_sequence>> chats(6);
  for (auto& chat : chats) chat = Computed(RandomTokens(1 + random() % 150, random()));
  for (int round = 0; round < Sized(150, 15); ++round) {
    auto& chat = chats[random() % chats.size()];
    auto& other = chats[random() % chats.size()];
    Must(glyd_sequence_rewind(chat, 1 + random() % std::min<size_t>(TokensOf(chat).size(), 170)));
    const Tokens more = RandomTokens(random() % 70, random());
    Must(glyd_sequence_append(chat, more.data(), more.size()));
    switch (random() % 4) {
      case 0:
        other = Fork(chat);
        break;
      case 1:
        Must(glyd_sequence_save(chat, path_.c_str(), nullptr));
        Must(glyd_sequence_restore(model_, path_.c_str(), nullptr, other.out()));
        break;
      case 2:
        Start(chat, Options(Drawing(10)));  // and abandoned, wherever it has got to
        break;
      default:
        break;
    }
    const Heard expected = Expected(TokensOf(chat), Drawing(3));
    const auto beside = Start(Fork(other), Options(Drawing(5)));
    ASSERT_EQ(Generate(chat, Drawing(3)), expected) << round;
    ExpectWithinBounds();
  }
  chats.clear();
  EXPECT_EQ(FactsOf(model_).Int("device_pages") + FactsOf(model_).Int("host_pages"), 0);
}

}  // namespace
}  // namespace glyd
