// Models that keep a window's or a recurrent layer's cache only near the end of a sequence.
#include <xxhash.h>

#include <cstring>
#include <future>
#include <nlohmann/json.hpp>
#include <random>

#include "core/api/handles.h"
#include "tests/core/api/trailing_models.h"

namespace glyd {
namespace {

const Settings kInScope = {{"cache_scope", "a"}};

Tokens FirstOf(const Tokens& tokens, size_t count) {
  return {tokens.data(), tokens.data() + count};
}

class TrailingTest : public testing::TestWithParam<TrailingModel> {
 protected:
  void SetUp() override {
    const std::string test = testing::UnitTest::GetInstance()->current_test_info()->name();
    if (Sanitized() && GetParam().window > 0 && !test.starts_with("AnyMix")) {
      GTEST_SKIP() << "too slow here to run for more than one model";
    }
    RequireDevice(GetParam().device);
    if (IsSkipped() || HasFailure()) return;
    roomy_ = GetParam().Load(Options(GetParam().ToLoad()));
    Reload();
  }

  // With room for `parked` pages in host memory.
  void Reload(const Settings& settings = {}, int parked = 0, const char* text = kChatModel) {
    model_ = {};
    const auto options = Options(GetParam().ToLoad() + settings);
    Watch(options, spy_, parked * FactsOf(roomy_).Int("trailing_page_bytes"));
    model_ = GetParam().Load(options, text);
  }
  int64_t Fact(const std::string& key) const { return FactsOf(model_).Int(key); }

  Heard Expected(const Tokens& tokens, const Settings& settings) const {
    return Generate(NewSequence(roomy_, tokens), settings);
  }
  // How many of the prompt's tokens were computed, for a reply that is as it should be.
  int64_t Computed(glyd_sequence* sequence, const Tokens& prompt, int count = 3,
                   const Settings& settings = {}) const {
    Must(glyd_sequence_set(sequence, prompt.data(), prompt.size()));
    const Heard heard = Generate(sequence, Drawing(count) + settings);
    EXPECT_EQ(heard, Expected(prompt, Drawing(count)));
    return std::ssize(prompt) - heard.facts.Int("reused_tokens");
  }

  std::string Save(glyd_sequence* sequence) const {
    Must(glyd_sequence_save(sequence, path_.c_str(), nullptr));
    return ReadWholeFile(path_);
  }
  glyd_error* Restore(glyd_model* model, const std::string& bytes) {
    scratch_.Write("saved", bytes);
    return glyd_sequence_restore(model, path_.c_str(), nullptr, restored_.out());
  }

  void ChatForTwentyTurns(const std::string& source);

