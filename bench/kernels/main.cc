// glyd-kernel-bench DEVICE: the harness's worker for kernels. For each line of JSON on stdin it
// checks and times one cell, and prints a line of JSON. bench/harness/workers.py has the fields.
#include <iostream>
#include <nlohmann/json.hpp>

#include "bench/kernels/rig.h"
#include "bench/support/outcome.h"
#include "bench/support/stopwatch.h"
#include "tools/client/console.h"

namespace glyd::bench {
namespace {

using Json = nlohmann::json;

std::optional<Layout> LayoutNamed(const std::string& name) {
  for (const Layout layout : kLayouts) {
    if (name == LayoutName(layout)) return layout;
  }
  if (name == "cuBLASLt") return std::nullopt;
  throw cli::Failure(GLYD_ERROR_ARGUMENT, "there is no contender " + name);
}

class Worker {
 public:
  explicit Worker(const std::string& device)
      : rig_(device == "cpu" ? OpenCpuRig()
                             : OpenCudaRig(std::stoi(device.substr(device.find(':') + 1)))) {}

  Json Measure(const Json& job) {
    const std::string kind = job.at("kind");
    if (kind == "read") return MeasureReading(job);
    const Rotation rotation{job.at("copies"), job.at("calls")};
    if (kind == "attention") {
      const AttentionProblem problem({job.at("heads"), job.at("kv_heads"), job.at("head_size"),
                                      job.at("sequences"), job.at("context"), job.at("prompt")});
      return Time(job, rig_->Attention(problem, rotation),
                  [&](const ReadToken& read) { return problem.Check(read); });
    }
    const Weights& weights = WeightsFor({job.at("rows"), job.at("columns")});
    const std::optional<Layout> layout = LayoutNamed(job.at("contender"));
    if (kind == "unpack") {
      return Time(job, rig_->Unpack(weights, layout.value_or(Layout::kBf16), rotation),
                  [&](const ReadToken& read) { return weights.Check(read); });
    }
    const ProductProblem problem(weights, job.at("tokens"));
    return Time(job, rig_->Product(problem, layout, rotation),
                [&](const ReadToken& read) { return problem.Check(read); });
  }

 private:
  Json MeasureReading(const Json& job) {
    const size_t bytes = job.at("bytes");
    return {
        {"samples", Sample(job.at("seconds"), [&] { return rig_->MeasureReading(bytes) / 1e9; })}};
  }

  static Json Time(const Json& job, const Trial& trial,
                   const std::function<double(const ReadToken&)>& check) {
    trial.run();
    const double error = check(trial.read);
    const int calls = job.at("calls");
    const auto microseconds_a_call = [&] {
      const Stopwatch stopwatch;
      trial.run();
      return 1e3 * stopwatch.milliseconds() / calls;
    };
    microseconds_a_call();
    return {{"samples", Sample(job.at("seconds"), microseconds_a_call)},
            {"error", error},
            {"weight_bytes", trial.weight_bytes}};
  }

  const Weights& WeightsFor(MatrixShape shape) {
    if (!weights_ || weights_->shape.rows != shape.rows ||
        weights_->shape.columns != shape.columns) {
      return weights_.emplace(shape);
    }
    return *weights_;
  }

  std::unique_ptr<Rig> rig_;
  std::optional<Weights> weights_;
};

int Serve(int argc, char** argv) {
  if (argc != 2) throw cli::Failure(GLYD_ERROR_ARGUMENT, "usage: glyd-kernel-bench cpu|cuda:N");
  Worker worker(argv[1]);
  for (std::string line; std::getline(std::cin, line);) {
    Json answer;
    try {
      answer = worker.Measure(Json::parse(line));
    } catch (const cli::Failure& failure) {
      answer = {{"status", StatusOf(failure)}, {"reason", failure.what()}};
    }
    cli::Print(answer.dump() + "\n");
  }
  return 0;
}

}  // namespace
}  // namespace glyd::bench

int main(int argc, char** argv) {
  return glyd::cli::RunProgram([&] { return glyd::bench::Serve(argc, argv); });
}
