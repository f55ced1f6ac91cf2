// One stream: its pieces, how it ends, and what it leaves in its sequence.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <future>

#include "tests/core/api/harness.h"
#include "tests/support/reference_logits.h"

namespace glyd {
namespace {

using testing::ElementsAre;

class ReplyTest : public ApiTest {
 protected:
  // A reply in which the model says `tokens`.
  Heard Say(const Tokens& tokens, const Settings& settings = {}) {
    const auto model = Load();
    spy_.Script(tokens);
    return Chat(NewSequence(model), kHello,
                Settings{{"max_tokens", std::ssize(tokens)}} + settings);
  }
};
GLYD_ON_DEVICES(ReplyTest, kTestCpu, kTestCuda);

TEST_P(ReplyTest, TheRealModelAnswersAsTransformersDoes) {
  REAL_MODEL_OR_SKIP(folder);
  const ReferenceModel reference = RealReferenceModel(folder);
  const auto model = Load({{"threads", 0}, {"context", 256}}, folder);
  const auto chat = NewSequence(model);
  const Heard heard =
      Chat(chat, R"({"messages":[{"role":"user","content":"What is the capital of France?"}]})",
           {{"temperature", 0.0}});
  EXPECT_THAT(heard.text, testing::HasSubstr("Paris"));
  EXPECT_EQ(heard.finish, GLYD_FINISH_END);
  EXPECT_EQ(TokensOf(chat), Join(reference.prompt, reference.reply));
}

TEST_P(ReplyTest, GreedyTokensAreTheLargestLogits) {
  const auto model = Load();
  const Tokens prompt = RandomTokens(20, 1);
  const Heard heard =
      Generate(NewSequence(model, prompt), Drawing(100) + Settings{{"temperature", 0.0}});
  ASSERT_EQ(heard.tokens.size(), 100);
  const std::vector<float> logits = LogitsOf(model, Join(prompt, heard.tokens), prompt.size());
  for (size_t i = 0; i < heard.tokens.size(); ++i) {
    const auto row = logits.begin() + (prompt.size() - 1 + i) * kVocabulary;
    EXPECT_EQ(heard.tokens[i], std::max_element(row, row + kVocabulary) - row) << i;
  }
  EXPECT_EQ(heard.finish, GLYD_FINISH_MAX_TOKENS);
  EXPECT_EQ(heard.facts.Int("prompt_tokens"), 20);
  EXPECT_EQ(heard.facts.Int("reply_tokens"), 100);
  EXPECT_GT(heard.facts.Float("first_token_seconds"), 0);
  EXPECT_GT(heard.facts.Float("decode_seconds"), 0);
}

// The time between two tokens includes the whole step that made the second, however long it took.
TEST(ReplyOnTheCpu, ATokenDoesNotWaitForTheNextStep) {
  Owned<glyd_model> model;
  Must(glyd_model_load(kChatModel, Options({{"device", "cpu"}, {"threads", 1}}), model.out()));
  const Heard heard = Generate(NewSequence(model, RandomTokens(20, 1)), Drawing(2));
  const auto step = static_cast<double>(FactsOf(model).Int("device_nanoseconds"));
  EXPECT_GT(step, 0);
  EXPECT_GE(1e9 * heard.facts.Float("decode_seconds"), step);
}

TEST_P(ReplyTest, EachFilesEndTokenEndsTheReply) {
  for (const int32_t end : {2, 3, kEnd}) {
    const Heard heard = Say({'a', end, 'b'});
    EXPECT_THAT(heard.tokens, ElementsAre('a', end));
    EXPECT_EQ(heard.text, "a");
    EXPECT_EQ(heard.finish, GLYD_FINISH_END);
  }
  EXPECT_EQ(Say({'a', kEnd, 'b'}, {{"ignore_end", 1}}).text, "ab");
  EXPECT_EQ(Say({'a', kEnd, 'b'}, {{"skip_special", 0}}).text, "a<|end|>");
}

TEST_P(ReplyTest, StopStringsSpanPieces) {
  const Heard stopped = Say(Bytes("xENDy"), {{"stop", "END"}, {"stop", "never"}});
  EXPECT_THAT(stopped.pieces, ElementsAre("x", "", "", ""));
  EXPECT_EQ(stopped.finish, GLYD_FINISH_STOP);
  EXPECT_EQ(Say({'x', 'E', 'N', kEnd}, {{"stop", "END"}}).text, "xEN");
  EXPECT_EQ(Say(Bytes("xEN"), {{"stop", "END"}}).text, "xEN");
}

TEST_P(ReplyTest, PiecesAreWholeUtf8) {
  EXPECT_THAT(Say(Join(Bytes("\U0001F999"), {258, 0, 0xc3})).pieces,
              ElementsAre("", "", "", "\U0001F999", "", std::string(1, '\0'), "\uFFFD"));
}

TEST_P(ReplyTest, EndsAtTheContext) {
  const auto model = Load({{"context", 70}});
  const auto sequence = NewSequence(model, RandomTokens(60, 1));
  const Heard heard = Generate(sequence, Drawing(11));
  EXPECT_EQ(heard.tokens.size(), 10);
  EXPECT_EQ(heard.finish, GLYD_FINISH_CONTEXT);

  const Heard more = Generate(sequence, {});
  EXPECT_THAT(more.tokens, ElementsAre());
  EXPECT_EQ(more.finish, GLYD_FINISH_CONTEXT);
  EXPECT_EQ(NextLogits(sequence).size(), kVocabulary);
}

TEST_P(ReplyTest, AReplyOfNoTokensStillSetsThePrompt) {
  const auto model = Load();
  const auto chat = NewSequence(model);
  EXPECT_EQ(Chat(chat, kHello, {{"max_tokens", 0}}).finish, GLYD_FINISH_MAX_TOKENS);
  EXPECT_EQ(TokensOf(chat), Fetch<Tokens>(glyd_chat_tokenize, model, kHello, nullptr));
}

TEST_P(ReplyTest, TheNextTurnComputesOnlyWhatIsNew) {
  const auto model = Load();
  const auto chat = NewSequence(model);
  spy_.Script({'H', 'i', kEnd});
  const Heard first = Chat(chat, kHello, {});
  const int64_t known = first.facts.Int("prompt_tokens") + 2;

  const char* second = R"({"messages":[{"role":"user","content":"Hello"},
      {"role":"assistant","content":"Hi"},{"role":"user","content":"More"}]})";
  spy_.Record();
  const Heard reused = Chat(chat, second, Drawing(1));
  EXPECT_EQ(reused.facts.Int("reused_tokens"), known);
  std::vector<Spy::Call> chunks = spy_.TakeCalls();
  std::erase_if(chunks, [](const Spy::Call& call) { return call.name != "Prefill"; });
  ASSERT_EQ(chunks.size(), 1);
  EXPECT_EQ(chunks[0].position, known);
  EXPECT_EQ(chunks[0].size, reused.facts.Int("prompt_tokens") - known);

  const Heard afresh = Chat(chat, second, Drawing(20) + Settings{{"reuse", 0}});
  EXPECT_EQ(afresh.facts.Int("reused_tokens"), 0);
  EXPECT_EQ(afresh, Chat(NewSequence(model), second, Drawing(20)));
}