  const ScratchFolder scratch_;
  const std::string path_ = (scratch_.path() / "saved").string();
  const Tokens prompt_ = RandomTokens(1000, 1);
  Spy spy_;
  Owned<glyd_model> roomy_;
  Owned<glyd_model> model_;
  Owned<glyd_sequence> restored_;
};
INSTANTIATE_TEST_SUITE_P(, TrailingTest,
                         testing::ValuesIn(OnDevices(kTrailingModels,
                                                     {kTrailingModels[1], kTrailingModels[2]})),
                         testing::PrintToStringParamName());

TEST_P(TrailingTest, LogitsAreThoseOfAnExecutorThatHasEveryPage) {
  const RandomModel weights = GetParam().Weights();
  ASSERT_OK_AND_ASSIGN(const auto whole, GetParam().device.Load(weights.spec(), weights,
                                                                {.context = 1024, .threads = 1}));
  for (const PageKind kind : kPageKinds) {
    for (int page = 0; page < 16 && whole->cache().page_bytes(kind) > 0; ++page) {
      ASSERT_OK(whole->SetPages(0, kind, page, {whole->AllocatePage(kind).value()}));
    }
  }
  std::vector<float> expected(prompt_.size() * kVocabulary);
  ASSERT_OK(whole->Prefill({{PromptChunk{
      .slot = 0, .position = 0, .tokens = prompt_, .logits = absl::MakeSpan(expected)}}}));
  for (const int chunk : {50, 2048}) {
    Reload({{"chunk", chunk}});
    EXPECT_TRUE(LogitsOf(model_, prompt_, 800) == expected) << chunk;
  }
}

TEST_P(TrailingTest, OneSequenceTakesExactlyWhatTheEstimateSays) {
  for (const int context : {200, 1500}) {
    for (const int chunk : {50, 2048}) {
      Reload({{"context", context}, {"chunk", chunk}});
      const ModelInfo& info = (+model_)->model->info();
      const int64_t base = Fact("used_bytes") + 2 * std::int64_t(info.cache.state_values());
      const auto sequence = NewSequence(model_, RandomTokens(context - 2, 1));
      Generate(sequence, Drawing(2));
      EXPECT_EQ(Fact("peak_bytes"), base + info.plan.memory.cache_bytes);
      if (context > 200) {
        EXPECT_EQ(Fact("trailing_pages"), GetParam().most_pages);
      }

      for (const int kept : {context - 50, context / 2, context / 3, 1}) {
        Must(glyd_sequence_rewind(sequence, kept));
        Generate(sequence, Drawing(context / 3));
      }
      EXPECT_EQ(Fact("peak_bytes"), base + info.plan.memory.cache_bytes);
    }
  }
}

TEST_P(TrailingTest, WindowsKeepEveryPageWhereThatTakesNoMore) {
  Reload({{"context", 64 * GetParam().most_pages}});
  const int64_t bytes = Fact("trailing_page_bytes");
  EXPECT_EQ(bytes > 0, GetParam().recurrent);
  Reload({{"context", 64 * GetParam().most_pages + 1}});
  EXPECT_EQ(Fact("trailing_page_bytes") > bytes, GetParam().window > 0);
}

TEST_P(TrailingTest, ASequenceGoesBackCheaplyToWhereItHasReasonTo) {
  const auto sequence = NewSequence(model_);
  const auto after = [&](size_t kept, int added, uint32_t seed) {
    return Join(FirstOf(TokensOf(sequence), kept), RandomTokens(added, seed));
  };
  EXPECT_EQ(Computed(sequence, prompt_, 700), 1000);
  EXPECT_EQ(Computed(sequence, after(1690, 0, 0)), 1) << "a little way";
  EXPECT_LE(Computed(sequence, after(995, 100, 2), 700), 100 + 64) << "the end of the prompt";

  // The rounds of a tool loop add to the turn's prompt, and the next turn rewrites them all.
  for (int round = 0; round < 5; ++round) {
    EXPECT_EQ(Computed(sequence, after(TokensOf(sequence).size(), 150, round), 20), 151);
  }
  EXPECT_LE(Computed(sequence, after(1090, 900, 3)), 900 + 96) << "the turn's opening";

  EXPECT_EQ(Computed(sequence, after(300, 900, 4)), 1200) << "where nothing was kept";
  EXPECT_LE(Computed(sequence, after(300, 900, 5)), 900 + 64) << "where it has gone before";
  EXPECT_EQ(Fact("trailing_pages"), GetParam().most_pages);
}

TEST_P(TrailingTest, AReaderThatStopsFarBehindLosesNothingThatItRead) {
  const auto sequence = NewSequence(model_, FirstOf(prompt_, 130));
  spy_.Hold("Decode", 210);
  auto stream = Start(sequence, Options(Drawing(1000)));
  Listen(stream, 200);
  spy_.WaitUntilHeld();
  spy_.Release();
  while (Fact("running_streams") > 0) std::this_thread::yield();
  stream = {};
  EXPECT_EQ(Computed(sequence, TokensOf(sequence)), 1);
}

TEST_P(TrailingTest, APageThatOthersReadIsNeverWritten) {
  const auto parent = NewSequence(model_);
  Computed(parent, prompt_, 3, kInScope);
  const auto fork = Fork(parent);
  for (const int kept : {990, 950}) Computed(fork, Join(FirstOf(prompt_, kept), {1, 2, 3}));
  EXPECT_EQ(Computed(parent, TokensOf(parent)), 1);
  Computed(parent, Join(FirstOf(prompt_, 950), {1, 2, 3}));
  EXPECT_EQ(Computed(NewSequence(model_), prompt_, 3, kInScope), 1000 - 960);
}

TEST_P(TrailingTest, APageThatIsNearlyFullIsNotOffered) {
  Computed(NewSequence(model_), FirstOf(prompt_, 63), 1, kInScope);
  EXPECT_EQ(Fact("kept_pages"), 0);
  Computed(NewSequence(model_), FirstOf(prompt_, 64), 1, kInScope);
  EXPECT_EQ(Fact("trailing_pages"), 1);
}

TEST_P(TrailingTest, ACancelledPromptKeepsTheChunksThatItComputed) {
  Reload({{"chunk", 250}});
  const auto sequence = NewSequence(model_, prompt_);
  spy_.Hold("Prefill", 3);
  {
    const auto stream = Start(sequence, Options(Drawing(5)));
    spy_.WaitUntilHeld();
  }
  EXPECT_EQ(Computed(sequence, prompt_), 250);
}

TEST_P(TrailingTest, AStepWithAMaskMayFailBetweenItsHalves) {
  const Settings settings =
      Drawing(200) + Settings{{"schema", R"({"type": "string", "pattern": "^[a-z]{150}$"})"}};
  spy_.SetFault([steps = 0](const std::string& call) mutable {
    return call == "SampleLogits" && ++steps % 7 == 0 && steps < 140 ? errors::OutOfMemory("full")
                                                                     : absl::OkStatus();
  });
  // The engine tries again as long as it has something to free.
  std::vector<Owned<glyd_sequence>> idle(30);
  for (auto& sequence : idle) Generate(sequence = NewSequence(model_, {1, 2}), Drawing(1));
  const Heard heard = Generate(NewSequence(model_, FirstOf(prompt_, 600)), settings);
  EXPECT_GT(heard.tokens.size(), 150);
  EXPECT_EQ(heard, Expected(FirstOf(prompt_, 600), settings));
  EXPECT_GT(Fact("page_evictions"), 5);
}

TEST_P(TrailingTest, SparePagesGoBeforeThoseThatASequenceNeeds) {
  std::vector<Owned<glyd_sequence>> chats(3);
  spy_.LimitPages(3 * (GetParam().pages_to_run + 1));
  for (int turn = 0; turn < 2; ++turn) {
    for (int i = 0; i < 3; ++i) {
      if (turn == 0) chats[i] = NewSequence(model_, RandomTokens(1010, i));
      EXPECT_EQ(Computed(chats[i], TokensOf(chats[i])), turn == 0 ? 1010 : 1);
    }
  }
}

TEST_P(TrailingTest, ARunFailsOnlyIfThePagesThatItMustHaveDoNotFit) {
  Reload({{"chunk", 250}});
  spy_.LimitPages(GetParam().pages_to_run);
  const auto parent = NewSequence(model_);
  EXPECT_EQ(Computed(parent, prompt_), 1000);
  EXPECT_EQ(Computed(Fork(parent), TokensOf(parent)), 1);

  spy_.LimitPages(GetParam().pages_to_run - 2);
  Reload({{"chunk", 250}});
  const Outcome error = Listen(Start(NewSequence(model_, prompt_), Options(Drawing(3)))).error;
  EXPECT_EQ(error.code, GLYD_ERROR_MEMORY);
  EXPECT_GT(error.figures.Int("needed_bytes"), error.figures.Int("available_bytes"));
}

TEST_P(TrailingTest, PausedRepliesChangeNothingAndKeepWhatCanBeParked) {
  for (const int parked : {0, 2}) {
    Reload({}, parked);
    spy_.LimitPages(GetParam().pages_to_run + 1);
    spy_.Hold("SetSampling");
    spy_.Record();
    std::vector<Owned<glyd_stream>> streams(4);
    for (int i = 0; i < 4; ++i) {
      streams[i] = Start(NewSequence(model_, RandomTokens(60 + i, i)), Options(Drawing(700)));
    }
    spy_.WaitUntilHeld();
    spy_.Release();
    for (int i = 4; i-- > 0;) {
      EXPECT_EQ(Listen(streams[i]), Expected(RandomTokens(60 + i, i), Drawing(700)));
    }
    EXPECT_GT(Fact("page_evictions"), 0);
    int prefilled = 0;
    for (const Spy::Call& call : spy_.TakeCalls())
      prefilled += call.name == "Prefill" ? call.size : 0;
    if (parked > 0) {
      EXPECT_EQ(prefilled, 60 + 61 + 62 + 63);
    }
  }
}

TEST_P(TrailingTest, RunsThatHaveEndedLeaveOneRecurrentStateAtMost) {
  const int64_t base = Fact("used_bytes");
  std::vector<Owned<glyd_stream>> streams(5);
  spy_.Hold("SetSampling");
  for (auto& stream : streams) stream = Start(NewSequence(model_, {1, 2}), Options(Drawing(9)));
  spy_.WaitUntilHeld();
  spy_.Release();
  for (auto& stream : streams) Listen(stream);
  streams.clear();
  FactsOf(model_);  // a round of the engine follows each call
  EXPECT_EQ(Fact("used_bytes") - base, 2 * (+model_)->model->info().cache.state_values());
}

TEST_P(TrailingTest, AScopeSharesASystemPromptOnceItHasSeenWhereItEnds) {
  const Tokens system = FirstOf(prompt_, 700);
  const auto asking = [&](int question) { return Join(system, RandomTokens(900, question + 2)); };
  EXPECT_EQ(Computed(NewSequence(model_), asking(0), 3, kInScope), 1600);
  EXPECT_EQ(Computed(NewSequence(model_), asking(1), 3, kInScope), 1600);
  for (int question = 2; question < 8; ++question) {
    EXPECT_EQ(Computed(NewSequence(model_), asking(question), 3, kInScope), 1600 - 640);
  }
  EXPECT_EQ(Computed(NewSequence(model_), asking(2), 3, {{"cache_scope", "b"}}), 1600);

  // A client that sends the whole conversation each time.
  const auto first = NewSequence(model_);
  Computed(first, asking(8), 700, kInScope);
  EXPECT_EQ(Computed(NewSequence(model_), TokensOf(first), 3, kInScope), 2300 % 64);
}

TEST_P(TrailingTest, PromptsThatStartTogetherComputeLittleOfTheirPrefixTwice) {
  const auto asking = [&](int question) { return Join(prompt_, RandomTokens(300, question + 2)); };
  std::vector<Owned<glyd_stream>> streams(6);
  spy_.Hold("SetSampling");
  for (int i = 0; i < 6; ++i) {
    streams[i] = Start(NewSequence(model_, asking(i)), Options(Drawing(3) + kInScope));
    if (i == 0) spy_.WaitUntilHeld();
  }
  spy_.Release();
  for (int i = 0; i < 6; ++i) {
    const Heard heard = Listen(streams[i]);
    EXPECT_EQ(heard, Expected(asking(i), Drawing(3)));
    if (i > 0) {
      EXPECT_GE(heard.facts.Int("reused_tokens"), 1000 - 256);
    }
  }
}

// Each turn's prompt leaves out the last turn's thinking, and the marker that opened it.
void TrailingTest::ChatForTwentyTurns(const std::string& source) {
  const std::string folder = CopyChatModel(scratch_).string();
  scratch_.Write("model/chat_template.jinja", source);
  for (const bool stateless : {false, true}) {
    Reload({}, 0, folder.c_str());
    std::mt19937 random(1);
    nlohmann::json request = {{"enable_thinking", true}};
    Owned<glyd_sequence> sequence;
    int64_t settled = 0;  // the last prompt, up to that marker
    for (int turn = 0; turn < Sized(20, 4); ++turn) {
      if (turn == 0 || stateless) sequence = NewSequence(model_);
      request["messages"].push_back(
          {{"role", "user"}, {"content", std::string(random() % 70, 'q')}});
      const Settings settings = Drawing(turn % 3 == 0 ? 700 : 1 + int(random() % 100));
      const Heard heard =
          Chat(sequence, request.dump(), stateless ? settings + kInScope : settings);
      const int64_t prompt = heard.facts.Int("prompt_tokens");
      EXPECT_GE(heard.facts.Int("reused_tokens"), settled - 64) << turn;
      EXPECT_LE(heard.facts.Int("reused_tokens"), settled) << turn;
      if (turn % 6 == 1) {
        EXPECT_EQ(heard, Expected(FirstOf(TokensOf(sequence), prompt), settings));
      }
      settled = prompt - std::ssize(Bytes("<think>\n"));
      request["messages"].push_back({{"role", "assistant"},
                                     {"reasoning_content", "Hm."},
                                     {"content", std::string(1 + random() % 70, 'a')}});
    }
  }
}

TEST_P(TrailingTest, AChatThatRewritesEachTurnComputesAtMostAPageAgain) {
  if (GetParam().device.cuda)
    GTEST_SKIP() << "a GPU has the next test, which differs in its template";
  ChatForTwentyTurns(
      "{% for m in messages %}{{ m.role }}: {{ m.content }}<|end|>{% endfor %}"
      "{% if add_generation_prompt %}{{ 'assistant: <think>\\n' }}{% endif %}");
}

TEST_P(TrailingTest, SoDoesAChatWithTheTemplateOfQwen35) {
  TEST_DATA_OR_SKIP(data);
  ChatForTwentyTurns(ReadWholeFile(data / "templates/Qwen3.5-0.8B.jinja"));
}

TEST_P(TrailingTest, ARestoredSequenceGoesOnOrBackToTheEndOfItsPrompt) {
  for (const int length : {1663, 1664, 1665, 1666}) {
    Reload({}, length % 2 * 100);
    const auto sequence = NewSequence(model_, prompt_);
    Generate(sequence, Drawing(length - 1000));
    const std::string file = Save(sequence);
    EXPECT_EQ(file[8], 4);
    Must(Restore(model_, file));
    EXPECT_TRUE(Save(restored_) == file);
    EXPECT_EQ(Computed(Fork(restored_), TokensOf(sequence)), 1);
    EXPECT_LE(Computed(restored_, Join(FirstOf(prompt_, 995), {1, 2, 3})), 3 + 64);
    restored_ = {};
  }
}

TEST_P(TrailingTest, AFileHoldsNothingOfTheTokensThatWereTakenBack) {
  const auto saved_after = [&](uint32_t seed) {
    const auto sequence = NewSequence(model_, Join(FirstOf(prompt_, 970), RandomTokens(30, seed)));
    Must(glyd_sequence_compute(sequence, nullptr));
    Must(glyd_sequence_rewind(sequence, 970));
    return Save(sequence);
  };
  const std::string file = saved_after(2);
  EXPECT_TRUE(saved_after(3) == file);
  Must(Restore(model_, file));
  EXPECT_EQ(Computed(restored_, FirstOf(prompt_, 971)), 1);
}

TEST_P(TrailingTest, AFileFromAShorterOrLongerContextGivesTheSameReply) {
  Reload({{"context", 200}});
  for (const auto& [from, to] : {std::pair(+model_, +roomy_), {+roomy_, +model_}}) {
    const auto sequence = NewSequence(from, FirstOf(prompt_, 150));
    Must(glyd_sequence_compute(sequence, nullptr));
    std::string file = Save(sequence);
    Must(Restore(to, file));
    EXPECT_EQ(Computed(restored_, TokensOf(sequence)), GetParam().window > 0 ? 150 : 1);
    file[file.size() - 20] ^= 1;
    EXPECT_TRUE(FailsWith(Restore(to, file), GLYD_ERROR_DAMAGED, "cache"));
  }
}

TEST_P(TrailingTest, ADamagedFileIsRefused) {
  const auto sequence = NewSequence(model_, FirstOf(prompt_, 66));
  Must(glyd_sequence_compute(sequence, nullptr));
  const std::string file = Save(sequence);
  const size_t list = 80 + 4 * 66;
  for (size_t i = 12; i < file.size();
       i += i < 80 || (i >= list && i < list + 16) ? Sized(1, 7) : 4999) {
    std::string flipped = file;
    flipped[i] ^= 0x10;
    EXPECT_TRUE(FailsWith(Restore(model_, flipped), GLYD_ERROR_DAMAGED, path_)) << i;
    EXPECT_TRUE(FailsWith(Restore(model_, file.substr(0, i)), GLYD_ERROR_DAMAGED, path_)) << i;
  }
  for (const auto& [first, second] : {std::pair(1, 1), {1, 0}, {0, 2}}) {
    std::string wrong = file;
    wrong[list] = static_cast<char>(first);
    wrong[list + 4] = static_cast<char>(second);
    const uint64_t checksum = XXH3_64bits(wrong.data(), list + 8);
    std::memcpy(&wrong[list + 8], &checksum, sizeof checksum);
    EXPECT_TRUE(FailsWith(Restore(model_, wrong), GLYD_ERROR_DAMAGED, "trailing pages"));
  }
}

TEST_P(TrailingTest, AChatIsSavedOverAChatAndNotOverASequence) {
  const auto sequence = NewSequence(model_);
  const int64_t prompt = Chat(sequence, kHello, Drawing(5)).facts.Int("prompt_tokens");
  for (int i = 0; i < 2; ++i) Must(glyd_chat_save(sequence, kHello, path_.c_str(), nullptr));
  Owned<glyd_facts> facts;
  Must(glyd_chat_restore(model_, path_.c_str(), nullptr, restored_.out(), facts.out()));
  EXPECT_EQ(FactsOf(facts).Text("request"), kHello);
  EXPECT_EQ(Chat(restored_, kHello, Drawing(1)).facts.Int("reused_tokens"), prompt - 1);
  Save(sequence);
  EXPECT_TRUE(FailsWith(glyd_chat_save(sequence, kHello, path_.c_str(), nullptr), GLYD_ERROR_FILE));
}

// Each thread's calls follow from its seed, and how the threads meet is left to chance.
TEST_P(TrailingTest, AnyMixOfCallsGivesTheRepliesOfARoomyModel) {
  spy_.SharePasses();
  const auto talk = [&](int seed) {
    std::mt19937 random(seed);
    const auto below = [&](size_t end) { return static_cast<int>(random() % end); };
    const std::string path = path_ + std::to_string(seed);
    std::vector<Owned<glyd_sequence>> chats(2);
    for (auto& chat : chats) chat = NewSequence(model_, FirstOf(prompt_, 500 + below(300)));
    for (int round = 0; round < Sized(20, 3); ++round) {
      auto& chat = chats[below(2)];
      Tokens prompt = TokensOf(chat);
      const size_t back = below(std::min<size_t>(prompt.size(), 1 + (4 << below(9))));
      prompt.resize(std::min<size_t>(prompt.size() - back, 750));
      // Few distinct tokens make a draft now and then, and ends of pages are where faults are.
      prompt = Join(prompt, RandomTokens(below(200), below(2), 3));
      if (below(3) == 0 && prompt.size() > 64)
        prompt.resize(prompt.size() / 64 * 64 - 1 + below(2));
      if (below(4) == 0) chat = NewSequence(model_);
      Must(glyd_sequence_set(chat, prompt.data(), prompt.size()));
      const Settings scope = {{"cache_scope", below(3) == 0 ? "" : "a"}};
      if (const int action = below(6); action == 0) {
        chats[below(2)] = Fork(chat);
      } else if (action == 1) {
        Must(glyd_sequence_save(chat, path.c_str(), nullptr));
        Must(glyd_sequence_restore(model_, path.c_str(), nullptr, chat.out()));
      } else if (action == 2) {
        Start(chat, Options(Drawing(9) + scope));  // and abandoned, wherever it has got to
      }

      Settings settings = Drawing(1 + below(70), below(2)) +
                          Settings{{"repetition_penalty", 1.05}, {"temperature", below(2) * 1.0}};
      const auto stream = Start(chat, Options(settings + scope));
      const Heard heard = Listen(stream, below(3) == 0 ? 1 + below(9) : SIZE_MAX);
      ASSERT_EQ(heard.error.message, "");
      settings.emplace_back("max_tokens", std::ssize(heard.tokens));
      ASSERT_EQ(heard, Expected(prompt, settings)) << seed << " " << round;
    }
  };
  for (int setup = 0; setup < 4; ++setup) {
    SCOPED_TRACE(setup);
    const int parked = setup % 2 * 6;
    Reload({{"kept_tokens", 1024},
            {"chunk", setup == 1 ? 100 : 256},
            {"draft", setup < 2 ? "lookup" : "none"}},
           parked);
    spy_.LimitPages(GetParam().pages_to_run * (setup == 0 ? 20 : setup == 1 ? 2 : 1));
    auto other = std::async(std::launch::async, talk, 2 * setup);
    talk(2 * setup + 1);
    other.get();
    EXPECT_EQ(Fact("device_pages") + Fact("host_pages"), Fact("kept_pages"));
    EXPECT_EQ(spy_.pages(), Fact("kept_pages"));
    EXPECT_LE(Fact("trailing_pages"), GetParam().most_pages);
  }
}

class TrailingFamilyTest : public ApiTest {
 protected:
  static std::vector<std::string> Folders() {
    return {"tests/data/models/mistral", "tests/data/models/gemma4",
            "tests/data/models/qwen3_5_text"};
  }
};
GLYD_ON_EVERY_DEVICE(TrailingFamilyTest);

TEST_P(TrailingFamilyTest, AModelThatDraftsForItselfFitsItsEstimateAndChangesNoToken) {
  const Tokens prompt = RandomTokens(Sized(600, 900), 1, 40);
  const Settings settings = Drawing(1000 - static_cast<int>(prompt.size()));
  for (const std::string& folder : Folders()) {
    SCOPED_TRACE(folder);
    const Settings drafted = {{"context", 1000}, {"draft", folder}, {"layout", "bf16"}};
    Owned<glyd_facts> estimate;
    Must(glyd_model_estimate(folder.c_str(), OptionsToLoad(drafted), estimate.out()));
    const int64_t total = FactsOf(estimate).Int("total_bytes");
    const Heard expected = Generate(NewSequence(Load({}, folder), prompt), settings);
    const auto model = Load(drafted + Settings{{"memory_budget", total}}, folder);
    EXPECT_EQ(Generate(NewSequence(model, prompt), settings), expected);
    const Facts facts = FactsOf(model);
    EXPECT_GT(facts.Int("trailing_page_bytes"), 0);
    EXPECT_EQ(facts.Int("accepted_tokens"), facts.Int("guessed_tokens"));
    EXPECT_EQ(facts.Int("dropped_pages"), 0);
  }
}

TEST_P(TrailingFamilyTest, TheEstimateIsCloseFromAbove) {
  for (const std::string& folder : Folders()) {
    const Settings settings = {{"context", 1000}};
    Owned<glyd_facts> estimate;
    Must(glyd_model_estimate(folder.c_str(), OptionsToLoad(settings), estimate.out()));
    const auto model = Load(settings, folder);
    Generate(NewSequence(model, RandomTokens(990, 1, 40)), Drawing(10));
    const int64_t peak = FactsOf(model).Int("peak_bytes");
    EXPECT_THAT(FactsOf(estimate).Int("total_bytes"),
                testing::AllOf(testing::Ge(peak), testing::Le(peak + peak * 3 / 100)))
        << folder;
  }
}

}  // namespace
}  // namespace glyd
