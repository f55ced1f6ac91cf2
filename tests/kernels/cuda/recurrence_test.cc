// The recurrence against the CPU's, on the same inputs.
#include "kernels/cuda/recurrent/recurrence.h"

#include <cmath>

#include "graphs/cache_layout.h"
#include "kernels/cpu/recurrence.h"
#include "tests/kernels/cuda/gpu_test.h"

namespace glyd::cuda {
namespace {

constexpr int kPositions = 150;
constexpr int kPages = CeilDiv(kPositions, kPagePositions);
constexpr float kEpsilon = 1e-5F;

constexpr RecurrenceShape kShapes[] = {{2, 4, 128, 128, 4}, {2, 6, 12, 21, 4},
                                       {1, 1, 128, 64, 1},  {1, 2, 33, 200, 3},
                                       {1, 2, 129, 5, 5},   {1, 1, 512, 512, 16}};

std::vector<float> Gaussian(size_t count, int seed, float mean = 0) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal(mean);
  std::vector<float> values(count);
  for (float& value : values) value = normal(random);
  return values;
}

struct Problem {
  int width() const { return shape.inputs() + shape.values(); }
  size_t page_values() const { return RoundUp<size_t>(part.InputOffset(kPagePositions), 32); }

  RecurrenceShape shape;
  RecurrentPart part{0, shape};
  std::vector<float> input = Gaussian(size_t{kPositions} * width(), 1);
  std::vector<float> filters = Gaussian(size_t(shape.channels()) * shape.taps, 2);
  std::vector<float> log_rates = Gaussian(shape.value_heads, 3, -4);
  std::vector<float> step_biases = Gaussian(shape.value_heads, 4);
  std::vector<float> norm = Gaussian(shape.value_size, 5, 1);
};

struct Answer {
  std::vector<Bf16> out;
  std::vector<Bf16> pages;
};

void NormAndGate(const Problem& problem, const float* results, const float* gates, Answer& answer) {
  const int size = problem.shape.value_size;
  double squares = 0;
  for (int i = 0; i < size; ++i) squares += results[i] * results[i];
  for (int i = 0; i < size; ++i) {
    const double normed = results[i] / std::sqrt(squares / size + kEpsilon) * problem.norm[i];
    answer.out.push_back(ToBf16(static_cast<float>(normed * gates[i] / (1 + std::exp(-gates[i])))));
  }
}

Answer OnTheCpu(const Problem& problem) {
  const RecurrenceShape& shape = problem.shape;
  Answer answer{.pages = std::vector<Bf16>(kPages * problem.page_values())};
  std::vector<Bf16> state(problem.part.state_values());
  std::vector<float> results(shape.values());
  for (int position = 0; position < kPositions; ++position) {
    const float* inputs = &problem.input[size_t(position) * problem.width()];
    Bf16* page = &answer.pages[position / kPagePositions * problem.page_values()];
    for (int key_head = 0; key_head < shape.key_heads; ++key_head) {
      const cpu::RecurrentHead head(
          shape, {problem.filters.data(), problem.log_rates.data(), problem.step_biases.data()},
          key_head);
      if (position % kPagePositions == 0) head.CopyState(state.data(), page);
      head.RoundInputs(inputs, page + problem.part.InputOffset(position % kPagePositions));
      head.Advance(inputs, state.data(), results.data());
    }
    for (int first = 0; first < shape.values(); first += shape.value_size) {
      NormAndGate(problem, &results[first], inputs + shape.inputs() + first, answer);
    }
  }
  return answer;
}

template <class T>
testing::AssertionResult Equal(absl::Span<const T> actual, absl::Span<const T> expected) {
  const auto [left, right] = std::ranges::mismatch(actual, expected);
  if (left == actual.end() && right == expected.end()) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "value " << left - actual.begin() << " of " << actual.size() << " differs";
}

// The length of the difference, as a share of the expected length.
template <class T, class Widen>
double Error(const T* actual, const T* expected, size_t count, Widen widen) {
  double error = 0, length = 1e-30;
  for (size_t i = 0; i < count; ++i) {
    error += std::pow(widen(actual[i]) - widen(expected[i]), 2);
    length += std::pow(widen(expected[i]), 2);
  }
  return std::sqrt(error / length);
}

class RecurrenceTest : public GpuTest {
 protected:
  struct Piece {
    int first;
    int end;
    bool in_step = false;
    int lag = 0;
    int kept = end - first;
  };

