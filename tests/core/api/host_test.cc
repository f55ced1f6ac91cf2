// The library as a guest in somebody else's process.
#include <algorithm>
#include <array>
#include <clocale>
#include <cmath>
#include <cstdlib>
#include <future>
#include <limits>
#include <locale>
#include <thread>

#include "core/api/option_table.h"
#include "tests/core/api/allocations.h"
#include "tests/core/api/harness.h"
#include "tests/support/os.h"

namespace glyd {
namespace {

class HostTest : public ApiTest {
 protected:
  Owned<glyd_options> Cancellable(const Settings& settings) {
    auto options = Options(settings);
    Must(glyd_cancel_new(cancel_.out()));
    Must(glyd_options_set_cancel(options, cancel_));
    return options;
  }

  Owned<glyd_cancel> cancel_;
};
GLYD_ON_DEVICES(HostTest, kTestCpu, kTestCuda);

class GraphTest : public ApiTest {};
GLYD_ON_EVERY_DEVICE(GraphTest);

TEST_P(GraphTest, EveryPageChunkAndBucketEdgeGivesTheBitsOfNoGraph) {
  const int chunk = Sized(2048, 128);
  const int crowd = Sized(65, 9);
  const auto listen = [&](int graph) {
    const auto model = Load({{"graph", graph}, {"chunk", chunk}});
    std::vector<Heard> heard;
    const auto sequence = NewSequence(model);
    for (const int length :
         {3, 62, 1, 63, 64, 65, 2, 127, chunk - 1, 5, chunk, chunk + 1, chunk + 2}) {
      const Tokens prompt = RandomTokens(length, length);
      Must(glyd_sequence_set(sequence, prompt.data(), prompt.size()));
      heard.push_back(Generate(sequence, Drawing(4)));
    }
    // They end one at a time, so every size of batch occurs.
    std::vector<Owned<glyd_stream>> streams;
    spy_.Hold("Prefill");
    for (int i = 0; i < crowd; ++i) {
      streams.push_back(Start(NewSequence(model, RandomTokens(2, i)), Options(Drawing(3 + i))));
    }
    spy_.Release();
    for (const auto& stream : streams) heard.push_back(Listen(stream));
    const Facts facts = FactsOf(model);
    EXPECT_EQ(facts.Int("graph_launches") > 0, graph && device().cuda);
    EXPECT_EQ(heard.back().tokens.size(), crowd + 2);
    return heard;
  };
  EXPECT_EQ(listen(1), listen(0));
}

TEST_P(HostTest, MemoryStaysFlatOverFiveHundredRequests) {
  const auto model = Load();
  const auto serve = [&](int first, int end) {
    for (int i = first; i < end; ++i) {
      Generate(NewSequence(model, RandomTokens(1 + i * 37 % 100, i)), Drawing(1 + i % 20));
    }
    // The second call comes after all that the engine had left to do for the first.
    FactsOf(model);
    const Facts facts = FactsOf(model);
    return std::array{facts.Int("graphs"), facts.Int("used_bytes"), facts.Int("device_pages"),
                      facts.Int("host_pages")};
  };
  const int warm_up = Sized(100, 6);
  const auto warm = serve(0, warm_up);
  const int64_t allocations = LiveAllocations();
  EXPECT_EQ(serve(warm_up, 5 * warm_up), warm);
  EXPECT_NEAR(LiveAllocations(), allocations, 1);  // the engine may not have freed the last call
}

TEST_P(HostTest, MemoryStaysFlatOverTwentyLoads) {
  const auto cycle = [&] { Chat(NewSequence(Load()), kHello, Drawing(70)); };
  const auto free_on_gpu = [&] { return device().cuda ? FreeCudaBytes({}).value() : 0; };
  cycle();
  const int64_t allocations = LiveAllocations();
  const int64_t free_bytes = free_on_gpu();
  for (int i = 0; i < Sized(20, 2); ++i) cycle();
  EXPECT_EQ(LiveAllocations(), allocations);
  EXPECT_GE(free_on_gpu(), free_bytes);
  EXPECT_FALSE(spy_.executor_lives());
}

TEST_P(HostTest, TheProcessExitsCleanlyInMidReply) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto exit_in_mid_reply = [&] {
    // One is freed after the library has closed it, and the other never.
    static Owned<glyd_stream> freed_late;
    freed_late = Start(NewSequence(Load({{"draft", kChatModel}}), {1}), Options(Drawing(4000)));
    static auto* never_freed = new Owned(Start(NewSequence(Load(), {1}), Options(Drawing(4000))));
    Listen(*never_freed, 3);
    std::exit(7);
  };
  EXPECT_EXIT(exit_in_mid_reply(), testing::ExitedWithCode(7), "^$");
}

TEST_P(HostTest, HandlesAreFreedInEveryOrderAndOnAnotherThread) {
  std::array order = {0, 1, 2, 3, 4};
  int round = 0;
  do {
    // Loading takes a GPU or a sanitizer longer, and nothing here depends on the device.
    if ((device().cuda || Sanitized()) && round++ % 12 != 0) continue;
    auto model = Load({{"context", 256}}, kChatModel);
    auto sequence = NewSequence(model, {1, 2, 3});
    auto options = Cancellable(Drawing(250));
    auto stream = Start(sequence, options);
    const std::function<void()> frees[] = {[&] { model = {}; }, [&] { sequence = {}; },
                                           [&] { stream = {}; }, [&] { options = {}; },
                                           [&] { cancel_ = {}; }};
    for (const int which : order) {
      ASSERT_TRUE(spy_.executor_lives() || !(model || sequence || stream));
      if (stream != nullptr) {
        ASSERT_EQ(Listen(stream, 1).tokens.size(), 1);
      }
      std::thread(frees[which]).join();
    }
    ASSERT_FALSE(spy_.executor_lives());
  } while (std::next_permutation(order.begin(), order.end()));
}

TEST_P(HostTest, UnloadingFreesTheDeviceWhileChildrenLive) {
  const auto model = Load();
  const auto idle = NewSequence(model, {1, 2, 3});
  Must(glyd_sequence_compute(idle, nullptr));
  spy_.Hold("Prefill");
  const auto stream = Start(NewSequence(model, RandomTokens(200, 1)), nullptr);
  spy_.WaitUntilHeld();
  auto other = std::async(std::launch::async, [&] { glyd_model_unload(model); });
  glyd_model_unload(model);
  EXPECT_FALSE(spy_.executor_lives());

  EXPECT_EQ(Listen(stream).error.code, GLYD_ERROR_UNLOADED);
  Owned<glyd_stream> later;
  EXPECT_TRUE(FailsWith(glyd_generate(idle, nullptr, later.out()), GLYD_ERROR_UNLOADED));
  EXPECT_EQ(TokensOf(idle), (Tokens{1, 2, 3}));
  EXPECT_EQ(Fetch<Tokens>(glyd_tokenize, model, "a", 1, nullptr), (Tokens{kBegin, 'a'}));
  EXPECT_FALSE(FactsOf(model).values.contains("used_bytes"));
}

TEST_P(HostTest, AnIdleModelAndAWaitingReaderUseNoProcessor) {
  const auto model = Load({{"threads", 2}});
  Generate(NewSequence(model, RandomTokens(100, 1)), Drawing(10));
  const auto seconds_used = [](const auto& wait) {
    const double before = ProcessorSeconds();
    wait();
    return ProcessorSeconds() - before;
  };
  EXPECT_LT(seconds_used([] { std::this_thread::sleep_for(std::chrono::milliseconds(300)); }),
            0.03);

  spy_.Hold("Decode");
  const auto stream = Start(NewSequence(model, {1}), nullptr);
  const glyd_piece* piece = nullptr;
  EXPECT_LT(seconds_used([&] { Must(glyd_stream_next(stream, 300, &piece)); }), 0.03);
  spy_.Release();
}

TEST_P(HostTest, APromptOverTheContextAndAFullDeviceAreDistinctErrors) {
  const auto model = Load({{"context", 256}});
  spy_.LimitPages(2);
  const auto sequence = NewSequence(model, {1, 2, 3});
  Owned<glyd_stream> stream;
  const std::string text(256, 'a');
  const Outcome over = Take(glyd_complete(sequence, text.data(), 256, nullptr, stream.out()));
  EXPECT_EQ(over.code, GLYD_ERROR_CONTEXT);
  EXPECT_EQ(over.figures.Int("tokens"), 257);
  EXPECT_EQ(over.figures.Int("context"), 256);
  EXPECT_EQ(TokensOf(sequence), (Tokens{1, 2, 3}));

  Must(glyd_complete(sequence, text.data(), 200, nullptr, stream.out()));
  const Heard full = Listen(stream);
  const int64_t page_bytes = FactsOf(model).Int("page_bytes");
  EXPECT_EQ(full.finish, GLYD_FINISH_ERROR);
  ASSERT_EQ(full.error.code, GLYD_ERROR_MEMORY);
  EXPECT_EQ(full.error.figures.Int("needed_bytes"), 4 * page_bytes);
  EXPECT_EQ(full.error.figures.Int("available_bytes"), 2 * page_bytes);
  EXPECT_EQ(Listen(stream).error.message, full.error.message);

  Must(glyd_sequence_rewind(sequence, 100));
  const Heard outgrown = Listen(Start(sequence, Options(Drawing(100))));
  spy_.LimitPages(100);
  EXPECT_EQ(outgrown.error.code, GLYD_ERROR_MEMORY);
  EXPECT_EQ(outgrown, Generate(NewSequence(Load(), Join({kBegin}, Tokens(99, 'a'))), Drawing(29)));
}

TEST_P(HostTest, ACancelledPromptReturnsAtOnceAndChangesNoLaterReply) {
  const ScratchFolder scratch;
  const auto folder = CopyChatModel(scratch);
  std::string config = ReadWholeFile(folder / "config.json");
  scratch.Write("model/config.json", config.replace(config.find("4096"), 4, "20000"));
  const auto model = Load({{"chunk", 100}}, folder);
  const Tokens prompt = RandomTokens(16384, 1);
  const Tokens start(prompt.begin(), prompt.begin() + 250);
  const Heard expected = Generate(NewSequence(model, start), Drawing(10));

  const auto sequence = NewSequence(model, prompt);
  spy_.Hold("Prefill", 2);
  spy_.Record();
  const auto stream = Start(sequence, Cancellable({}));
  spy_.WaitUntilHeld();
  auto reader = std::async(std::launch::async, [&] { return Listen(stream); });
  glyd_cancel_trigger(cancel_);
  const Heard heard = reader.get();
  EXPECT_EQ(heard.finish, GLYD_FINISH_CANCELLED);
  EXPECT_EQ(heard.error.code, GLYD_OK);
  EXPECT_EQ(heard.tokens, Tokens());
  FactsOf(model);
  const std::vector<Spy::Call> calls = spy_.TakeCalls();
  EXPECT_EQ(std::count_if(calls.begin(), calls.end(), [](auto& c) { return c.name == "Prefill"; }),
            3);

  Must(glyd_sequence_set(sequence, start.data(), start.size()));
  EXPECT_EQ(Generate(sequence, Drawing(10)), expected);
}

TEST_P(HostTest, CancellingDoesNotWaitForTheDevice) {
  const auto model = Load();
  spy_.Hold("Decode");
  const auto other = Start(NewSequence(model, {1}), Options(Drawing(5)));
  spy_.WaitUntilHeld();
  const auto options = Cancellable({});
  auto blocked = std::async(std::launch::async, [&] {
    return Take(glyd_sequence_compute(NewSequence(model, {1, 2}), options)).code;
  });
  EXPECT_EQ(blocked.wait_for(std::chrono::milliseconds(10)), std::future_status::timeout);
  glyd_cancel_trigger(cancel_);
  EXPECT_EQ(blocked.get(), GLYD_ERROR_CANCELLED);

  const Heard never_started = Listen(Start(NewSequence(model, {1, 2}), options));
  EXPECT_EQ(never_started.finish, GLYD_FINISH_CANCELLED);
  EXPECT_EQ(never_started.tokens, Tokens());
  spy_.Release();
  EXPECT_EQ(Listen(other), Generate(NewSequence(model, {1}), Drawing(5)));
}

TEST_P(HostTest, AnExtremeValueInAnyOptionIsAnErrorOrWorks) {
  const auto model = Load();
  int worked = 0;
  const auto attempt = [&](const Option& option,
                           const std::function<glyd_error*(glyd_options*)>& set) {
    const auto options = option.sort == Option::kLoad ? OptionsToLoad() : Options(Drawing(3));
    if (const int32_t code = Take(set(options)).code; code != GLYD_OK) {
      EXPECT_EQ(code, GLYD_ERROR_ARGUMENT);
      return;
    }
    Owned<glyd_model> own;
    Owned<glyd_sequence> sequence;
    Owned<glyd_stream> stream;
    Outcome outcome;
    if (option.sort == Option::kLoad) {
      outcome = Take(glyd_model_load(kChatModel, options, own.out()));
    }
    if (outcome.code == GLYD_OK) {
      sequence = NewSequence(own ? own : model);
      outcome = Take(glyd_chat(sequence, kHello, own ? nullptr : +options, stream.out()));
    }
    if (outcome.code == GLYD_OK) outcome = Listen(stream, 3).error;
    EXPECT_THAT(outcome.code,
                testing::Not(testing::AnyOf(GLYD_ERROR_INTERNAL, GLYD_ERROR_DEVICE_LOST)))
        << outcome.message;
    worked += outcome.code == GLYD_OK;
  };

  using Real = std::numeric_limits<double>;
  for (const Option& option : AllOptions()) {
    SCOPED_TRACE(option.key);
    const char* key = option.key;
    std::vector<int64_t> integers = {0, 1, -1, INT32_MAX, INT64_MAX, INT64_MIN};
    std::vector<double> reals = {
        0, 1, -1, Real::quiet_NaN(), Real::infinity(), Real::max(), Real::min(), 1e-44};
    if (const auto* range = std::get_if<IntOption>(&option.kind)) integers.push_back(range->most);
    if (const auto* range = std::get_if<FloatOption>(&option.kind)) {
      reals.insert(reals.end(), {range->least, range->most});
    }
    for (const int64_t value : integers) {
      attempt(option, [&](glyd_options* to) { return glyd_options_set_int(to, key, value); });
    }
    for (const double value : reals) {
      attempt(option, [&](glyd_options* to) { return glyd_options_set_float(to, key, value); });
    }
    for (const std::string value : {"", "0", "-1", "cuda:-1", "cuda:2147483647", "\xff"}) {
      attempt(option, [&](glyd_options* to) { return glyd_options_set_text(to, key, &value[0]); });
      attempt(option, [&](glyd_options* to) {
        return glyd_options_add_text(to, key, value.data(), value.size());
      });
    }
  }
  for (const int32_t token : {0, -1, kVocabulary, INT32_MAX}) {
    for (const double bias : {0.0, 1e4, -HUGE_VAL, HUGE_VAL, Real::quiet_NaN(), Real::max()}) {
      attempt({"bias", Option::kCall},
              [&](glyd_options* to) { return glyd_options_set_bias(to, token, bias); });
    }
  }
  EXPECT_GT(worked, 2 * std::ssize(AllOptions()));
}

TEST_P(HostTest, AForeignFolderNameAndACommaForTheDecimalPointChangeNothing) {
  const ScratchFolder scratch;
  const auto folder = CopyChatModel(scratch, "模型 é");
  scratch.Write("模型 é/generation_config.json", R"({"do_sample": true, "temperature": 1.5})");
  scratch.Write("模型 é/chat_template.jinja", "{{ 0.25 + x }} {{ x | tojson }} {{ 1234567 }}");
  const auto run = [&] {
    const auto model = Load({}, folder);
    const char* request = R"({"messages": [{"role": "user", "content": ""}], "x": 1000.5})";
    EXPECT_EQ(Fetch<std::string>(glyd_chat_render, model, request, nullptr),
              "1000.75 1000.5 1234567");
    EXPECT_TRUE(
        FailsWith(glyd_options_set_float(Options(), "top_p", 1.5), GLYD_ERROR_ARGUMENT, "1.5"));
    return Chat(NewSequence(model), request, {{"seed", 1}, {"max_tokens", 20}});
  };
  const Heard usual = run();

  const std::optional<std::string> german = MakeGermanLocale(scratch.path());
  if (!german) GTEST_SKIP() << "the locales package is not installed";
  struct Comma : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    std::string do_grouping() const override { return "\3"; }
  };
  std::locale::global(std::locale(std::locale::classic(), new Comma));
  std::setlocale(LC_ALL, german->c_str());
  EXPECT_EQ(std::to_string(0.5), "0,500000");
  EXPECT_EQ(run(), usual);
  std::locale::global(std::locale::classic());
}

}  // namespace
}  // namespace glyd
