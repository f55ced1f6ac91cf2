// What the child of a fork() can do with the handles that it inherits.
#include <unistd.h>

#include <cstdlib>

#include "tests/core/api/harness.h"

namespace glyd {
namespace {

class ForkTest : public ApiTest {
 protected:
  void SetUp() override {
    ApiTest::SetUp();
    if (Sanitized()) GTEST_SKIP() << "the sanitizers do not support fork() beside threads";
    GTEST_FLAG_SET(death_test_style, "fast");
  }

  static void InAChild(const std::function<void()>& check) {
    const auto child = [&] {
      alarm(30);  // a hang is a failure
      check();
      std::exit(HasFailure());
    };
    EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
  }

  static testing::AssertionResult IsRefused(glyd_error* error) {
    return FailsWith(error, GLYD_ERROR_UNLOADED, "fork()");
  }
};
GLYD_ON_DEVICES(ForkTest, kTestCpu, kTestCuda);

TEST_P(ForkTest, WorkIsRefusedAtOnceAndFreeingReturns) {
  auto model = Load({{"threads", 2}, {"draft", kChatModel}});
  auto idle = NewSequence(model, {1, 2, 3});
  Must(glyd_sequence_compute(idle, nullptr));
  const Heard expected = Generate(Fork(idle), Drawing(20));

  Owned<glyd_cancel> cancel;
  Must(glyd_cancel_new(cancel.out()));
  const auto options = Options(Drawing(20));
  Must(glyd_options_set_cancel(options, cancel));
  spy_.Hold("Decode");
  auto stream = Start(Fork(idle), options);
  spy_.WaitUntilHeld();

  InAChild([&] {
    const glyd_piece* piece = nullptr;
    Owned<glyd_sequence> sequence;
    Owned<glyd_stream> reply;
    Owned<glyd_facts> facts;
    EXPECT_TRUE(IsRefused(glyd_stream_next(stream, GLYD_FOREVER, &piece)));
    EXPECT_TRUE(IsRefused(glyd_generate(idle, nullptr, reply.out())));
    EXPECT_TRUE(IsRefused(glyd_sequence_compute(idle, nullptr)));
    EXPECT_TRUE(IsRefused(glyd_sequence_fork(idle, sequence.out())));
    EXPECT_TRUE(IsRefused(glyd_sequence_save(idle, "never-written", nullptr)));
    EXPECT_TRUE(IsRefused(glyd_sequence_new(model, sequence.out())));
    EXPECT_TRUE(IsRefused(glyd_model_facts(model, facts.out())));
    EXPECT_EQ(TokensOf(idle), (Tokens{1, 2, 3}));
    EXPECT_EQ(Fetch<Tokens>(glyd_tokenize, model, "a", 1, nullptr), (Tokens{kBegin, 'a'}));
    glyd_cancel_trigger(cancel);
    glyd_model_unload(model);
    stream = {};
    idle = {};
    model = {};
  });
  spy_.Release();
  EXPECT_EQ(Listen(stream), expected);
}

TEST_P(ForkTest, AChildLoadsAModelOfItsOwnAndExits) {
  const auto inherited = Load();
  InAChild([] {
    static Owned<glyd_model> own;
    Must(glyd_model_load(kChatModel, nullptr, own.out()));
    EXPECT_EQ(Generate(NewSequence(own, {1}), Drawing(5)).tokens.size(), 5);
  });
}

}  // namespace
}  // namespace glyd
