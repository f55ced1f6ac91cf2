// The order in which the product for a few tokens adds, however its work is dealt out.
#include <cmath>
#include <numeric>

#include "kernels/cuda/products/narrow_kernels.h"
#include "kernels/cuda/products/product.h"
#include "tests/kernels/cuda/gpu_test.h"

namespace glyd::cuda {
namespace {

struct ShapeCase {
  MatrixShape shape;
  int chains;
};

// Strips and tiles come in odd numbers, and the narrow ones have empty segments.
constexpr ShapeCase kShapes[] = {{{14340, 700}, 1}, {{14700, 130}, 1}, {{7180, 1100}, 2},
                                 {{7500, 60}, 2},   {{3590, 2100}, 4}, {{6100, 300}, 4},
                                 {{1030, 4160}, 8}, {{3500, 320}, 8},  {{17, 65}, 8}};

int ChainStart(MatrixShape shape, int chain) {
  return shape.SegmentStart(chain * kSegments / shape.chains()) * kTileColumns;
}

// Of each token, the columns from `first` up to `end`, and zeros in the rest.
std::vector<Bf16> OnlyColumns(const std::vector<Bf16>& input, MatrixShape shape, int first,
                              int end) {
  std::vector<Bf16> kept(input.size());
  for (size_t row = 0; row < input.size(); row += shape.padded_columns()) {
    std::copy_n(&input[row + first], std::min(end, shape.columns) - first, &kept[row + first]);
  }
  return kept;
}

class NarrowProductTest : public GpuTest {
 protected:
  // This card, then others that deal the work differently, some with the shortest rings.
  std::vector<Capabilities> Cards() const {
    std::vector<Capabilities> cards = {own_};
    for (const int multiprocessors : {3, 28, 46, 85, 170}) {
      Capabilities& card = cards.emplace_back(own_);
      card.multiprocessors = multiprocessors;
      if (multiprocessors % 2 == 0) card.step_shared_bytes = kLeastStepSharedBytes;
    }
    return cards;
  }