TEST_P(ReplyTest, ASteadyStepIsOneDecodeQueuedAheadAndOneCollect) {
  const auto model = Load();
  spy_.Record();
  Generate(NewSequence(model, RandomTokens(10, 1)), Drawing(100));
  std::map<std::string, int> counts;
  for (const Spy::Call& call : spy_.TakeCalls()) {
    ++counts[call.name];
    if (call.name == "Decode") {
      EXPECT_EQ(call.pending, 1) << call.position;
    }
  }
  const std::map<std::string, int> expected = {{"Prefill", 1},      {"Decode", 99},
                                               {"Collect", 100},    {"SetSampling", 1},
                                               {"AllocatePage", 2}, {"SetPages", 2}};
  EXPECT_EQ(counts, expected);
}

TEST_P(ReplyTest, AStreamThatNobodyReadsStallsNobodyAndKeepsOnlyWhatWasDelivered) {
  const auto model = Load();
  const Tokens prompt = RandomTokens(30, 1);
  const Heard whole = Generate(NewSequence(model, prompt), Drawing(150));

  const auto sequence = NewSequence(model, prompt);
  auto slow = Start(sequence, Options(Drawing(150)));
  const Heard start = Listen(slow, 7);
  EXPECT_EQ(Generate(NewSequence(model, prompt), Drawing(150)), whole);
  slow = {};

  EXPECT_EQ(TokensOf(sequence), Join(prompt, start.tokens));
  const Heard rest = Generate(sequence, Drawing(143));
  EXPECT_EQ(Join(start.tokens, rest.tokens), whole.tokens);
  EXPECT_EQ(rest.log_probabilities.back(), whole.log_probabilities.back());
}

