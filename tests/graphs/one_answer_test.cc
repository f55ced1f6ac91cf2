// Promise 6: the logits at a position depend on the tokens up to it, however they were computed.
#include <algorithm>
#include <random>
#include <set>

#include "tests/graphs/driver.h"
#include "tests/support/families.h"
#include "tests/support/random_mixture.h"
#include "tests/support/random_recurrence.h"

namespace glyd {
namespace {

constexpr int kPositions = 5000;
constexpr int kTrafficSlots = 8;  // the last ones

// Takes one sequence to its end in random moves, and checks every logit that it gets on the way.
class RandomWalk {
 public:
  RandomWalk(const TestDevice& device, const ModelSpec& spec, const WeightSource& source,
             TokenSpan tokens, const Logits& expected, unsigned seed)
      : spec_(spec),
        tokens_(tokens),
        expected_(expected),
        random_(seed),
        driver_(device, spec, source,
                {.layout = kLayouts[seed % std::size(kLayouts)],
                 .trailing_pages = seed / 3 % 2 == 0,
                 .context = kPositions + kMaxRows,
                 .threads = 1 + static_cast<int>(seed % 2)}) {}

  void Finish() {
    while (position_ < length() && !testing::Test::HasFailure()) {
      const int move = Below(100);
      if (move < 15) {
        Prompt();
      } else if (move < 90) {
        const int drafts = Below(2) * Below(16);
        Step(1 + Below(drafts + 1), 1 + drafts);
      } else if (move < 94) {
        position_ -= std::min(position_, 1 + Below(2 * kPagePositions));
      } else if (slot_ + 1 < kMaxRows - kTrafficSlots) {
        Move(/*through_host=*/move % 2 == 0);
      }
    }
  }

 private:
  int Below(int limit) { return static_cast<int>(random_() % limit); }

  // It ends on or beside the edge of a tile, a page, a split or a chunk, or else anywhere.
  void Prompt() {
    constexpr int kEdges[] = {1, 6, 8, 16, 64, 64, 128, 256, 512};
    const int edge = Below(25) == 0 ? kMaxChunk : kEdges[Below(std::size(kEdges))];
    const int size = Below(2) == 0 ? edge : RoundUp(position_ + 1, edge) - position_;
    const int count = std::clamp(size + Below(3) - 1, 1, std::min(kMaxChunk, length() - position_));
    const TokenSpan chunk = tokens_.subspan(position_, count);
    const bool samples = Below(2) == 0;
    Logits all(!samples || Below(2) == 0 ? count * vocabulary() : 0);
    std::vector<PromptChunk> chunks;
    AddPrompts(chunks, kMaxRows - kTrafficSlots, (kMaxChunk - count) / kTrafficSlots);
    const size_t row = std::ranges::count_if(chunks, &PromptChunk::sample);
    chunks.push_back({slot_, position_, chunk, samples, absl::MakeSpan(all)});
    AddPrompts(chunks, kMaxRows - kTrafficSlots / 2, (kMaxChunk - count) / kTrafficSlots);
    for (const PromptChunk& each : chunks) driver_.Reserve(each.slot, each.end());
    Require(driver_->Prefill({chunks}));
    if (!all.empty()) Check(position_, all);
    if (std::ranges::any_of(chunks, &PromptChunk::sample)) {
      const Logits last = driver_.CollectWithLogits().logits;
      if (samples) Check(position_ + count - 1, {&last[row * vocabulary()], vocabulary()});
    }
    position_ += count;
  }

  void AddPrompts(std::vector<PromptChunk>& chunks, int first_slot, int longest) {
    const int slots =
        longest > 0 && driver_->facts().shares_passes ? Below(kTrafficSlots / 2 + 1) : 0;
    for (int slot = first_slot; slot < first_slot + slots; ++slot) {
      int& length = traffic_lengths_[slot];
      chunks.push_back({slot, length, tokens_.subspan(Below(100), 1 + Below(std::min(longest, 90))),
                        Below(2) == 0});
      length = chunks.back().end() > 200 ? 0 : chunks.back().end();
    }
  }

  // Of its rows the first `right` have the sequence's tokens, and the rest are rejected drafts.
  void Step(int right, int count) {
    right = std::min(right, length() - position_);
    std::vector<Row> rows;
    AddTraffic(rows, kMaxRows - kTrafficSlots);
    const size_t first = rows.size();
    for (int i = 0; i < count; ++i) {
      rows.push_back({slot_, position_ + i, i < right ? tokens_[position_ + i] : AnyToken()});
    }
    AddTraffic(rows, kMaxRows - kTrafficSlots / 2);
    const Logits logits = driver_.Step(rows).logits;
    Check(position_, absl::MakeSpan(logits).subspan(first * vocabulary(), right * vocabulary()));
    position_ += right;
  }

  void AddTraffic(std::vector<Row>& rows, int first_slot) {
    const int slots = Below(kTrafficSlots / 2 + 1);
    for (int slot = first_slot; slot < first_slot + slots; ++slot) {
      for (int left = 1 + Below(6); left > 0; --left) {
        rows.push_back({slot, traffic_lengths_[slot]++, AnyToken()});
      }
      if (traffic_lengths_[slot] > 200) traffic_lengths_[slot] = 0;
    }
  }

