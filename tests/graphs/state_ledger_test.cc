// A state that is used wrongly changes logits, which other tests see. One that is passed over only
// costs time.
#include "graphs/state_ledger.h"

#include <gtest/gtest.h>

namespace glyd {
namespace {

class StateLedgerTest : public testing::Test {
 protected:
  StateLedgerTest() {
    for (PageId page = 0; page < 3; ++page) ledger_.NoteContents(page);
    ledger_.NoteTable(0, 0, {0, 1});
    EXPECT_EQ(Write(0, 60, 60), std::nullopt);
  }

  std::optional<int> Write(int first, int end, int kept_end) {
    const std::optional<int> states_end = ledger_.BeginWriting(0, first, end);
    ledger_.EndWriting(0, kept_end);
    return states_end;
  }

  StateLedger ledger_;
};

TEST_F(StateLedgerTest, ASequenceThatGoesOnKeepsItsStates) {
  for (int at = 60; at < 70; ++at) EXPECT_EQ(Write(at, at + 1, at + 1), at);
}

TEST_F(StateLedgerTest, StatesServeLaterPositionsOfTheirPage) {
  EXPECT_EQ(Write(60, 68, 61), 60);
  EXPECT_EQ(Write(63, 70, 64), 61);
  EXPECT_EQ(Write(65, 66, 66), std::nullopt);
  EXPECT_EQ(Write(65, 66, 66), std::nullopt);
}

TEST_F(StateLedgerTest, TheyServeACopyOfThePageAndNoOtherContents) {
  ledger_.NoteCopy(0, 2);
  ledger_.NoteTable(0, 0, {2});
  EXPECT_EQ(Write(60, 61, 61), 60);
  ledger_.NoteContents(2);
  EXPECT_EQ(Write(61, 62, 62), std::nullopt);
}

TEST_F(StateLedgerTest, WorkThatFailsLosesThem) {
  EXPECT_EQ(ledger_.BeginWriting(0, 60, 64), 60);
  EXPECT_EQ(Write(60, 64, 64), std::nullopt);
}

}  // namespace
}  // namespace glyd
