// Failures injected one at a time, on the host and on the device.
#include <array>
#include <atomic>
#include <future>

#include "core/api/model_from_source.h"
#include "core/checkpoint/checkpoint.h"
#include "tests/core/api/allocations.h"
#include "tests/core/api/trailing_models.h"

namespace glyd {
namespace {

// Uses most of the ABI, up to the first error, and itself allocates nothing.
class Tour {
 public:
  struct Result {
    std::array<int32_t, 12> tokens{};
    std::array<float, 2> scores{};
    std::array<float, kVocabulary> logits{};

    bool operator==(const Result&) const = default;
  };

  // Returns the error's code.
  int32_t Take(glyd_model* model) {
    result_ = {};
    code_ = GLYD_OK;
    Owned<glyd_options> options;
    Owned<glyd_cancel> cancel;
    Owned<glyd_sequence> first, second, third;
    Owned<glyd_facts> facts;
    size_t count = 0;
    int32_t* tokens = result_.tokens.data();
    const uint32_t mask[9] = {0xff00};
    const bool finished =
        Ok(glyd_options_new(options.out())) && Ok(glyd_options_set_int(options, "max_tokens", 4)) &&
        Ok(glyd_options_set_int(options, "ignore_end", 1)) &&
        Ok(glyd_options_set_float(options, "repetition_penalty", 2)) &&
        Ok(glyd_options_add_text(options, "stop", "never", 5)) &&
        Ok(glyd_options_set_bias(options, 1, -1)) && Ok(glyd_cancel_new(cancel.out())) &&
        Ok(glyd_options_set_cancel(options, cancel)) && Ok(glyd_sequence_new(model, first.out())) &&
        Ok(glyd_sequence_set(first, prompt_.data(), prompt_.size())) &&
        Ok(glyd_sequence_compute(first, options)) && Ok(glyd_sequence_fork(first, second.out())) &&
        Generate(second, options, tokens) &&
        Ok(glyd_sequence_save(first, path_.c_str(), options)) &&
        Ok(glyd_sequence_restore(model, path_.c_str(), options, third.out())) &&
        Generate(third, options, tokens + 4) &&
        Ok(glyd_sequence_sample(first, mask, 9, options, tokens + 8)) &&
        Ok(glyd_sequence_rewind(second, 63)) &&
        Ok(glyd_sequence_logits(second, options, result_.logits.data(), kVocabulary, &count)) &&
        Ok(glyd_score(model, prompt_.data(), 3, options, result_.scores.data(), 2, &count)) &&
        Ok(glyd_tokenize(model, "é", 2, options, tokens + 9, 3, &count)) &&
        Ok(glyd_detokenize(model, prompt_.data(), 30, options, nullptr, 0, &count)) &&
        Ok(glyd_model_facts(model, facts.out()));
    return finished ? GLYD_OK : code_;
  }

  void Lengthen(int pages) { prompt_ = RandomTokens(64 * pages + 62, 1); }
  const Result& result() const { return result_; }
  auto files() const {
    return std::distance(std::filesystem::directory_iterator(scratch_.path()), {});
  }

  bool Ok(glyd_error* error) {
    code_ = *glyd_error_message(error) || !error ? glyd_error_code(error) : GLYD_ERROR_INTERNAL;
    glyd_error_free(error);
    return code_ == GLYD_OK;
  }
  int32_t code() const { return code_; }

 private:
  bool Generate(glyd_sequence* sequence, const glyd_options* options, int32_t* tokens) {
    Owned<glyd_stream> stream;
    if (!Ok(glyd_generate(sequence, options, stream.out()))) return false;
    for (const glyd_piece* piece; Ok(glyd_stream_next(stream, GLYD_FOREVER, &piece));) {
      if (piece == nullptr) return true;
      *tokens++ = glyd_piece_token(piece);
    }
    return false;
  }

  const ScratchFolder scratch_;
  const std::string path_ = (scratch_.path() / "saved").string();
  Tokens prompt_ = RandomTokens(62, 1);
  Result result_;
  int32_t code_ = GLYD_OK;
};

class FailureTest : public ApiTest {
 protected:
  FailureTest() { parking_bytes_ = 1 << 20; }