TEST_P(ReplyTest, ATimeoutIsNotTheEnd) {
  const auto model = Load();
  spy_.Hold("Prefill");
  const auto stream = Start(NewSequence(model, {1, 2, 3}), Options(Drawing(2)));
  const glyd_piece* piece = nullptr;
  for (const int64_t timeout : {0, 5}) {
    Must(glyd_stream_next(stream, timeout, &piece));
    EXPECT_EQ(piece, nullptr);
    EXPECT_EQ(glyd_stream_finish(stream), GLYD_FINISH_NONE);
  }
  EXPECT_TRUE(FailsWith(glyd_stream_next(stream, -2, &piece), GLYD_ERROR_ARGUMENT, "timeout"));
  spy_.Release();
  Must(glyd_stream_next(stream, INT64_MAX, &piece));
  EXPECT_NE(piece, nullptr);
  EXPECT_EQ(Listen(stream).tokens.size(), 1);
}

TEST_P(ReplyTest, OverlappingUseIsBusy) {
  const auto model = Load();
  const auto sequence = NewSequence(model, {1, 2, 3});
  spy_.Hold("Prefill");
  const auto stream = Start(sequence, Options(Drawing(1)));
  Owned<glyd_stream> second;
  EXPECT_TRUE(FailsWith(glyd_generate(sequence, nullptr, second.out()), GLYD_ERROR_BUSY));
  EXPECT_TRUE(FailsWith(glyd_sequence_rewind(sequence, 0), GLYD_ERROR_BUSY));

  // Of two readers, one waits and the other is turned away, and lets the first go on.
  const auto read = [&] {
    const glyd_piece* piece = nullptr;
    const int32_t code = Take(glyd_stream_next(stream, GLYD_FOREVER, &piece)).code;
    spy_.Release();
    return code;
  };
  auto other = std::async(std::launch::async, read);
  const int32_t mine = read();
  EXPECT_THAT((Tokens{mine, other.get()}), testing::UnorderedElementsAre(GLYD_OK, GLYD_ERROR_BUSY));
  EXPECT_EQ(TokensOf(sequence).size(), 4);
}

TEST_P(ReplyTest, TheWakeCallbackAnnouncesNewsUntilTheStreamIsFreed) {
  const auto model = Load();
  std::atomic<int> wakes = 0;
  Owned<glyd_cancel> cancel;
  Must(glyd_cancel_new(cancel.out()));
  const auto options = Options(Drawing(50));
  Must(glyd_options_set_cancel(options, cancel));
  Must(glyd_options_on_wake(
      options, [](void* count) { ++*static_cast<std::atomic<int>*>(count); }, &wakes));

  spy_.Hold("Collect", 3);
  auto freed = Start(NewSequence(model, {1, 2, 3}), options);
  spy_.WaitUntilHeld();
  EXPECT_EQ(wakes, 3);
  freed = {};

  const auto cancelled = Start(NewSequence(model, {1, 2, 3}), options);
  glyd_cancel_trigger(cancel);
  EXPECT_EQ(wakes, 4);
  spy_.Release();
  Generate(NewSequence(model, {1}), Drawing(5));
  EXPECT_EQ(wakes, 4);

  const auto cancelled_before_its_start = Start(NewSequence(model, {1, 2, 3}), options);
  EXPECT_GE(wakes, 5);
}

