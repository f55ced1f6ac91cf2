// The kernels of a mixture of experts, against plain loops and against each other.
#include "kernels/cuda/experts/experts.h"

#include <cmath>
#include <numeric>
#include <set>

#include "kernels/cpu/routing.h"
#include "kernels/cuda/experts/expert_blocks.h"
#include "kernels/cuda/slots.h"
#include "tests/kernels/cuda/gpu_test.h"

namespace glyd::cuda {
namespace {

std::vector<float> RandomScores(size_t count, int seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal;
  std::vector<float> scores(count);
  for (float& score : scores) score = normal(random);
  return scores;
}

// A layer's weights, and the inputs and scores of some tokens.
struct Mixture {
  Mixture(MixShape mix_shape, int hidden, int width)
      : shape(mix_shape),
        gate_up{2 * width, hidden},
        down{hidden, width},
        weights(RandomValues(shape.experts * StagedValues(Format(Layout::kBf16)), 1)),
        input(size_t(shape.tokens) * gate_up.padded_columns()),
        scores(RandomScores(size_t(shape.tokens) * shape.experts, 2)) {
    const std::vector<float> values = RandomScores(input.size(), 3);
    for (size_t i = 0; i < input.size(); ++i) {
      if (static_cast<int>(i % gate_up.padded_columns()) < hidden) input[i] = ToBf16(values[i]);
    }
    // Every token takes expert 1, and few take expert 0.
    for (size_t i = 0; i < scores.size(); i += shape.experts) scores[i] -= 1, scores[i + 1] = 5;
  }

  ExpertFormat Format(Layout layout) const { return {gate_up, down, layout}; }

  // The norm's scale is 1 / sqrt(SquaresOf(token)).
  static float SquaresOf(int token) { return static_cast<float>(100 + token % 7 * 50); }

  // Each row's value, and the sum of its terms' magnitudes.
  std::vector<std::pair<double, double>> Expected(int token) const {
    std::vector<cpu::Choice> choices(shape.chosen);
    cpu::ChooseExperts({&scores[size_t(token) * shape.experts], size_t(shape.experts)}, true,
                       absl::MakeSpan(choices));
    std::vector<std::pair<double, double>> sums(down.rows);
    for (const cpu::Choice& choice : choices) {
      const Bf16* weight = &weights[choice.expert * StagedValues(Format(Layout::kBf16))];
      std::vector<double> y(gate_up.rows);
      for (double& sum : y) {
        const Bf16* own = &input[size_t(token) * gate_up.padded_columns()];
        for (int i = 0; i < gate_up.columns; ++i) sum += ToFloat(*weight++) * ToFloat(own[i]);
        sum /= std::sqrt(SquaresOf(token));
      }
      for (auto& [sum, magnitude] : sums) {
        for (size_t i = 0; i < y.size(); i += 2) {
          const double gated = y[i] / (1 + std::exp(-y[i])) * y[i + 1];
          const double term = kMultiplier * choice.weight * ToFloat(*weight++) * gated;
          sum += term;
          magnitude += std::abs(term);
        }
      }
    }
    return sums;
  }

  static constexpr float kMultiplier = 0.75F;

  MixShape shape;
  MatrixShape gate_up, down;
  std::vector<Bf16> weights, input;
  std::vector<float> scores;
};

class ExpertsTest : public GpuTest {
 protected:
  void TearDown() override {
    arrays_.clear();
    GpuTest::TearDown();
  }

  // It lasts as long as the test.
  template <class T>
  T* Keep(const std::vector<T>& values) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(values.data());
    arrays_.push_back(Upload(std::vector(bytes, bytes + values.size() * sizeof(T))));
    return reinterpret_cast<T*>(arrays_.back().get());
  }

  template <class T>
  std::vector<T> Read(const T* array, size_t count) {
    return Download(array, count, count, 1);
  }

