// glyd-geforce: what share of a GeForce's tensor rate the portable product reaches, emulated on a
// Hopper GPU. docs/benchmarks.md has the method, and what it cannot show.
#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "bench/geforce/slow_cores.h"
#include "bench/kernels/rig.h"
#include "bench/support/outcome.h"
#include "bench/support/stopwatch.h"
#include "kernels/cuda/driver/context.h"
#include "kernels/cuda/driver/queue.h"
#include "kernels/cuda/products/wide_kernels.h"
#include "tools/client/console.h"

namespace glyd::cuda {
void PlainLoop(LoopArgs);
}  // namespace glyd::cuda

namespace glyd::bench {
namespace {

struct Card {
  const char* name;
  int multiprocessors;
  double clocks_a_second;
  double bytes_a_second;  // 93% of the nominal rate
};
constexpr Card kCards[] = {{"RTX 3060", 28, 1.78e9, 335e9},
                           {"RTX 4090", 128, 2.52e9, 937e9},
                           {"RTX 5090", 170, 2.41e9, 1667e9}};

// For each multiprocessor, in bf16 with float32 sums.
constexpr double kGeForceFlopsAClock = 512;

// Qwen3-8B's
constexpr MatrixShape kLayer[] = {{6144, 4096}, {4096, 4096}, {24576, 4096}, {4096, 12288}};
constexpr int kTokens[] = {32, 64, 65, 128, 256, 257, 512, 2048};
constexpr Layout kPacked[] = {Layout::kTwelveBit, Layout::kSmallest};

struct SlowedCores {
  int multiprocessors;
  double flops_a_clock;
  double clocks_a_second;
};

SlowedCores MeasureCores() {
  const cuda::ScopedDevice current(0);
  Require(current.status());
  const auto device = Require(cuda::Device::Open(0));
  const int multiprocessors = device->capabilities().multiprocessors;
  cuda::DeviceArray<cuda::LoopTimes> written;
  Require(device->Allocate(written, 1));
  // The first runs bring the GPU up to its clock.
  for (int run = 0; run < 20; ++run) {
    Require(cuda::Queue(*device).Launch(cuda::PlainLoop, {dim3(1), cuda::kWideThreads},
                                        {0x3f803f80, written.get()}));
  }
  cuda::LoopTimes times{};
  Require(device->ReadRows(&times, 1, written.get(), 1, 1, 1));
  constexpr double kFlops =
      2.0 * 16 * 8 * 16 * cuda::kLoopRounds * cuda::kLoopSums * cuda::kWideStrips;
  const auto clocks = static_cast<double>(times.clocks);
  return {multiprocessors, kFlops / clocks, 1e9 * clocks / static_cast<double>(times.nanoseconds)};
}

// For one layer on the emulated card.
struct Cost {
  double tensor_clocks = 0;  // that the plain loop would take
  double clocks = 0;
  double seconds = 0;  // predicted
};

Cost Measure(Rig& rig, const ProductProblem& problem, Layout layout, const Card& card,
             const SlowedCores& cores) {
  constexpr Rotation kRotation{.copies = 1, .calls = 2};
  const Trial trial = rig.Product(problem, layout, kRotation);
  trial.run();
  problem.Check(trial.read);
  std::vector<double> milliseconds = Sample(0, [&] {
    const Stopwatch stopwatch;
    trial.run();
    return stopwatch.milliseconds() / kRotation.calls;
  });
  std::ranges::sort(milliseconds);
  const int used = std::min(card.multiprocessors, cores.multiprocessors);
  const MatrixShape& shape = problem.weights.shape;
  const double clocks = milliseconds[milliseconds.size() / 2] / 1e3 * cores.clocks_a_second;
  const double bytes = static_cast<double>(trial.weight_bytes) * card.multiprocessors / used;
  return {2.0 * shape.rows * shape.columns * problem.tokens / used / cores.flops_a_clock, clocks,
          std::max(clocks * cores.flops_a_clock / kGeForceFlopsAClock / card.clocks_a_second,
                   bytes / card.bytes_a_second)};
}

void Emulate(const Card& card, const SlowedCores& cores) {
  // A larger card's multiprocessors each get as much work from fewer rows.
  const int used = std::min(card.multiprocessors, cores.multiprocessors);
  const std::unique_ptr<Rig> rig = OpenCudaRig(0, used);
  Cost costs[std::size(kPacked)][std::size(kTokens)];
  for (const MatrixShape& shape : kLayer) {
    const Weights weights(
        {RoundUp(shape.rows * used / card.multiprocessors, kTileRows), shape.columns});
    for (size_t layout = 0; layout < std::size(kPacked); ++layout) {
      for (size_t i = 0; i < std::size(kTokens); ++i) {
        const Cost cost = Measure(*rig, {weights, kTokens[i]}, kPacked[layout], card, cores);
        Cost& total = costs[layout][i];
        total = {total.tensor_clocks + cost.tensor_clocks, total.clocks + cost.clocks,
                 total.seconds + cost.seconds};
      }
    }
  }
  for (size_t layout = 0; layout < std::size(kPacked); ++layout) {
    std::string row = absl::StrFormat("| %s, `%s` |", card.name, LayoutName(kPacked[layout]));
    for (const Cost& cost : costs[layout]) {
      absl::StrAppendFormat(&row, " %.0f%% · %.2f |", 100 * cost.tensor_clocks / cost.clocks,
                            1e3 * cost.seconds);
    }
    cli::Print(row + "\n");
  }
}

int Main() {
  const SlowedCores cores = MeasureCores();
  cli::Print(absl::StrFormat(
      "The slowed tensor cores give %.0f FLOP a clock, for a GeForce's %.0f, at %.2f GHz.\n\n",
      cores.flops_a_clock, kGeForceFlopsAClock, cores.clocks_a_second / 1e9));
  if (std::abs(cores.flops_a_clock / kGeForceFlopsAClock - 1) > 0.1) {
    throw cli::Failure(GLYD_ERROR_UNAVAILABLE, "that is too far off; this needs a Hopper GPU");
  }
  std::string header = "| Emulated: share of the tensor rate · ms a layer |", rule = "| --- |";
  for (const int tokens : kTokens) {
    absl::StrAppendFormat(&header, " %d tokens |", tokens);
    rule += " --- |";
  }
  cli::Print(header + "\n" + rule + "\n");
  for (const Card& card : kCards) Emulate(card, cores);
  return 0;
}

}  // namespace
}  // namespace glyd::bench

int main() { return glyd::cli::RunProgram(glyd::bench::Main); }