TEST_P(ReplyTest, BiasesAndAMaskMustLeaveAToken) {
  const auto model = Load();
  const auto sequence = NewSequence(model, {1, 2, 3});
  const auto options = Options(Drawing(1));
  const std::vector<uint32_t> only_five = {1 << 5, 0, 0, 0, 0, 0, 0, 0, 0};
  int32_t token = 0;
  Must(glyd_options_set_bias(options, 5, -INFINITY));
  EXPECT_TRUE(FailsWith(glyd_sequence_sample(sequence, only_five.data(), 9, options, &token),
                        GLYD_ERROR_ARGUMENT, "allows no token"));

  const int64_t vocabulary = FactsOf(model).Int("vocabulary");
  for (int32_t id = 1; id < vocabulary; ++id) Must(glyd_options_set_bias(options, id, -INFINITY));
  EXPECT_EQ(Listen(Start(sequence, options)).tokens, Tokens{0});
  Must(glyd_options_set_bias(options, 0, -INFINITY));
  Owned<glyd_stream> stream;
  EXPECT_TRUE(FailsWith(glyd_generate(sequence, options, stream.out()), GLYD_ERROR_ARGUMENT,
                        "allow no token"));
}

TEST_P(ReplyTest, AlternativesAreTheLikeliestTokens) {
  const auto model = Load();
  const Tokens prompt = RandomTokens(9, 1);
  const std::vector<float> logits = NextLogits(NewSequence(model, prompt));
  double sum = 0;
  for (const float logit : logits) sum += std::exp(logit);
  std::vector<float> sorted = logits;
  std::sort(sorted.rbegin(), sorted.rend());

  const auto stream =
      Start(NewSequence(model, prompt), Options(Drawing(1) + Settings{{"alternatives", 20}}));
  const glyd_piece* piece = nullptr;
  Must(glyd_stream_next(stream, GLYD_FOREVER, &piece));
  EXPECT_EQ(glyd_piece_kind(piece), GLYD_PIECE_ANSWER);
  EXPECT_NEAR(glyd_piece_log_probability(piece), logits[glyd_piece_token(piece)] - std::log(sum),
              1e-4);
  const int32_t* tokens = nullptr;
  const float* log_probabilities = nullptr;
  ASSERT_EQ(glyd_piece_alternatives(piece, &tokens, &log_probabilities), 20);
  for (int i = 0; i < 20; ++i) {
    EXPECT_EQ(logits[tokens[i]], sorted[i]);
    EXPECT_NEAR(log_probabilities[i], sorted[i] - std::log(sum), 1e-4);
  }
}

TEST_P(ReplyTest, SamplingFollowsTheModelsOwnSettingsAndAReportedSeed) {
  const ScratchFolder scratch;
  const auto folder = CopyChatModel(scratch);
  scratch.Write("model/generation_config.json",
                R"({"do_sample": true, "temperature": 1.5, "top_k": 30, "top_p": 0.9})");
  const auto model = Load({}, folder);
  const Settings length = {{"max_tokens", 50}, {"ignore_end", 1}};
  const Heard heard = Generate(NewSequence(model, {1, 2}), length);
  EXPECT_NE(Generate(NewSequence(model, {1, 2}), length), heard);

  const Settings spelled_out = {
      {"temperature", 1.5}, {"top_k", 30}, {"top_p", 0.9}, {"seed", heard.facts.Int("seed")}};
  EXPECT_EQ(Generate(NewSequence(Load(), {1, 2}), length + spelled_out), heard);
}

}  // namespace
}  // namespace glyd
