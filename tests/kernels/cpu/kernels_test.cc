// The vectorised kernels against plain arithmetic in doubles, on each instruction set.
#include <hwy/targets.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>
#include <numeric>
#include <random>

#include "kernels/cpu/attention.h"
#include "kernels/cpu/product.h"
#include "kernels/cpu/recurrence.h"
#include "kernels/cpu/routing.h"
#include "kernels/cpu/vectors.h"
#include "tests/support/awkward_matrices.h"
#include "tests/support/testing.h"

namespace glyd::cpu {
namespace {

using Floats = std::vector<float>;

constexpr float kCap = 3;

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double Gelu(double x) {
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

Floats RandomFloats(size_t count, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal;
  Floats values(count);
  for (float& value : values) value = normal(random);
  return values;
}

bool SameBits(const float* a, const float* b, size_t count) {
  return std::memcmp(a, b, count * sizeof(float)) == 0;
}

Matrix Load(const AwkwardMatrix& matrix, Layout layout, ThreadPool& pool) {
  const auto read = [&](size_t first_row, absl::Span<Bf16> out) {
    std::copy_n(&matrix.values[first_row * matrix.shape.columns], out.size(), out.data());
    return absl::OkStatus();
  };
  MemoryMeter memory;
  Matrix loaded =
      Matrix::Load({matrix.shape, read, [](int) { return absl::OkStatus(); }}, layout, pool, memory)
          .value();
  EXPECT_EQ(memory.used(), loaded.bytes());
  return loaded;
}

TEST(MatrixTest, GaussianWeightsTakeTheStatedBitsAndNoMoreThanTheEstimate) {
  const auto pool = ThreadPool::Start(2).value();
  AwkwardMatrix gaussian{.shape = {64, 4096}};
  for (const float value : RandomFloats(64 * 4096, 5))
    gaussian.values.push_back(ToBf16(value / 50));
  for (const auto& [layout, most] :
       {std::pair{Layout::kTwelveBit, 12.02}, {Layout::kSmallest, 10.87}}) {
    const size_t bytes = Load(gaussian, layout, *pool).bytes();
    EXPECT_LT(8.0 * bytes / gaussian.values.size(), most);
    EXPECT_LE(bytes, EstimatedBytes(gaussian.shape, layout));
  }
}

struct Target {
  const char* name;
  int64_t targets;  // Highway's
  bool bf16 = false;
};
void PrintTo(const Target& target, std::ostream* out) { *out << target.name; }

class KernelTest : public testing::TestWithParam<Target> {
 protected:
  void SetUp() override {
    const auto [name, targets, bf16] = GetParam();
    if ((targets != HWY_EMU128 && (hwy::SupportedTargets() & targets) != targets) ||
        (bf16 && FindExtensions().accumulate_bf16 == nullptr)) {
      GTEST_SKIP() << "this processor lacks " << name;
    }
    hwy::SetSupportedTargetsForTest(targets);
    ASSERT_STREQ(InstructionSet(), bf16 ? "AVX-512 BF16" : hwy::TargetName(targets));
  }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }

  // A weight or an input, as this target multiplies it.
  static float Seen(float value) {
    if (!GetParam().bf16) return value;
    return std::fpclassify(value) == FP_SUBNORMAL ? 0 : ToFloat(ToBf16(value));
  }

  // `output` is what the epilogue finds there.
  Floats Product(const Matrix& matrix, absl::Span<const float> inputs,
                 Epilogue epilogue = Epilogue::kStore, const float* bias = nullptr,
                 float multiplier = 1, Floats output = {}) const {
    const MatrixShape shape = matrix.shape();
    const int tokens = static_cast<int>(inputs.size()) / shape.columns;
    Floats arranged(size_t(tokens) * shape.padded_columns(), NAN);
    const ProductInput input(matrix, tokens, arranged.data());
    for (int token = 0; token < tokens; ++token) {
      input.Set(token, inputs.subspan(size_t(token) * shape.columns, shape.columns));
    }
    const bool gates = epilogue == Epilogue::kSiluGate || epilogue == Epilogue::kGeluGate;
    output.resize(tokens * shape.rows / (gates ? 2 : 1), NAN);
    EXPECT_OK(Multiply({matrix, input, output.data(), epilogue, bias, multiplier, kCap}, *pool_));
    return output;
  }

  static void ExpectProduct(const AwkwardMatrix& matrix, const float* input, const float* output);

  const std::unique_ptr<ThreadPool> pool_ = ThreadPool::Start(3).value();
};

#if HWY_ARCH_X86
constexpr Target kTargets[] = {{"AVX512_BF16", HWY_AVX3 | HWY_AVX3_DL, true},
                               {"AVX512", HWY_AVX3},
                               {"AVX2", HWY_AVX2},
                               {"portable", HWY_EMU128}};
#elif HWY_ARCH_ARM_A64
constexpr Target kTargets[] = {{"NEON", HWY_NEON}};
#else
constexpr Target kTargets[] = {{"portable", HWY_EMU128}};
#endif
INSTANTIATE_TEST_SUITE_P(, KernelTest, testing::ValuesIn(kTargets),
                         testing::PrintToStringParamName());

TEST_P(KernelTest, AMatrixKeepsEveryBit) {
  for (const AwkwardMatrix& awkward : AwkwardMatrices()) {
    for (const Layout layout : kLayouts) {
      SCOPED_TRACE(awkward.name);
      const Matrix matrix = Load(awkward, layout, *pool_);
      const MatrixShape shape = awkward.shape;
      EXPECT_EQ(matrix.layout(), awkward.packs ? layout : Layout::kBf16) << LayoutName(layout);
      EXPECT_EQ(matrix.bytes(), StoredBytes(shape, matrix.layout(), matrix.patches()));
      Floats row(shape.columns);
      const Bf16* expected = awkward.values.data();
      for (int index = 0; index < shape.rows; ++index) {
        matrix.ReadRow(index, absl::MakeSpan(row));
        for (const float value : row) {
          if (std::bit_cast<uint32_t>(value) != uint32_t{*expected++} << 16)
            FAIL() << "row " << index;
        }
      }
    }
  }
}

void KernelTest::ExpectProduct(const AwkwardMatrix& matrix, const float* input,
                               const float* output) {
  const Bf16* weight = matrix.values.data();
  for (int row = 0; row < matrix.shape.rows; ++row) {
    double sum = 0;
    double size = 0;
    for (int column = 0; column < matrix.shape.columns; ++column) {
      const double term = double{Seen(ToFloat(*weight++))} * Seen(input[column]);
      sum += term;
      size += std::abs(term);
    }
    ASSERT_NEAR(output[row], sum, 2e-6 * size + 1e-42) << "row " << row;
  }
}

TEST_P(KernelTest, AProductIsRightAndTheSameInAnyLayoutOrCompany) {
  constexpr int kTokens = 23;
  for (const AwkwardMatrix& awkward : AwkwardMatrices()) {
    if (!awkward.finite) continue;
    SCOPED_TRACE(awkward.name);
    const auto [rows, columns] = awkward.shape;
    const Matrix packed = Load(awkward, Layout::kTwelveBit, *pool_);
    const Matrix plain = Load(awkward, Layout::kBf16, *pool_);
    const Floats input = RandomFloats(kTokens * columns, 1);
    const Floats together = Product(packed, input);
    ExpectProduct(awkward, input.data(), together.data());
    const Floats smallest = Product(Load(awkward, Layout::kSmallest, *pool_), input);
    ASSERT_TRUE(SameBits(smallest.data(), together.data(), together.size()));
    for (int first = 0, count = 1; count <= kGroupTokens; first += count++) {
      const Floats some = Product(plain, {&input[first * columns], size_t(count) * columns});
      ASSERT_TRUE(SameBits(some.data(), &together[first * rows], some.size())) << count;
    }
  }
}

TEST_P(KernelTest, AProductSeesEveryFiniteValueExactly) {
  for (AwkwardMatrix& awkward : AwkwardMatrices()) {
    if (awkward.name != "patterns_in_order" && awkward.name != "patterns_across_rows") continue;
    // Zero times an infinity would spoil the whole row.
    for (Bf16& value : awkward.values) value = std::isfinite(ToFloat(value)) ? value : 0;
    const auto [rows, columns] = awkward.shape;
    Floats identity(columns * columns);
    for (int i = 0; i < columns; ++i) identity[i * columns + i] = 1;
    for (const Layout layout : kPackedLayouts) {
      const Floats output = Product(Load(awkward, layout, *pool_), identity);
      for (int i = 0; i < rows * columns; ++i) {
        ASSERT_EQ(output[i % columns * rows + i / columns], Seen(ToFloat(awkward.values[i])))
            << awkward.name << ", " << LayoutName(layout);
      }
    }
  }
}

TEST_P(KernelTest, EpiloguesAddAndGate) {
  constexpr int kRows = 102;
  constexpr int kColumns = 70;
  constexpr int kTokens = 3;
  AwkwardMatrix weights{.shape = {kRows, kColumns}};
  for (const float value : RandomFloats(kRows * kColumns, 2))
    weights.values.push_back(ToBf16(value));
  const Matrix matrix = Load(weights, Layout::kTwelveBit, *pool_);
  const Floats input = RandomFloats(kTokens * kColumns, 3);
  const Floats before = RandomFloats(kTokens * kRows, 4);
  Floats bias = RandomFloats(kRows, 5);
  bias[0] = -1e4;  // gates at which exp overflows and underflows
  bias[2] = 1e4;

  const Floats sums = Product(matrix, input);
  const auto finish = [&](Epilogue epilogue) {
    return Product(matrix, input, epilogue, bias.data(), 0.5f, before);
  };
  const auto value = [&](int i) { return 0.5f * (sums[i] + bias[i % kRows]); };
  const Floats added = finish(Epilogue::kAdd);
  for (int i = 0; i < kTokens * kRows; ++i) EXPECT_EQ(added[i], before[i] + value(i));
  const Floats gated = finish(Epilogue::kSiluGate);
  for (int i = 0; i < kTokens * kRows / 2; ++i) {
    const double gate = value(2 * i);
    const double expected = gate / (1 + std::exp(-gate)) * value(2 * i + 1);
    EXPECT_NEAR(gated[i], expected, 1e-6 * std::abs(expected) + 1e-30);
  }
  const Floats bent = finish(Epilogue::kGeluGate);
  for (int i = 0; i < kTokens * kRows / 2; ++i) {
    const double expected = Gelu(value(2 * i)) * value(2 * i + 1);
    EXPECT_NEAR(bent[i], expected, 1e-5 * std::abs(expected) + 1e-12);
  }
  const Floats capped = finish(Epilogue::kSoftCap);
  for (int i = 0; i < kTokens * kRows; ++i) {
    EXPECT_NEAR(capped[i], kCap * std::tanh(value(i) / kCap), 2e-6);
  }
}

TEST_P(KernelTest, GatesMultiply) {
  Floats gates = RandomFloats(37, 1);
  gates[0] = -1e30f;
  gates[1] = 1e30f;
  gates[2] = NAN;
  for (const GateKind kind : {GateKind::kSigmoid, GateKind::kSilu, GateKind::kGelu}) {
    Floats values(gates.size(), 2);
    MultiplyByGates(absl::MakeSpan(values), gates.data(), kind);
    EXPECT_TRUE(std::isnan(values[2]));
    for (size_t i = 0; i < gates.size(); i += i == 1 ? 2 : 1) {
      const double x = gates[i];
      const double expected =
          2 * (kind == GateKind::kGelu ? Gelu(x) : Sigmoid(x) * (kind == GateKind::kSilu ? x : 1));
      EXPECT_NEAR(values[i], expected, 1e-5 * std::abs(expected) + 1e-7) << i;
    }
  }
}

TEST_P(KernelTest, TheRecurrenceFollowsTheDeltaRule) {
  constexpr RecurrenceShape kShape{
      .key_heads = 2, .value_heads = 4, .key_size = 5, .value_size = 83, .taps = 3};
  constexpr int kTokens = 9;
  const Floats filters = RandomFloats(kShape.channels() * kShape.taps, 1);
  const Floats rates = {-3, -1, 0, 9};  // the last head forgets everything
  const Floats biases = RandomFloats(kShape.value_heads, 2);
  const Floats inputs = RandomFloats(kTokens * kShape.inputs(), 3);
  const auto input = [&](int token, int index) -> double {
    return token < 0 ? 0 : ToFloat(ToBf16(inputs[token * kShape.inputs() + index]));
  };
  const auto convolved = [&](int token, int first, int count, double length) {
    std::vector<double> values(count);
    double squares = 1e-6;
    for (int i = 0; i < count; ++i) {
      for (int tap = 0; tap < kShape.taps; ++tap) {
        values[i] += filters[(first + i) * kShape.taps + tap] *
                     input(token + tap + 1 - kShape.taps, first + i);
      }
      values[i] *= Sigmoid(values[i]);
      squares += values[i] * values[i];
    }
    for (double& value : values) value *= length > 0 ? length / std::sqrt(squares) : 1;
    return values;
  };

  Floats state(kShape.matrix_floats() + kShape.history_values(), NAN);
  for (int head = 0; head < kShape.value_heads; ++head) {
    const RecurrentHead own(kShape, {filters.data(), rates.data(), biases.data()}, head / 2);
    own.Clear(reinterpret_cast<Bf16*>(state.data()));
    std::vector<std::array<double, kShape.key_size>> columns(kShape.value_size);
    for (int token = 0; token < kTokens; ++token) {
      Floats output(kShape.values(), NAN);
      own.Advance(&inputs[token * kShape.inputs()], reinterpret_cast<Bf16*>(state.data()),
                  output.data());
      const int keys = head / 2 * kShape.key_size;
      const auto query = convolved(token, keys, kShape.key_size, 1 / std::sqrt(kShape.key_size));
      const auto key = convolved(token, kShape.keys() + keys, kShape.key_size, 1);
      const int values = head * kShape.value_size;
      const auto value = convolved(token, 2 * kShape.keys() + values, kShape.value_size, 0);
      const double strength = Sigmoid(input(token, kShape.channels() + head));
      const double step =
          input(token, kShape.channels() + kShape.value_heads + head) + biases[head];
      const double decay = std::exp(-std::exp(rates[head]) * std::log1p(std::exp(step)));
      for (int i = 0; i < kShape.value_size; ++i) {
        auto& column = columns[i];
        const double known =
            decay * std::inner_product(key.begin(), key.end(), column.begin(), 0.0);
        for (int row = 0; row < kShape.key_size; ++row) {
          column[row] = decay * column[row] + key[row] * strength * (value[i] - known);
        }
        ASSERT_NEAR(output[values + i],
                    std::inner_product(query.begin(), query.end(), column.begin(), 0.0), 1e-5);
      }
    }
  }
}

TEST_P(KernelTest, ExpertsAreChosenByScoreAndThenByIndex) {
  const auto choose = [](const Floats& scores, bool normalises) {
    std::array<Choice, 3> choices{};
    ChooseExperts(scores, normalises, absl::MakeSpan(choices));
    return choices;
  };
  const Floats scores = {0, std::log(2.0f), -1e30f, std::log(5.0f), std::log(2.0f), std::log(2.0f)};
  for (const auto& [normalises, total] : {std::pair{true, 9.0f}, {false, 12.0f}}) {
    const auto choices = choose(scores, normalises);
    EXPECT_EQ((std::array{choices[0].expert, choices[1].expert, choices[2].expert}),
              (std::array{3, 1, 4}));
    EXPECT_NEAR(choices[0].weight, 5 / total, 1e-6);
    EXPECT_NEAR(choices[2].weight, 2 / total, 1e-6);
  }
  EXPECT_TRUE(std::isnan(choose({3, 2, 1, NAN}, true)[0].weight));
}

// One head's output, from keys and values that are [position][size].
std::vector<double> PlainAttention(const AttentionArgs& args, const float* query,
                                   const Floats& keys, const Floats& values) {
  const int size = args.head.size;
  std::vector<double> output(size);
  double total = 0;
  for (int at = args.first; at < args.end; ++at) {
    double score = 0;
    for (int i = 0; i < size; ++i) score += double{query[i]} * ToFloat(ToBf16(keys[at * size + i]));
    const double weight = std::exp(score * args.multiplier);
    total += weight;
    for (int i = 0; i < size; ++i) output[i] += weight * ToFloat(ToBf16(values[at * size + i]));
  }
  for (double& value : output) value /= total;
  return output;
}

TEST_P(KernelTest, AttentionSeesItsPositionsAndNoOthers) {
  for (const int size : {2, 18, 64, 80, 256}) {
    for (const auto& [first, end] : {std::pair{0, 1}, {0, 64}, {0, 65}, {70, 75}, {63, 300}}) {
      SCOPED_TRACE(testing::Message() << "size " << size << ", " << first << " to " << end);
      const CacheHead head{0, size_t{kPagePositions} * size, size};
      std::vector<std::vector<Bf16>> cache(5, std::vector<Bf16>(2 * head.values, ToBf16(NAN)));
      std::vector<Bf16*> pages;
      for (std::vector<Bf16>& page : cache) pages.push_back(page.data());
      const Floats keys = RandomFloats(end * size, 6);
      const Floats values = RandomFloats(end * size, 7);
      for (int at = first; at < end; ++at) {
        StoreInCache(pages[at / kPagePositions], head, at, &keys[at * size], &values[at * size]);
      }

      const Floats queries = RandomFloats(kMaxAttentionHeads * size, 8);
      Floats all(queries.size(), NAN);
      AttentionArgs args{queries.data(),
                         kMaxAttentionHeads,
                         2 / std::sqrt(float(size)),
                         pages.data(),
                         head,
                         first,
                         end,
                         all.data()};
      Attention(args);
      for (int index = 0; index < kMaxAttentionHeads; ++index) {
        const std::vector<double> expected =
            PlainAttention(args, &queries[index * size], keys, values);
        for (int i = 0; i < size; ++i) ASSERT_NEAR(all[index * size + i], expected[i], 2e-5);
      }
      for (args.heads = 1; args.heads < kMaxAttentionHeads; ++args.heads) {
        Floats fewer(args.heads * size, NAN);
        args.output = fewer.data();
        Attention(args);
        EXPECT_TRUE(SameBits(fewer.data(), all.data(), fewer.size()));
      }
    }
  }
}

TEST_P(KernelTest, RopeRotatesEachPair) {
  for (const size_t half : {1, 9, 16, 40, 128}) {
    const Floats before = RandomFloats(2 * half + 1, 11);
    const Floats angles = RandomFloats(2 * half, 12);
    Floats head = before;
    Rotate({head.data(), 2 * half}, angles.data());
    for (size_t i = 0, j = half; i < half; ++i, ++j) {
      EXPECT_EQ(head[i], before[i] * angles[i] - before[j] * angles[j]);
      EXPECT_EQ(head[j], before[j] * angles[i] + before[i] * angles[j]);
    }
    EXPECT_EQ(head.back(), before.back());
  }
}

TEST_P(KernelTest, VectorsOfAnyLengthAreNormedAndSummed) {
  for (const size_t size : {1, 2, 15, 16, 17, 1025, 5000}) {
    SCOPED_TRACE(size);
    const Floats values = RandomFloats(size, 9);
    const Floats weights = RandomFloats(size, 10);
    const float most = *std::max_element(values.begin(), values.end());
    double squares = 0;
    double exps = 0;
    for (const double value : values) {
      squares += value * value;
      exps += std::exp(value - most);
    }
    EXPECT_EQ(Maximum(values), most);
    EXPECT_NEAR(SumOfExps(values, most), exps, 1e-6 * exps);

    Floats out(size + 1, 7);
    RmsNorm(values, weights.data(), 0.25f, out.data());
    const double scale = 1 / std::sqrt(squares / static_cast<double>(size) + 0.25);
    for (size_t i = 0; i < size; ++i) ASSERT_NEAR(out[i], values[i] * scale * weights[i], 1e-5);

    CopyWithoutNans(Floats(size, NAN), out.data());
    EXPECT_EQ(Maximum({out.data(), size}), -INFINITY);
    EXPECT_EQ(SumOfExps({out.data(), size}, -INFINITY), size);
    EXPECT_EQ(out.back(), 7);
  }
}

}  // namespace
}  // namespace glyd::cpu