  // In two batches.
  ExpertBlocks PackExperts(const ExpertFormat& format, const std::vector<Bf16>& weights) {
    const DeviceArray<Bf16> staged = Upload(weights);
    const int count = static_cast<int>(weights.size() / StagedValues(format));
    ExpertBlocks blocks(format);
    EXPECT_OK(blocks.Append(*gpu_, staged.get(), count - 1));
    EXPECT_OK(blocks.Append(*gpu_, staged.get() + weights.size() - StagedValues(format), 1));
    EXPECT_OK(blocks.Finish(*gpu_));
    return blocks;
  }

  // From copies of the blocks.
  std::vector<Bf16> UnpackExperts(const ExpertBlocks& blocks) {
    std::vector<Bf16> values;
    for (const absl::Span<const uint8_t> block : blocks.blocks()) {
      const uint8_t* moved = Keep(Read(block.data(), block.size()));
      for (const ExpertMatrix& matrix : {blocks.format().gate_up, blocks.format().down}) {
        const MatrixShape& shape = matrix.shape;
        const Bf16* rows = matrix.In(moved).plain;
        if (matrix.layout != Layout::kBf16) {
          Bf16* out = Keep(std::vector<Bf16>(shape.bf16_bytes() / sizeof(Bf16)));
          Queue queue(*gpu_);
          EXPECT_OK(Unpack(queue, matrix.In(moved), 0, shape.strips(), out));
          rows = out;
        }
        const auto own = Download(rows, shape.padded_columns(), shape.columns, shape.rows);
        values.insert(values.end(), own.begin(), own.end());
      }
    }
    return values;
  }

  // For the tokens from `first` on.
  RouteArgs RouteArgsFor(MixShape shape, const float* scores, int group_size, int first = 0) {
    std::vector<float> squares(shape.tokens);
    for (int i = 0; i < shape.tokens; ++i) squares[i] = Mixture::SquaresOf(first + i);
    RouteArgs args{
        .shape = shape,
        .rows = Keep(std::vector<Row>(shape.tokens)),
        .scores = {Keep(std::vector(scores, scores + shape.tokens * ptrdiff_t{shape.experts})),
                   shape.experts},
        .normalises = true,
        .norm = {{Keep(squares), 1}, 1, 0},
        .group_size = group_size};
    PlaceRouting(args.routing, shape, [&]<class T>(T*& array, size_t count) {
      array = Keep(std::vector<T>(count));
      EXPECT_OK(gpu_->FillBytes(array, 0x7f, count * sizeof(T)));
    });
    return args;
  }

  // [tokens][padded rows], for the tokens from `first` on.
  std::vector<float> Mix(const Mixture& mix, const ExpertBlocks& blocks, int first, int tokens,
                         int group_size) {
    const MixShape shape{tokens, mix.shape.experts, mix.shape.chosen};
    const RouteArgs route =
        RouteArgsFor(shape, &mix.scores[size_t(first) * shape.experts], group_size, first);
    const int rows = mix.down.padded_rows(), width = mix.down.padded_columns();
    const auto nans = [&](size_t count) {
      return TokenRows<float>{Keep(std::vector<float>(count * rows, NAN)), rows};
    };
    const TokenRows<float> results = nans(shape.choices()), out = nans(tokens);
    const ExpertMlps mlps{
        .shape = shape,
        .group_size = group_size,
        .routing = route.routing,
        .format = blocks.format(),
        .blocks = blocks.table(),
        .input = TokenRows<Bf16>{Keep(mix.input), mix.gate_up.padded_columns()}.From(first),
        .gate = {.kind = Epilogue::kGate,
                 .next = {Keep(std::vector<Bf16>(size_t(shape.choices()) * width)), width}},
        .multiplier = Mixture::kMultiplier,
        .results = results};
    Queue queue(*gpu_);
    EXPECT_OK(Route(queue, route));
    EXPECT_OK(MultiplyExperts(queue, mlps));
    EXPECT_OK(AddUpExperts(queue, {.shape = shape,
                                   .choices = route.routing.choices,
                                   .results = results,
                                   .epilogue = {.rows = mix.down.rows, .values = out}}));
    return Read(out.data, size_t(tokens) * rows);
  }

