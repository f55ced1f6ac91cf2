// The same bits in any batch: other streams, a full cache, and draft tokens.
#include <future>
#include <random>

#include "tests/core/api/harness.h"
#include "tests/support/reference_logits.h"

namespace glyd {
namespace {

// Two turns, each with a prompt, a length and a sampler of its own.
struct Conversation {
  Tokens prompts[2];
  Settings settings[2];

  Conversation(uint32_t seed, int brevity) {
    const Settings samplers[] = {{{"temperature", 0.0}},
                                 {{"top_k", 20}, {"repetition_penalty", 1.3}},
                                 {{"top_p", 0.8}, {"frequency_penalty", 0.4}},
                                 {{"min_p", 0.1}, {"alternatives", 3}},
                                 {{"temperature", 1.7}, {"ignore_end", 0}}};
    std::mt19937 random(seed);
    for (int turn = 0; turn < 2; ++turn) {
      prompts[turn] = RandomTokens(1 + random() % 70 / brevity, 2 * seed + turn);
      const int length = static_cast<int>(20 + random() % 40) / brevity;
      settings[turn] = Drawing(length, seed) + samplers[random() % std::size(samplers)];
    }
  }

  Owned<glyd_stream> StartTurn(glyd_sequence* sequence, int turn) const {
    Must(glyd_sequence_append(sequence, prompts[turn].data(), prompts[turn].size()));
    return Start(sequence, Options(settings[turn]));
  }
};

class CompanyTest : public ApiTest {
 protected:
  // Each conversation has a thread. All first turns are waiting when the engine begins, and second
  // turns start as they may. Sequences stay alive, so idle ones hold on to their cache.
  void ExpectTheSameAsAlone(glyd_model* alone, glyd_model* crowded, int count, int brevity = 1) {
    std::vector<Conversation> conversations;
    std::vector<std::vector<Heard>> expected(count);
    for (int i = 0; i < count; ++i) {
      const Conversation& conversation = conversations.emplace_back(i, brevity);
      const auto sequence = NewSequence(alone);
      for (int turn : {0, 1}) expected[i].push_back(Listen(conversation.StartTurn(sequence, turn)));
      ASSERT_EQ(expected[i][1].error.message, "");
    }

    sequences_.resize(count);
    std::vector<std::future<std::vector<Heard>>> threads;
    spy_.Hold("SetSampling");
    spy_.Record();
    for (int i = 0; i < count; ++i) {
      sequences_[i] = NewSequence(crowded);
      auto talk = [&, i, first = conversations[i].StartTurn(sequences_[i], 0)] {
        std::vector<Heard> heard = {Listen(first)};
        heard.push_back(Listen(conversations[i].StartTurn(sequences_[i], 1)));
        return heard;
      };
      threads.push_back(std::async(std::launch::async, std::move(talk)));
      if (i == 0) spy_.WaitUntilHeld();  // so that only one has a head start
    }
    spy_.Release();
    for (int i = 0; i < count; ++i) EXPECT_EQ(threads[i].get(), expected[i]) << i;
    for (const Spy::Call& call : spy_.TakeCalls()) {
      if (call.name == "Decode") largest_batch_ = std::max(largest_batch_, call.size);
    }
  }