  // `arm(n)` makes the nth thing fail, and `disarm` says whether there was an nth.
  void TourWithEachFailure(glyd_model* model, bool lasting, int stride,
                           const std::function<void(int)>& arm,
                           const std::function<bool()>& disarm) {
    spy_.LimitPages(device_pages_);
    ASSERT_EQ(tour_.Take(model), GLYD_OK);
    const Tour::Result expected = tour_.result();
    int errors = 0;
    for (int n = 0, failed = true; failed; n += stride) {
      SCOPED_TRACE(n);
      arm(n);
      const int32_t code = tour_.Take(model);
      failed = disarm();
      ASSERT_THAT(code, testing::AnyOf(GLYD_OK, failed ? GLYD_ERROR_MEMORY : GLYD_OK));
      ASSERT_TRUE(code != GLYD_OK || tour_.result() == expected);
      errors += code != GLYD_OK;
      const Facts facts = FactsOf(model);
      ASSERT_EQ(facts.Int("device_pages") + facts.Int("host_pages") + spy_.pages(), 0);
    }
    // The engine recovers from most single failures, so a stride may miss all the others.
    EXPECT_TRUE(errors > 0 || (stride > 1 && !lasting));
    EXPECT_EQ(tour_.files(), 1);
  }

  void TourWithEachDeviceFailure(glyd_model* model, bool lasting, int stride) {
    std::atomic<int> spared = 0;
    const auto arm = [&](int n) {
      spared = n;
      spy_.SetFault([&](const std::string& call) {
        const int left = call == "Collect" ? 1 : spared--;
        return left == 0 || (left < 0 && lasting) ? errors::OutOfMemory("full") : absl::OkStatus();
      });
    };
    TourWithEachFailure(model, lasting, stride, arm, [&] {
      spy_.SetFault(nullptr);
      return spared < 0;
    });
  }

  Tour tour_;
  int device_pages_ = 2;
};
GLYD_ON_DEVICES(FailureTest, kTestCpu, kTestCuda);

TEST_P(FailureTest, EachHostAllocationOfARequestMayFail) {
  tour_.Take(Load());  // for what is allocated once in a process
  const int64_t allocations = LiveAllocations();
  for (const bool lasting : {false, true}) {
    TourWithEachFailure(
        Load(), lasting, Sized(1, 17), [&](int n) { FailAllocation(n, lasting); },
        StopFailingAllocations);
  }
  // GoogleTest keeps its stack of traces.
  EXPECT_NEAR(LiveAllocations(), allocations, 3);
}

TEST_P(FailureTest, EachHostAllocationOfSharingAndOfDroppingTurnsMayFail) {
  const std::string request = R"({"messages": [{"role": "user", "content": ")" +
                              std::string(100, 'a') +
                              R"("}, {"role": "assistant"}, {"role": "user", "content": ")" +
                              std::string(120, 'b') + R"("}]})";
  const auto chat = [&](glyd_model* model, const glyd_options* options) {
    Owned<glyd_sequence> sequence;
    Owned<glyd_stream> stream;
    const glyd_piece* piece = nullptr;
    const bool replied = tour_.Ok(glyd_sequence_new(model, sequence.out())) &&
                         tour_.Ok(glyd_chat(sequence, request.c_str(), options, stream.out())) &&
                         tour_.Ok(glyd_stream_next(stream, GLYD_FOREVER, &piece));
    return replied ? glyd_piece_token(piece) : -1;
  };
  const Settings settings = Drawing(1) + Settings{{"drop_turns", 1}, {"temperature", 0.0}};
  const int32_t expected = chat(Load({{"context", 192}}), Options(settings));
  ASSERT_GE(expected, 0);
  const int64_t allocations = LiveAllocations();
  for (const bool lasting : {false, true}) {
    const auto model = Load({{"context", 192}, {"kept_tokens", 128}});
    chat(model, Options(settings));
    for (int n = 0, failed = true; failed; n += Sized(1, 29)) {
      const auto options = Options(settings + Settings{{"cache_scope", std::to_string(n)}});
      FailAllocation(n, lasting);
      int32_t token = chat(model, options);
      if (token == expected) token = chat(model, options);
      failed = StopFailingAllocations();
      ASSERT_TRUE(token == expected || (failed && tour_.code() == GLYD_ERROR_MEMORY)) << n;
      const Facts facts = FactsOf(model);
      ASSERT_EQ(facts.Int("device_pages"), facts.Int("kept_pages"));
    }
  }
  EXPECT_NEAR(LiveAllocations(), allocations, 3);
}

TEST_P(FailureTest, EachDeviceCallMayRunOutOfMemory) {
  for (int round = 0; round < 4; ++round) {
    if (round == 2) parking_bytes_.reset();  // the CPU then drops pages
    if (round == 2) spy_.SharePasses();
    TourWithEachDeviceFailure(Load(), round % 2 == 1, Sized(1, 7));
  }
}