  Answer OnTheGpu(const Problem& problem, const std::vector<Piece>& pieces) {
    const RecurrenceShape& shape = problem.shape;
    const auto input = Upload(problem.input), filters = Upload(problem.filters),
               log_rates = Upload(problem.log_rates), step_biases = Upload(problem.step_biases),
               norm = Upload(problem.norm);
    const auto nans = [&](size_t count) { return Upload(std::vector<Bf16>(count, ToBf16(NAN))); };
    const auto out = nans(size_t{kPositions} * shape.values());
    const auto states = nans(problem.part.state_values());
    const auto pages = Upload(std::vector<Bf16>(kPages * problem.page_values()));
    std::vector<Bf16*> table(kPages);
    for (int page = 0; page < kPages; ++page)
      table[page] = pages.get() + page * problem.page_values();
    const auto page_table = Upload(table);

    for (const Piece& piece : pieces) {
      const int tokens = piece.end - piece.first;
      const auto rows = Upload(std::vector<Row>{{0, piece.first, 0}});
      const auto runs = Upload(std::vector<RecurrentRun>{
          {.states = states.get(), .tokens = tokens, .lag = piece.lag, .kept = piece.kept}, {}});
      const RecurrenceArgs args{
          .rows = rows.get(),
          .tokens = tokens,
          .runs = runs.get(),
          .most_runs = 2,
          .shape = shape,
          .input = TokenRows<float>{input.get(), problem.width()}.From(piece.first),
          .filters = filters.get(),
          .log_rates = log_rates.get(),
          .step_biases = step_biases.get(),
          .norm = norm.get(),
          .epsilon = kEpsilon,
          .page_tables = {page_table.get(), kPages},
          .out = TokenRows<Bf16>{out.get(), shape.values()}.From(piece.first)};
      Queue queue(*gpu_);
      EXPECT_OK(piece.in_step ? RecurInStep(queue, args) : RecurInPrompt(queue, args));
    }
    return {Download(out.get(), shape.values(), shape.values(), kPositions),
            Download(pages.get(), problem.page_values(), problem.page_values(), kPages)};
  }
};
GLYD_ON_EVERY_GPU_PATH(RecurrenceTest);

TEST_P(RecurrenceTest, GivesTheResultsAndThePagesOfTheCpu) {
  for (const RecurrenceShape& shape : kShapes) {
    SCOPED_TRACE(testing::Message() << shape.key_size << " x " << shape.value_size);
    const Problem problem{shape};
    const Answer expected = OnTheCpu(problem), actual = OnTheGpu(problem, {{0, kPositions}});
    for (size_t at = 0; at < expected.out.size(); at += shape.values()) {
      ASSERT_LT(Error(&actual.out[at], &expected.out[at], shape.values(), ToFloat), 0.012)
          << "position " << at / shape.values();
    }
    for (size_t at = 0; at < expected.pages.size(); at += problem.page_values()) {
      const auto matrices = [&](const Answer& answer) {
        std::vector<float> floats(shape.matrix_floats());
        std::memcpy(floats.data(), &answer.pages[at], floats.size() * sizeof(float));
        return floats;
      };
      const auto rest = [&](const Answer& answer) {
        return absl::MakeSpan(answer.pages)
            .subspan(at, problem.page_values())
            .subspan(2 * shape.matrix_floats());
      };
      EXPECT_LT(Error(matrices(actual).data(), matrices(expected).data(), shape.matrix_floats(),
                      std::identity()),
                1e-5);
      EXPECT_TRUE(Equal(rest(actual), rest(expected))) << "page " << at / problem.page_values();
    }
  }
}

TEST_P(RecurrenceTest, GivesTheSameBitsInPromptsStepsAndReplays) {
  const std::vector<Piece> pieces = {{0, 1, true},
                                     {1, 2},
                                     {2, 9, true, 0, 1},
                                     {6, 7, true, 3},
                                     {7, 61},
                                     {61, 70, true, 0, 1},
                                     {65, 66, true, kFromPage},
                                     {64, 100, false, kFromPage},
                                     {99, 127, true, kFromPage, 1},
                                     {127, 128, false, 27},
                                     {128, 129, true},
                                     {129, kPositions}};
  for (const RecurrenceShape& shape : kShapes) {
    SCOPED_TRACE(testing::Message() << shape.key_size << " x " << shape.value_size);
    const Problem problem{shape};
    const Answer whole = OnTheGpu(problem, {{0, kPositions}}), cut = OnTheGpu(problem, pieces);
    EXPECT_TRUE(Equal<Bf16>(cut.out, whole.out));
    EXPECT_TRUE(Equal<Bf16>(cut.pages, whole.pages));
  }
}

}  // namespace
}  // namespace glyd::cuda