  // Every choice is in one group of its own expert, and those experts are the needed ones.
  void ExpectGroups(const RouteArgs& args, const std::vector<Choice>& choices) {
    const MixShape& shape = args.shape;
    const auto members = Read(args.routing.members, size_t(shape.experts) * shape.tokens);
    std::vector<int> grouped(choices.size(), kNoExpert), chosen(choices.size());
    std::set<int> distinct;
    bool ended = false;
    for (const ExpertGroup& group : Read(args.routing.groups, shape.MostGroups(args.group_size))) {
      ASSERT_LE(group.count, ended ? 0 : args.group_size);
      ended = group.count == 0;
      for (int i = group.first; i < group.first + group.count; ++i) {
        ASSERT_EQ(std::exchange(grouped.at(members.at(i)), group.expert), kNoExpert);
        distinct.insert(group.expert);
      }
    }
    std::ranges::transform(choices, chosen.begin(), &Choice::expert);
    EXPECT_EQ(grouped, chosen);
    ASSERT_EQ(Read(args.routing.needed_count, 1)[0], std::ssize(distinct));
    EXPECT_THAT(Read(args.routing.needed, distinct.size()), testing::ElementsAreArray(distinct));
    EXPECT_EQ(Read(args.routing.reads, 1)[0], 1000 + distinct.size());
  }

