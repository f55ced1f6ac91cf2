// The products for many tokens give the bits of the one for a few, however their work is cut up.
#include <array>
#include <set>
#include <string>

#include "kernels/cuda/products/wide_choice.h"
#include "tests/kernels/cuda/gpu_test.h"

namespace glyd::cuda {
namespace {

// One for each number of chains. The last has empty segments, and fewer strips than a block.
constexpr MatrixShape kWideShapes[] = {
    {14340, 700}, {7180, 1100}, {4210, 8300}, {2500, 4100}, {100, 130}};
constexpr int kMostWideTokens = 520;

struct WideCase {
  int tokens;
  int multiprocessors;
  Layout layout;
  Epilogue::Kind kind;
};

// Each width of tile comes up, with and without tokens to spare.
std::vector<WideCase> WideCases(MatrixShape shape) {
  constexpr int kMultiprocessors[] = {28, 46, 84, 132, 132, 170};
  std::mt19937 random(shape.rows);
  std::vector<WideCase> cases;
  for (int tokens = 9; tokens <= kMostWideTokens; tokens += tokens < 260 ? 13 : 63) {
    cases.push_back({tokens, kMultiprocessors[random() % std::size(kMultiprocessors)],
                     kLayouts[random() % 3], static_cast<Epilogue::Kind>(random() % 3)});
  }
  return cases;
}

WideChoice Choose(MatrixShape shape, Layout layout, int tokens, int multiprocessors, bool wgmma) {
  return ChooseWide({.matrix = {layout, shape}, .tokens = tokens},
                    {.multiprocessors = multiprocessors, .wgmma = wgmma},
                    {.sum_count = ProductScratch::kMostSums});
}

class WideProductTest : public GpuTest {
 protected:
  static constexpr int kSquares = 40;

  // Everything that an epilogue stores, as floats: values, next and next_squares.
  using Outputs = std::array<std::vector<float>, 3>;

  void Prepare(MatrixShape shape) {
    std::vector<Bf16> input = RandomValues(size_t{kMostWideTokens} * shape.padded_columns(), 2);
    for (size_t row = 0; row < input.size(); row += shape.padded_columns()) {
      std::fill_n(input.data() + row + shape.columns, shape.padded_columns() - shape.columns, 0);
    }
    input_ = Upload(input);
    std::vector<float> floats(size_t{kMostWideTokens} * std::max(shape.padded_rows(), kSquares));
    for (size_t i = 0; i < floats.size(); ++i) floats[i] = static_cast<float>(i % 1009 + 1) / 512;
    floats_ = Upload(floats);
    ASSERT_OK(gpu_->Allocate(sums_, ProductScratch::kMostSums));
    ASSERT_OK(gpu_->Allocate(scales_, kMostWideTokens));
    ASSERT_OK(gpu_->AllocateZeros(flags_, ProductScratch::kFlags));
  }

  // `tokens` in all, `batch` at a time.
  Outputs Run(const Matrix& matrix, Epilogue::Kind kind, int tokens, int batch) {
    const MatrixShape shape = matrix.view().shape;
    const int widths[] = {shape.padded_rows(), shape.padded_rows() / 2, shape.strips()};
    DeviceArray<float> out[3];
    for (int i = 0; i < 3; ++i) EXPECT_OK(gpu_->AllocateZeros(out[i], size_t(tokens) * widths[i]));
    EXPECT_OK(gpu_->Copy(out[0].get(), floats_.get(), size_t(tokens) * widths[0]));
    Queue queue(*gpu_);
    for (int first = 0; first < tokens; first += batch) {
      Epilogue epilogue{
          .kind = kind,
          .rows = shape.rows,
          .bias = floats_.get(),
          .values = TokenRows<float>{out[0].get(), widths[0]}.From(first),
          .next = TokenRows<Bf16>{reinterpret_cast<Bf16*>(out[1].get()), widths[0]}.From(first),
          .next_norm = floats_.get(),
          .next_squares = TokenRows<float>{out[2].get(), widths[2]}.From(first)};
      if (kind != Epilogue::kResidual) {
        epilogue.norm = {TokenRows<float>{floats_.get(), kSquares}.From(first), 1e-3F, 1e-6F};
      }
      const TokenRows<Bf16> input{input_.get(), shape.padded_columns()};
      EXPECT_OK(Multiply(
          queue, {matrix.view(), input.From(first), std::min(batch, tokens - first), epilogue},
          {sums_.get(), ProductScratch::kMostSums, flags_.get(), scales_.get()}));
    }
    Outputs outputs;
    for (int i = 0; i < 3; ++i) outputs[i] = Download(out[i].get(), widths[i], widths[i], tokens);
    return outputs;
  }

