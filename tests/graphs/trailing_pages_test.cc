// What an executor may count on of trailing pages, and what it must make again from them.
#include <algorithm>
#include <cmath>

#include "tests/graphs/driver.h"

namespace glyd {
namespace {

constexpr RandomShape kRecurrent{.layers = 3, .heads = 2, .head_size = 16, .recurrent = true};
constexpr RandomShape kWindowed{.heads = 2, .head_size = 16, .window = 70};
constexpr RandomShape kMixed{.heads = 2, .head_size = 16, .window = 70, .recurrent = true};

class TrailingPagesTest : public DeviceTest {
 protected:
  static absl::Span<const float> From(const Logits& logits, int position, size_t size) {
    return {&logits[size_t(position) * kRecurrent.vocabulary], size};
  }

  const RandomModel model_{kRecurrent};
  const std::vector<int32_t> tokens_ = model_.Tokens(150);
  const TokenSpan span_ = tokens_;
};
GLYD_ON_EVERY_DEVICE(TrailingPagesTest);

TEST_P(TrailingPagesTest, OnlyThoseThatTheLayoutAsksForAreRead) {
  for (const RandomShape& shape : {kRecurrent, kWindowed, kMixed}) {
    const RandomModel model(shape);
    const std::vector<int32_t> tokens = model.Tokens(900);
    const Logits expected = Driver(device(), model).Run(tokens, {});
    Driver driver(device(), model, {.trailing_pages = true});
    const TrailingPages trailing = driver->cache().trailing();
    ASSERT_EQ(trailing.reach, shape.window > 0 ? shape.window - 1 : 1);
    ASSERT_EQ(trailing.skips, shape.window == 0);
    const std::vector<PageId> pages = driver.Reserve(0, 900, PageKind::kTrailing);

    const std::pair<int, int> chunks[] = {{0, 64},    {64, 65},   {65, 133}, {133, 134},
                                          {128, 700}, {690, 704}, {704, 900}};
    for (const auto& [first, end] : chunks) {
      std::vector<PageId> table(pages.size(), kNoPage);
      for (int at = std::max(first - trailing.reach, 0); at < end; ++at) {
        if (trailing.skips && at >= first && at < end - 1) continue;
        table[at / kPagePositions] = pages[at / kPagePositions];
      }
      Require(driver->SetPages(0, PageKind::kTrailing, 0, table));
      const Logits logits = driver.Prompt(0, first, TokenSpan(tokens).subspan(first, end - first));
      EXPECT_TRUE(SameBits(logits, From(expected, first, logits.size()))) << first;
    }
  }
}

TEST_P(TrailingPagesTest, AStateIsNeverThatOfAnotherSequence) {
  Driver driver(device(), model_);
  const Logits expected = driver.Run(tokens_, {}, 1);
  driver.Prompt(0, 0, model_.Tokens(100, /*seed=*/1));
  for (const PageKind kind : kPageKinds) {
    Require(driver->SetPages(0, kind, 0, driver.Reserve(1, 0, kind)));
  }
  const Logits step = driver.Step({{0, 100, tokens_[100]}}).logits;
  EXPECT_TRUE(SameBits(step, From(expected, 100, step.size())));
}

TEST_P(TrailingPagesTest, WorkThatIsCutShortOrRepeatedChangesNothing) {
  const Logits expected = Driver(device(), model_).Run(tokens_, {});
  Driver driver(device(), model_);
  driver.Reserve(0, 150);
  driver.Prompt(0, 0, span_.first(60));
  int layers = 0;
  EXPECT_THAT(driver.Prefill({.slot = 0, .position = 60, .tokens = span_.subspan(60, 30)},
                             [&] { return ++layers == 3; }),
              Fails(errors::kCancelled, "cancelled"));
  for (int at = 60; at < 70; ++at) {
    Require(driver->ComputeLogits({{0, at, tokens_[at]}}));
    const Logits step = driver.Step({{0, at, tokens_[at]}}).logits;
    EXPECT_TRUE(SameBits(step, From(expected, at, step.size()))) << at;
  }
}

TEST_P(TrailingPagesTest, ASlotsStatesAreCountedAndFreed) {
  Driver driver(device(), model_);
  const PageId page = Require(driver->AllocatePage(PageKind::kTrailing));
  const int64_t before = driver->facts().used_bytes;
  Require(driver->SetPages(3, PageKind::kTrailing, 0, {page}));
  EXPECT_GE(driver->facts().used_bytes - before, 4 * 12 * 21 * sizeof(float));
  Require(driver->SetPages(3, PageKind::kTrailing, 0, {}));
  EXPECT_EQ(driver->facts().used_bytes, before);
}

// A saved sequence holds these runs, and nothing else.
TEST_P(TrailingPagesTest, TheRunsOfThePositionsAreAllThatAPageNeeds) {
  const RandomModel model(kMixed);
  Driver driver(device(), model, {.trailing_pages = true});
  const Logits expected = driver.Run(tokens_, {});
  const PageKind kind = PageKind::kTrailing;  // it has no lasting bytes
  for (int entry = 0; entry < 2; ++entry) {
    const std::vector<Bf16> from = driver.ReadPage(driver.Reserve(0, 0, kind)[entry], kind);
    std::vector<Bf16> to(from.size(), ToBf16(NAN));
    for (int at = entry * kPagePositions; at < std::min(100, (entry + 1) * kPagePositions); ++at) {
      driver->cache().ForEachRun(kind, at % kPagePositions, [&](size_t offset, size_t size) {
        std::copy_n(&from[offset / sizeof(Bf16)], size / sizeof(Bf16), &to[offset / sizeof(Bf16)]);
      });
    }
    driver.WritePage(driver.Reserve(1, 150, kind)[entry], to);
  }
  const Logits rest = driver.Prompt(1, 100, span_.subspan(100));
  EXPECT_TRUE(SameBits(rest, From(expected, 100, rest.size())));
}

}  // namespace
}  // namespace glyd