TEST_P(FailureTest, AnyOfThoseMayFailWithTrailingPages) {
  if (device().cuda) GTEST_SKIP() << "only the CPU has trailing pages";
  for (const TrailingModel& trailing : absl::MakeSpan(kTrailingModels).first(3)) {
    SCOPED_TRACE(trailing.name);
    spy_.SharePasses();
    tour_.Lengthen(trailing.recurrent ? 5 : 2);
    device_pages_ = trailing.layers == 1 ? 4 : 9;
    for (const bool lasting : {false, true}) {
      parking_bytes_ = lasting ? 1 << 20 : 0;
      const auto model = trailing.Load(OptionsToLoad());
      TourWithEachDeviceFailure(model, lasting, Sized(3, 41));
      TourWithEachFailure(
          model, lasting, Sized(17, 211), [&](int n) { FailAllocation(n, lasting); },
          StopFailingAllocations);
    }
  }
}

TEST_P(FailureTest, EachHostAllocationOfLoadingWeightsMayFail) {
  ASSERT_OK_AND_ASSIGN(const auto checkpoint, Checkpoint::Open(kChatModel));
  const auto options = OptionsToLoad({{"context", 64}, {"threads", 2}});
  const auto load = [&] {
    Owned<glyd_model> model;
    return tour_.Ok(LoadModelFromSource(checkpoint->spec(), *checkpoint, options, model.out()));
  };
  ASSERT_TRUE(load());
  const int64_t allocations = LiveAllocations();
  for (int n = 0, failed = true; failed; n += Sized(1, 7)) {
    FailAllocation(n, false);
    const bool loaded = load();
    failed = StopFailingAllocations();
    ASSERT_TRUE(loaded || (failed && tour_.code() == GLYD_ERROR_MEMORY))
        << n << " " << tour_.code();
    ASSERT_EQ(LiveAllocations(), allocations) << n;
  }
}

TEST_P(FailureTest, ABudgetThatEndsAnywhereInTheLoadIsAnError) {
  const int64_t needed = FactsOf(Load({{"context", 64}})).Int("used_bytes");
  for (int64_t budget = needed - 1; budget > 0; budget = budget * 3 / 4) {
    const auto options =
        OptionsToLoad({{"context", 64}, {"layout", "12bit"}, {"memory_budget", budget}});
    Owned<glyd_model> model;
    const int64_t allocations = LiveAllocations();
    tour_.Ok(glyd_model_load(kChatModel, options, model.out()));
    ASSERT_EQ(tour_.code(), GLYD_ERROR_MEMORY) << budget;
    ASSERT_EQ(LiveAllocations(), allocations) << budget;
  }
}

TEST_P(FailureTest, ALostDeviceEndsEveryStreamAndEveryLaterCall) {
  for (const std::string fatal : {"Decode", "Collect", "Prefill", "AllocatePage"}) {
    SCOPED_TRACE(fatal);
    const auto model = Load({{"context", 256}});
    const auto idle = NewSequence(model, {1, 2});
    spy_.Hold("SetSampling");
    std::vector<Owned<glyd_stream>> streams;
    // With a callback they count as being read, so the blocking call waits behind them.
    const auto options = Options(Drawing(100));
    const glyd_wake_callback ignore = [](void*) {};
    Must(glyd_options_on_wake(options, ignore, nullptr));
    for (int i = 0; i < 70; ++i) streams.push_back(Start(NewSequence(model, {1, 2, 3}), options));
    auto blocked = std::async(std::launch::async,
                              [&] { return Take(glyd_sequence_compute(idle, nullptr)).code; });
    spy_.SetFault([&, spared = 10](const std::string& call) mutable {
      return call == fatal && spared-- <= 0 ? errors::DeviceLost("an illegal address")
                                            : absl::OkStatus();
    });
    spy_.Release();

    for (const auto& stream : streams) {
      const Heard heard = Listen(stream);
      EXPECT_EQ(heard.finish, GLYD_FINISH_ERROR);
      EXPECT_EQ(heard.error.code, GLYD_ERROR_DEVICE_LOST);
      EXPECT_THAT(heard.error.message, testing::HasSubstr("an illegal address"));
    }
    EXPECT_EQ(blocked.get(), GLYD_ERROR_DEVICE_LOST);
    EXPECT_EQ(tour_.Take(model), GLYD_ERROR_DEVICE_LOST);
    spy_.SetFault(nullptr);
  }
}

}  // namespace
}  // namespace glyd