  DeviceArray<Bf16> input_;
  DeviceArray<float> floats_, sums_, scales_;
  DeviceArray<uint32_t> flags_;
};
GLYD_ON_EVERY_GPU_PATH(WideProductTest);

TEST_P(WideProductTest, EveryEpilogueHasTheBitsOfEightTokensAtATime) {
  for (const MatrixShape shape : kWideShapes) {
    gpu_->Imitate(own_);
    Prepare(shape);
    const std::vector<Bf16> weights = RandomValues(size_t(shape.rows) * shape.columns, 1);
    std::vector<Matrix> matrices;
    for (const Layout layout : kLayouts) matrices.push_back(Pack(shape, weights, layout));
    std::vector<Outputs> expected;
    for (const auto kind : {Epilogue::kStore, Epilogue::kResidual, Epilogue::kGate}) {
      expected.push_back(Run(matrices[0], kind, kMostWideTokens, 8));
    }
    for (const auto& [tokens, multiprocessors, layout, kind] : WideCases(shape)) {
      Capabilities card = own_;
      card.multiprocessors = multiprocessors;
      gpu_->Imitate(card);
      const Outputs got = Run(matrices[static_cast<int>(layout)], kind, tokens, tokens);
      for (size_t i = 0; i < got.size(); ++i) {
        EXPECT_TRUE(BeginsWith(expected[kind][i], got[i]))
            << shape.rows << " rows in " << LayoutName(layout) << ", " << tokens << " tokens on "
            << multiprocessors << ", epilogue " << kind << ", output " << i;
      }
    }
  }
}

// Or the test above would pass over some.
TEST(WideChoiceTest, TheCasesTakeEveryWayOfCuttingAProduct) {
  for (const bool wgmma : {false, true}) {
    std::set<std::string> ways;
    std::set<int> widths;
    for (const MatrixShape shape : kWideShapes) {
      for (const WideCase& each : WideCases(shape)) {
        const WideArgs args =
            Choose(shape, each.layout, each.tokens, each.multiprocessors, wgmma).args;
        const char* sums = args.folds_in_memory ? "memory"
                           : args.folds()       ? "registers"
                           : args.planes > 1    ? "planes"
                                                : "one chain";
        ways.insert(absl::StrCat(sums, args.dealt_segments > 0 ? ", dealt" : ""));
        widths.insert(args.width);
      }
    }
    std::set<std::string> all = {"one chain",     "one chain, dealt", "planes",
                                 "planes, dealt", "registers",        "registers, dealt"};
    if (wgmma) all.insert("memory");
    EXPECT_EQ(ways, all);
    EXPECT_EQ(widths.size(), (wgmma ? WgmmaPlan::kLarge : MmaPlan::kMostWidth) / kWidthStep);
  }
}

TEST(WideChoiceTest, APromptIsDealtEvenlyOnAnyDesktopCard) {
  constexpr MatrixShape kQwen3Layer[] = {{6144, 4096}, {4096, 4096}, {24576, 4096}, {4096, 12288}};
  for (int multiprocessors = 28; multiprocessors <= 170; multiprocessors += 2) {
    for (const int tokens : {128, 256, 512, 2048}) {
      double work = 0, room = 0;
      for (const MatrixShape shape : kQwen3Layer) {
        const auto [args, blocks] =
            Choose(shape, Layout::kSmallest, tokens, multiprocessors, false);
        const int most_segments = CeilDiv(args.whole_jobs, blocks) * args.job_segments +
                                  CeilDiv(args.dealt_segments, blocks);
        work += 1.0 * shape.strips() * shape.columns * tokens;
        room += 1.0 * multiprocessors * kWideStrips * most_segments * shape.columns / kSegments *
                args.width;
      }
      EXPECT_GT(work / room, 0.8) << tokens << " tokens on " << multiprocessors;
    }
  }
}

}  // namespace
}  // namespace glyd::cuda