  std::vector<DeviceArray<uint8_t>> arrays_;
};
GLYD_ON_EVERY_GPU_PATH(ExpertsTest);

TEST_P(ExpertsTest, ABlockHoldsEveryWeightWhereverItIsMoved) {
  for (const Layout layout : kLayouts) {
    const ExpertFormat format({150, 700}, {700, 75}, layout);
    const std::vector<Bf16> weights = RandomValues(4 * StagedValues(format), 1);
    const ExpertBlocks blocks = PackExperts(format, weights);
    EXPECT_EQ(blocks.format().layout(), layout);
    EXPECT_EQ(blocks.patches() > 0, layout != Layout::kBf16);
    EXPECT_TRUE(UnpackExperts(blocks) == weights) << LayoutName(layout);
  }
}

TEST_P(ExpertsTest, ALayerThatPackingWouldNotShrinkIsKeptAsBf16) {
  for (const Layout layout : kPackedLayouts) {
    const ExpertFormat format({128, 190}, {190, 64}, layout);
    std::vector<Bf16> weights(3 * StagedValues(format));
    std::ranges::generate(weights, [random = std::mt19937(1)]() mutable { return random(); });
    const ExpertBlocks blocks = PackExperts(format, weights);
    EXPECT_EQ(blocks.format().layout(), Layout::kBf16);
    EXPECT_TRUE(UnpackExperts(blocks) == weights) << LayoutName(layout);
  }
}

TEST_P(ExpertsTest, RoutesAsTheCpuDoes) {
  const MixShape shapes[] = {{1, 128, 8},  {8, 5, 5},      {7, 1024, 32}, {9, 200, 3},
                             {64, 129, 1}, {700, 1000, 7}, {2048, 32, 32}};
  for (const MixShape& shape : shapes) {
    for (const bool normalises : {false, true}) {
      SCOPED_TRACE(absl::StrCat(shape.tokens, " tokens, ", shape.experts, " experts"));
      // Whole numbers, for many ties. Token 1 has only zeros, of both signs, and token 2 a NaN.
      std::vector<float> scores = RandomScores(size_t(shape.tokens) * shape.experts, 1);
      for (size_t i = 0; i < scores.size(); ++i) {
        scores[i] = i / shape.experts == 1 ? scores[i] * 0 : std::round(2 * scores[i]);
      }
      std::vector<Row> rows(shape.tokens);
      if (shape.tokens > 3) scores[3 * shape.experts - 1] = NAN, rows[3].slot = kNoSlot;
      RouteArgs args = RouteArgsFor(shape, scores.data(), normalises ? kNarrowGroup : kWideGroup);
      args.rows = Keep(rows);
      args.normalises = normalises;
      args.routing.reads = Keep(std::vector{1000ULL});
      Queue queue(*gpu_);
      ASSERT_OK(Route(queue, args));

      const std::vector<Choice> choices = Read(args.routing.choices, shape.choices());
      std::vector<cpu::Choice> expected(shape.chosen);
      for (int token = 0; token < shape.tokens; ++token) {
        cpu::ChooseExperts({&scores[size_t(token) * shape.experts], size_t(shape.experts)},
                           normalises, absl::MakeSpan(expected));
        if (rows[token].slot == kNoSlot) std::ranges::fill(expected, cpu::Choice{kNoExpert, 0});
        for (int rank = 0; rank < shape.chosen; ++rank) {
          const Choice& choice = choices[token * shape.chosen + rank];
          ASSERT_EQ(choice.expert, expected[rank].expert) << "token " << token << ", rank " << rank;
          ASSERT_THAT(choice.weight, testing::NanSensitiveFloatNear(expected[rank].weight, 1e-6F));
        }
      }
      ExpectGroups(args, choices);
    }
  }
}

// The gated values are rounded to bf16, which is by far the largest error.
TEST_P(ExpertsTest, AgreesWithAPlainLoop) {
  const Mixture mix({40, 12, 9}, 330, 139);
  const ExpertBlocks blocks = PackExperts(mix.Format(Layout::kTwelveBit), mix.weights);
  for (const int group_size : {kNarrowGroup, kWideGroup}) {
    const std::vector<float> sums = Mix(mix, blocks, 0, mix.shape.tokens, group_size);
    for (int token = 0; token < mix.shape.tokens; token += 13) {
      const float* own = &sums[size_t(token) * mix.down.padded_rows()];
      int row = 0;
      for (const auto& [sum, magnitude] : mix.Expected(token)) {
        ASSERT_NEAR(own[row], sum, magnitude / 250)
            << "groups of " << group_size << ", token " << token << ", row " << row;
        ++row;
      }
    }
  }
}

// The groups come in every width, and the strips are both shorter and longer than any ring.
TEST_P(ExpertsTest, GivesATokenTheSameBitsInAnyGroupAndLayout) {
  for (const Mixture& mix : {Mixture({330, 7, 3}, 1350, 75), Mixture({170, 40, 8}, 100, 600)}) {
    const size_t rows = mix.down.padded_rows();
    std::vector<float> expected;
    for (const Layout layout : kLayouts) {
      const ExpertBlocks blocks = PackExperts(mix.Format(layout), mix.weights);
      ASSERT_EQ(blocks.format().layout(), layout);
      const auto check = [&](int first, int tokens, int group_size) {
        const std::vector<float> sums = Mix(mix, blocks, first, tokens, group_size);
        if (expected.empty()) expected = sums;
        EXPECT_TRUE(std::ranges::all_of(sums, [](float sum) { return std::isfinite(sum); }));
        EXPECT_TRUE(BeginsWith(absl::MakeSpan(expected).subspan(first * rows), sums))
            << LayoutName(layout) << ", " << tokens << " tokens in groups of " << group_size;
        arrays_.clear();
      };
      gpu_->Imitate(own_);
      check(0, mix.shape.tokens, kNarrowGroup);
      check(0, mix.shape.tokens, kWideGroup);
      for (int tokens = 16; tokens <= kWideGroup; tokens += 16) check(5, tokens, kWideGroup);
      for (const int tokens : {1, 2, 5, 8}) check(9, tokens, kNarrowGroup);

      Capabilities small = own_;
      small.multiprocessors = 3;
      small.step_shared_bytes = kLeastStepSharedBytes;
      gpu_->Imitate(small);
      for (const int tokens : {1, 8, 30}) check(9, tokens, kNarrowGroup);
    }
  }
}

}  // namespace
}  // namespace glyd::cuda