  // To another slot and other pages, as a fork or a restored sequence has.
  void Move(bool through_host) {
    ++slot_;
    for (const PageKind kind : kPageKinds) {
      const std::vector<PageId>& from = driver_.Reserve(slot_ - 1, position_, kind);
      const std::vector<PageId>& to = driver_.Reserve(slot_, position_, kind);
      for (size_t page = 0; page < to.size() && to[page] != kNoPage; ++page) {
        if (through_host) {
          driver_.WritePage(to[page], driver_.ReadPage(from[page], kind));
        } else {
          Require(driver_->CopyPage(from[page], to[page]));
        }
      }
    }
  }

  void Check(int position, absl::Span<const float> logits) {
    EXPECT_TRUE(SameBits(logits, {&expected_[position * vocabulary()], logits.size()}))
        << logits.size() / vocabulary() << " tokens from position " << position;
  }

  int length() const { return static_cast<int>(tokens_.size()); }
  size_t vocabulary() const { return spec_.vocabulary; }
  int32_t AnyToken() { return Below(spec_.vocabulary); }

  const ModelSpec& spec_;
  const TokenSpan tokens_;
  const Logits& expected_;
  std::mt19937 random_;
  Driver driver_;
  int slot_ = 0;
  int position_ = 0;
  std::array<int, kMaxRows> traffic_lengths_{};
};

class OneAnswerTest : public DeviceTest {};
GLYD_ON_EVERY_DEVICE(OneAnswerTest);

void Walk(const TestDevice& device, const ModelSpec& spec, const WeightSource& source,
          int positions, unsigned walks) {
  std::mt19937 random;
  std::vector<int32_t> tokens(positions);
  for (int32_t& token : tokens) token = static_cast<int32_t>(random() % spec.vocabulary);
  const Logits one_by_one = Driver(device, spec, source, {.context = positions}).Run(tokens, {0});
  for (unsigned seed = 0; seed < walks; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    RandomWalk(device, spec, source, tokens, one_by_one, seed).Finish();
  }
}

TEST_P(OneAnswerTest, HoweverASequenceIsCut) {
  const RandomModel model({.heads = 4, .head_size = 32, .vocabulary = 70, .window = 700});
  Walk(device(), model.spec(), model, kPositions, 6);
}

// Its matrices are tall enough for each number of chains in which a GPU adds, and have a tile in
// each segment.
TEST_P(OneAnswerTest, WithMatricesOfEveryHeight) {
  if (!device().cuda) GTEST_SKIP() << "the CPU adds in one order at any height";
  const RandomModel model({.layers = 1,
                           .hidden = 600,
                           .intermediate = 7200,
                           .heads = 24,
                           .kv_heads = 3,
                           .head_size = 128,
                           .vocabulary = 7200});
  std::set<int> chains;
  for (const Weights& matrix : PlanStep(model.spec()).matrices)
    chains.insert(matrix.shape.chains());
  EXPECT_THAT(chains, testing::ElementsAre(1, 2, 4, 8));
  Walk(device(), model.spec(), model, 2500, 3);
}

TEST_P(OneAnswerTest, WithLayersThatDiffer) {
  const RandomModel model = RandomModel::Uneven();
  Walk(device(), model.spec(), model, device().cuda ? 2500 : 600, 3);
}

TEST_P(OneAnswerTest, WithRecurrentLayers) {
  const RandomModel model({.heads = 2, .head_size = 16, .vocabulary = 70, .recurrent = true});
  Walk(device(), model.spec(), model, kPositions, 3);
}

// With 40 heads, a step's few rows make more jobs than a GPU has blocks.
TEST_P(OneAnswerTest, WithRecurrentHeadsOfEverySize) {
  if (!device().cuda) GTEST_SKIP() << "the CPU has one kernel for all sizes";
  std::vector<RecurrenceShape> shapes = kRecurrenceShapes;
  shapes.push_back({.key_heads = 20, .value_heads = 40, .key_size = 8, .value_size = 8, .taps = 4});
  const RandomRecurrence model(shapes);
  Walk(device(), model.spec(), model, 1500, 3);
}

// A GPU multiplies few tokens for each expert with one kernel, and many with another.
TEST_P(OneAnswerTest, WithExperts) {
  const RandomMixture model({.layers = 4, .heads = 2, .head_size = 16, .vocabulary = 70},
                            {.count = 20, .chosen = 3, .width = 75});
  Walk(device(), model.spec(), model, device().cuda ? 2500 : 300, 3);
}

class FamilyOneAnswerTest : public FamilyTest {};
GLYD_FOR_FAMILIES(FamilyOneAnswerTest,
                  testing::Values("qwen3", "qwen3_vl", "mistral", "mistral3", "phi3", "smollm3",
                                  "qwen3_5_text", "gemma3", "gemma4", "gemma4_unified", "olmo3",
                                  "qwen3_moe", "qwen3_5_moe", "gemma4_experts", "granitemoe"));

TEST_P(FamilyOneAnswerTest, HoweverASequenceIsCut) {
  Walk(device(), model_->spec(), *model_, 1200, 3);
}

}  // namespace
}  // namespace glyd