  std::vector<Owned<glyd_sequence>> sequences_;
  int largest_batch_ = 0;
};
GLYD_ON_EVERY_DEVICE(CompanyTest);

TEST_P(CompanyTest, SixtyFourStreamsShareAStepAndMoreWaitTheirTurn) {
  const auto model = Load({{"chunk", 2048}});
  ExpectTheSameAsAlone(model, model, Sized(80, 66), Sized(1, 4));
  EXPECT_EQ(largest_batch_, 64);
}

TEST_P(CompanyTest, NoneChangesWhenTheyNeedTwiceTheCache) {
  const Settings chunked = {{"chunk", 48}, {"context", Sized(512, 320)}};
  const int pages = Sized(64, 8);
  const Settings budget = BudgetFor(pages, chunked);
  parking_bytes_ = int64_t{1} << 30;
  const auto model = Load(budget);
  ExpectTheSameAsAlone(Load(chunked), model, pages);
  const Facts facts = FactsOf(model);
  EXPECT_GE(facts.Int("device_pages") + facts.Int("host_pages"), 2 * pages);
  EXPECT_LE(facts.Int("device_pages"), pages);
  EXPECT_LE(facts.Int("peak_bytes"), std::get<int64_t>(budget.back().second));
  EXPECT_GT(largest_batch_, pages / 8);
}

TEST_P(CompanyTest, NoneFailsWhenOnlyOneFitsAtATime) {
  spy_.SharePasses();
  Owned<glyd_model> alone;
  Must(glyd_model_load(kChatModel,
                       Options({{"device", device().cuda ? "cuda" : "cpu"},
                                {"max_capability", device().max_capability}}),
                       alone.out()));
  const auto model = Load();
  spy_.LimitPages(4);
  const int count = Sized(16, 4);
  ExpectTheSameAsAlone(alone, model, count);
  EXPECT_GT(FactsOf(model).Int("page_evictions"), count);
}

TEST_P(CompanyTest, APausedStreamKeepsItsCacheWhateverTheBoundOnParking) {
  const auto alone = Load();
  std::vector<Heard> expected;
  for (int i = 0; i < 4; ++i)
    expected.push_back(Generate(NewSequence(alone, {1, i}), Drawing(200)));
  parking_bytes_ = FactsOf(alone).Int("page_bytes");
  const auto model = Load();
  spy_.LimitPages(4);
  spy_.Hold("SetSampling");
  spy_.Record();
  std::vector<Owned<glyd_stream>> streams;
  for (int i = 0; i < 4; ++i)
    streams.push_back(Start(NewSequence(model, {1, i}), Options(Drawing(200))));
  spy_.Release();
  for (int i = 0; i < 4; ++i) EXPECT_EQ(Listen(streams[i]), expected[i]);
  const std::vector<Spy::Call> calls = spy_.TakeCalls();
  EXPECT_EQ(std::count_if(calls.begin(), calls.end(), [](auto& c) { return c.name == "Prefill"; }),
            4);
  EXPECT_GT(FactsOf(model).Int("page_evictions"), 2);
  EXPECT_LE(FactsOf(model).Int("host_pages"), 1);
}

TEST_P(CompanyTest, StreamsThatHaveEndedTakeNoRoomFromTheNext) {
  const int length = Sized(2000, 400);
  const auto model = Load(BudgetFor(length / 50, {{"layout", "12bit"}}));
  const auto longest = [&] {
    return Listen(Start(NewSequence(model, RandomTokens(length, 1)), Options(Drawing(length))));
  };
  const Heard before = longest();
  ASSERT_EQ(before.finish, GLYD_FINISH_CONTEXT);
  {
    const auto options = Options(Drawing(20) + Settings{{"repetition_penalty", 1.5}});
    std::vector<Owned<glyd_stream>> others;
    spy_.Hold("SetSampling");
    for (int i = 0; i < 8; ++i) others.push_back(Start(NewSequence(model, {1, 2}), options));
    spy_.Release();
    for (const auto& other : others) ASSERT_EQ(Listen(other).tokens.size(), 20);
  }
  EXPECT_EQ(longest(), before);
}

TEST_P(CompanyTest, ALongPromptIsCutAtItsOwnEdgesAndOthersMoveBetweenThem) {
  const auto model = Load({{"chunk", 100}});
  spy_.Hold("Decode");
  const auto running = Start(NewSequence(model, {1, 2, 3}), Options(Drawing(50)));
  spy_.WaitUntilHeld();
  spy_.Record();
  const auto long_prompt = Start(NewSequence(model, RandomTokens(350, 1)), Options(Drawing(1)));
  const auto short_prompt = Start(NewSequence(model, RandomTokens(30, 1)), Options(Drawing(1)));
  spy_.Release();
  Listen(long_prompt);

  std::string order;
  for (const Spy::Call& call : spy_.TakeCalls()) {
    if (call.name == "Decode") order += "step ";
    if (call.name != "Prefill") continue;
    order += std::to_string(call.position) + "+" + std::to_string(call.size) + " ";
  }
  EXPECT_THAT(order, testing::StartsWith("0+100 step 0+30 step 100+100 step 200+100 step 300+50"));
}

TEST_P(CompanyTest, LogitsAreTheSameBesideRunningStreams) {
  const auto model = Load();
  const Tokens tokens = RandomTokens(80, 1);
  const std::vector<float> alone = LogitsOf(model, tokens, 40);
  const auto first = Start(NewSequence(model, {1, 2, 3}), Options(Drawing(4000)));
  const auto second = Start(NewSequence(model, {4}), Options(Drawing(4000)));
  EXPECT_EQ(LogitsOf(model, tokens, 40), alone);
}

TEST_P(CompanyTest, DraftTokensChangeNoToken) {
  const auto plain = Load();
  for (const std::string& draft : {std::string("lookup"), std::string(kChatModel),
                                   ReferenceModelNamed("qwen3").folder.string()}) {
    SCOPED_TRACE(draft);
    const auto model = Load({{"draft", draft}});
    ExpectTheSameAsAlone(plain, model, Sized(6, 3), Sized(1, 3));
    for (const double temperature : {0.0, 0.3}) {
      const Settings settings = Drawing(Sized(300, 50)) + Settings{{"temperature", temperature}};
      EXPECT_EQ(Generate(NewSequence(model, {1, 2, 3}), settings),
                Generate(NewSequence(plain, {1, 2, 3}), settings));
    }
    EXPECT_GT(FactsOf(model).Int("guessed_tokens"), 0);
  }
}

TEST_P(CompanyTest, ADraftModelIsInsideTheBudgetAndTheEstimate) {
  const auto estimate = [&](const Settings& settings) {
    Owned<glyd_facts> facts;
    Must(glyd_model_estimate(kChatModel, OptionsToLoad(settings), facts.out()));
    return FactsOf(facts).Int("total_bytes");
  };
  const Settings alone = {{"context", 256}, {"layout", "12bit"}};
  const Settings drafted = alone + Settings{{"draft", kChatModel}};
  const int64_t budget = estimate(drafted);
  EXPECT_EQ(budget, 2 * estimate(alone));
  Owned<glyd_model> model;
  EXPECT_TRUE(FailsWith(
      glyd_model_load(kChatModel, OptionsToLoad(drafted + Settings{{"memory_budget", budget - 1}}),
                      model.out()),
      GLYD_ERROR_MEMORY, "its draft"));

  const auto plain = Load(alone);
  const int64_t one_model = FactsOf(plain).Int("used_bytes");
  model = Load(drafted + Settings{{"memory_budget", budget}});
  EXPECT_EQ(FactsOf(model).Int("used_bytes"), 2 * one_model);
  ExpectTheSameAsAlone(plain, model, Sized(8, 3), 2);
  EXPECT_GT(FactsOf(model).Int("accepted_tokens"), 0);
  EXPECT_LE(FactsOf(model).Int("peak_bytes"), budget);
}

TEST_P(CompanyTest, ADraftModelDraftsForEveryStreamOfABatch) {
  const auto model = Load({{"draft", kChatModel}});
  const Heard expected = Generate(NewSequence(model, {1, 2, 3}), Drawing(40));
  std::vector<Owned<glyd_stream>> streams(8);
  spy_.Hold("Decode");
  const auto first = Start(NewSequence(model, {1}), Options(Drawing(1)));
  spy_.WaitUntilHeld();
  for (auto& stream : streams) stream = Start(NewSequence(model, {1, 2, 3}), Options(Drawing(40)));
  spy_.Record();
  spy_.Release();
  for (const auto& stream : streams) EXPECT_EQ(Listen(stream), expected);
  // Each gets two tokens a step, so none ends early and leaves the batch.
  int full_steps = 0;
  int position = 0;
  for (const Spy::Call& call : spy_.TakeCalls()) {
    if (call.name != "Decode" || call.size != 16) continue;
    EXPECT_LE(call.position - std::exchange(position, call.position), full_steps++ > 0 ? 3 : 5);
  }
  EXPECT_GE(full_steps, 14);
}

TEST_P(CompanyTest, RightDraftsSaveStepsAndWrongOnesDieDown) {
  const int length = Sized(512, 128);
  const auto steps = [&](glyd_model* model, const glyd_options* options) {
    spy_.Record();
    EXPECT_EQ(Listen(Start(NewSequence(model, {1, 2, 3}), options)).tokens.size(), length);
    std::map<bool, int> by_drafting;
    for (const Spy::Call& call : spy_.TakeCalls())
      by_drafting[call.size > 1] += call.name == "Decode";
    return std::pair(by_drafting[false], by_drafting[true]);
  };
  const auto repeating = Options(Drawing(length));
  Must(glyd_options_set_bias(repeating, 'a', 100));
  const auto [plain, drafting] = steps(Load({{"draft", "lookup"}}), repeating);
  EXPECT_LT(plain + drafting, length / 8 + 16);

  const auto twin = Load({{"draft", kChatModel}});
  steps(twin, Options(Drawing(length)));
  EXPECT_GT(FactsOf(twin).Int("accepted_tokens"), length * 25 / 32);

  const auto stranger = Load({{"draft", ReferenceModelNamed("granite").folder.string()}},
                             ReferenceModelNamed("llama").folder);
  EXPECT_LE(steps(stranger, Options(Drawing(length) + Settings{{"temperature", 0.1}})).second, 20);
}

// The prompt has each pair of the replies' letters, followed by a token that they never draw.
TEST_P(CompanyTest, WrongDraftsOfManyShortRepliesAreRareAndTheOtherStepsRunAhead) {
  const auto model = Load({{"draft", "lookup"}});
  constexpr int kLetters = 12;
  Tokens prompt;
  for (int pair = 0; pair < kLetters * kLetters; ++pair) {
    prompt = Join(prompt, {pair / kLetters, pair % kLetters, 99, 99});
  }
  const auto sequence = NewSequence(model, prompt);
  Must(glyd_sequence_compute(sequence, nullptr));
  spy_.Record();
  for (int reply = 0; reply < Sized(60, 30); ++reply) {
    const auto options = Options(Drawing(8, reply) + Settings{{"temperature", 100.0}});
    for (int token = 0; token < kLetters; ++token) Must(glyd_options_set_bias(options, token, 1e4));
    Listen(Start(Fork(sequence), options));
  }
  int steps = 0, drafting = 0, ahead = 0;
  for (const Spy::Call& call : spy_.TakeCalls()) {
    if (call.name != "Decode") continue;
    ++steps, drafting += call.size > 1, ahead += call.pending > 0;
  }
  EXPECT_THAT(drafting, testing::AllOf(testing::Gt(2), testing::Lt(steps / 25)));
  EXPECT_GE(ahead, steps * 7 / 8 - drafting);
}

}  // namespace
}  // namespace glyd