  // [tokens][padded rows], written over `values`, or else over NaNs.
  std::vector<float> Times(const Matrix& matrix, const std::vector<Bf16>& input, int tokens,
                           Epilogue epilogue = {}, std::vector<float> values = {}) {
    const MatrixShape shape = matrix.view().shape;
    values.resize(size_t(tokens) * shape.padded_rows(), NAN);
    const DeviceArray<Bf16> in = Upload(input);
    const DeviceArray<float> out = Upload(values);
    epilogue.rows = shape.rows;
    epilogue.values = {out.get(), shape.padded_rows()};
    Queue queue(*gpu_);
    EXPECT_OK(MultiplyNarrow(
        queue,
        {matrix.view(), {in.get(), shape.padded_columns()}, tokens, epilogue, matrix.view()}));
    EXPECT_OK(
        gpu_->ReadRows(values.data(), values.size(), out.get(), values.size(), values.size(), 1));
    return values;
  }
};
GLYD_ON_EVERY_GPU_PATH(NarrowProductTest);

TEST_P(NarrowProductTest, AddsChainsFromFirstToLastOnAnyCard) {
  for (const auto& [shape, chains] : kShapes) {
    SCOPED_TRACE(absl::StrCat(shape.rows, " x ", shape.columns));
    ASSERT_EQ(shape.chains(), chains);
    const std::vector<Bf16> weights = RandomValues(size_t(shape.rows) * shape.columns, 1);
    const std::vector<Bf16> input =
        OnlyColumns(RandomValues(size_t{kMaxNarrowTokens} * shape.padded_columns(), 2), shape, 0,
                    shape.columns);

    // With zeros for the other chains, a product is one chain's sum.
    gpu_->Imitate(own_);
    const Matrix plain = Pack(shape, weights, Layout::kBf16);
    std::vector<float> expected(size_t{kMaxNarrowTokens} * shape.padded_rows());
    for (int chain = 0; chain < chains; ++chain) {
      const std::vector<float> sums = Times(
          plain, OnlyColumns(input, shape, ChainStart(shape, chain), ChainStart(shape, chain + 1)),
          kMaxNarrowTokens);
      for (size_t i = 0; i < sums.size(); ++i) expected[i] += sums[i];
    }

    for (const Layout layout : kLayouts) {
      const Matrix matrix = Pack(shape, weights, layout);
      for (const Capabilities& card : Cards()) {
        gpu_->Imitate(card);
        for (int tokens = 1; tokens <= kMaxNarrowTokens; ++tokens) {
          ASSERT_TRUE(BeginsWith(expected, Times(matrix, input, tokens)))
              << LayoutName(layout) << ", " << card.multiprocessors << " multiprocessors, "
              << tokens << " tokens";
        }
      }
    }
  }
}

// A chain begins with 2^25, and each later step adds 1, which is too little to change it. Four
// steps that were summed apart from it would.
TEST_P(NarrowProductTest, SumsAChainInOneAccumulator) {
  constexpr float kLarge = 1 << 25;
  constexpr int kStepColumns = 16;
  for (const MatrixShape shape :
       {MatrixShape{14352, 576}, {7184, 1088}, {3600, 2112}, {48, 4160}}) {
    const int chains = shape.chains();
    std::vector<Bf16> input(size_t(chains) * shape.columns);
    for (size_t i = 0; i < input.size(); i += kStepColumns) input[i] = ToBf16(1);
    std::vector<float> expected;
    for (int chain = 0; chain < chains; ++chain) {
      const int first = ChainStart(shape, chain), end = ChainStart(shape, chain + 1);
      input[chain * shape.columns + first] = ToBf16(kLarge);
      const int other_steps = (shape.columns - (end - first)) / kStepColumns;
      expected.insert(expected.end(), shape.rows, kLarge + static_cast<float>(other_steps));
    }
    const std::vector<Bf16> ones(size_t(shape.rows) * shape.columns, ToBf16(1));
    for (const Layout layout : kLayouts) {
      const Matrix matrix = Pack(shape, ones, layout);
      for (const Capabilities& card : Cards()) {
        gpu_->Imitate(card);
        EXPECT_TRUE(BeginsWith(expected, Times(matrix, input, chains)))
            << chains << " chains, " << LayoutName(layout) << ", " << card.multiprocessors;
      }
    }
  }
}

TEST_P(NarrowProductTest, GivesEachRowItsOwnBiasAndResidualOnAnyCard) {
  constexpr int kTokens = 3;
  for (const MatrixShape shape : {MatrixShape{14352, 192}, {3600, 576}}) {
    const Matrix matrix =
        Pack(shape, RandomValues(size_t(shape.rows) * shape.columns, 1), Layout::kTwelveBit);
    const std::vector<Bf16> input = RandomValues(size_t{kTokens} * shape.columns, 2);
    std::vector<float> expected = Times(matrix, input, kTokens);
    std::vector<float> bias(shape.rows), residual(expected.size());
    std::iota(bias.begin(), bias.end(), 0.5F);
    std::iota(residual.begin(), residual.end(), 0.25F);
    for (size_t i = 0; i < expected.size(); ++i) {
      expected[i] = (expected[i] + bias[i % shape.rows]) + residual[i];
    }
    const DeviceArray<float> vector = Upload(bias), squares = Upload(residual);
    const DeviceArray<Bf16> next = Upload(std::vector<Bf16>(expected.size()));
    const Epilogue epilogue{.kind = Epilogue::kResidual,
                            .bias = vector.get(),
                            .next = {next.get(), shape.rows},
                            .next_norm = vector.get(),
                            .next_squares = {squares.get(), shape.strips()}};
    for (const Capabilities& card : Cards()) {
      gpu_->Imitate(card);
      EXPECT_TRUE(BeginsWith(expected, Times(matrix, input, kTokens, epilogue, residual)))
          << shape.rows << " rows, " << card.multiprocessors << " multiprocessors";
    }
  }
}

// No GPU is needed for this one.
TEST(NarrowShareTest, DealsEachSegmentOnceAndEvenly) {
  for (const int strips : {1, 64, 160, 256, 385, 449, 897, 1536, 9496}) {
    const MatrixShape shape{strips * kTileRows, 4096};
    for (const int blocks : {1, 28, 46, 82, 128, 132, 170}) {
      SCOPED_TRACE(absl::StrCat(strips, " strips, ", blocks, " blocks"));
      const NarrowDeal deal(shape, blocks);
      std::vector<int> dealt(size_t(strips) * kSegments);
      int most = 0;
      for (int i = 0; i < blocks * kNarrowWarps; ++i) {
        const NarrowShare share(deal, i / kNarrowWarps, i % kNarrowWarps);
        int segments = 0;
        for (int index = 0; index < share.runs(); ++index) {
          const auto run = share[index];
          for (int segment = run.first_segment; segment < run.end_segment; ++segment, ++segments) {
            ++dealt.at(run.strip * kSegments + segment);
          }
        }
        most = std::max(most, segments);
      }
      EXPECT_EQ(std::ranges::count(dealt, 1), dealt.size());
      EXPECT_EQ(most, std::max(CeilDiv(strips, blocks), kSegments / shape.chains()));
    }
  }
}

}  // namespace
}  // namespace glyd::cuda
