// The CPU's kernels, on a thread for each processor.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>

#include "bench/kernels/rig.h"
#include "bench/support/outcome.h"
#include "bench/support/stopwatch.h"
#include "kernels/cpu/attention.h"
#include "kernels/cpu/product.h"

namespace glyd::bench {
namespace {

class CpuRig : public Rig {
 public:
  double MeasureReading(size_t bytes) override {
    const std::vector<char> memory(bytes, 1);
    const size_t share = bytes / pool_->threads();
    std::atomic<bool> found = false;
    const Stopwatch stopwatch;
    // The C library's search uses the widest loads that the processor has.
    Require(pool_->Run(pool_->threads(), [&](int task) {
      if (std::memchr(&memory[task * share], 0, share) != nullptr) found = true;
    }));
    const double milliseconds = stopwatch.milliseconds();
    if (found) throw WrongResult("the search ended early");
    return 1e3 * static_cast<double>(bytes) / milliseconds;
  }

  Trial Product(const ProductProblem& problem, std::optional<Layout> layout,
                Rotation rotation) override {
    if (!layout) throw cli::Failure(GLYD_ERROR_UNAVAILABLE, "cuBLASLt needs a GPU");
    const MatrixShape shape = problem.weights.shape;
    const auto read = [&](int first_row, absl::Span<Bf16> out) {
      std::copy_n(&problem.weights.values[size_t(first_row) * shape.columns], out.size(),
                  out.begin());
      return absl::OkStatus();
    };
    const auto ignore = [](int) { return absl::OkStatus(); };
    matrices_.clear();
    for (int copy = 0; copy < rotation.copies; ++copy) {
      matrices_.push_back(
          Require(cpu::Matrix::Load({shape, read, ignore}, *layout, *pool_, memory_)));
    }
    input_ = Require(HostBuffer<float>::Allocate(size_t(problem.tokens) * shape.padded_columns()));
    const cpu::ProductInput input(matrices_[0], problem.tokens, input_.data());
    for (int token = 0; token < problem.tokens; ++token) {
      input.Set(token, ToFloats(&problem.input[size_t(token) * shape.columns], shape.columns));
    }
    output_.assign(size_t(problem.tokens) * shape.rows, NAN);
    const auto run = [this, rotation, input] {
      for (int call = 0; call < rotation.calls; ++call) {
        Require(cpu::Multiply({matrices_[call % rotation.copies], input, output_.data()}, *pool_));
      }
    };
    return {run, Reader(shape.rows), matrices_[0].bytes()};
  }

  Trial Unpack(const Weights&, Layout, Rotation) override {
    throw cli::Failure(GLYD_ERROR_UNAVAILABLE, "the CPU unpacks only inside its products");
  }

  Trial Attention(const AttentionProblem& problem, Rotation rotation) override {
    FillCache(problem, rotation.copies);
    queries_ = ToFloats(problem.queries.data(), problem.queries.size());
    output_.assign(queries_.size(), NAN);
    const auto run = [this, rotation, &problem] {
      for (int call = 0; call < rotation.calls; ++call) Attend(problem, call % rotation.copies);
    };
    return {run, Reader(problem.heads * problem.head_size)};
  }

 private:
  ReadToken Reader(size_t width) {
    return [this, width](int token) {
      return std::vector<float>(&output_[token * width], &output_[token * width] + width);
    };
  }

  static cpu::CacheHead HeadInPage(const AttentionShape& shape, int kv_head) {
    const size_t size = size_t{kPagePositions} * shape.head_size;
    return {size * 2 * kv_head, size * (2 * kv_head + 1), shape.head_size};
  }

  Bf16* const* Pages(const AttentionShape& shape, int copy, int sequence) const {
    return &pages_[(size_t(copy) * shape.sequences + sequence) *
                   CeilDiv(shape.context, kPagePositions)];
  }

  void FillCache(const AttentionProblem& problem, int copies) {
    const size_t page_values = HeadInPage(problem, problem.kv_heads).keys;
    pages_.resize(size_t(copies) * problem.sequences * CeilDiv(problem.context, kPagePositions));
    cache_ = Require(HostBuffer<Bf16>::Allocate(pages_.size() * page_values));
    for (size_t page = 0; page < pages_.size(); ++page) pages_[page] = &cache_[page * page_values];
    for (int row = 0; row < problem.sequences * problem.context; ++row) {
      const int sequence = row / problem.context, position = row % problem.context;
      for (int kv_head = 0; kv_head < problem.kv_heads; ++kv_head) {
        const size_t offset = problem.Offset(sequence, position, kv_head);
        cpu::StoreInCache(Pages(problem, 0, sequence)[position / kPagePositions],
                          HeadInPage(problem, kv_head), position,
                          ToFloats(&problem.keys[offset], problem.head_size).data(),
                          ToFloats(&problem.values[offset], problem.head_size).data());
      }
    }
    for (int copy = 1; copy < copies; ++copy) {
      std::copy_n(cache_.data(), cache_.size() / copies, *Pages(problem, copy, 0));
    }
  }

  void Attend(const AttentionProblem& problem, int copy) {
    const int group = problem.heads / problem.kv_heads;
    Require(pool_->Run(problem.tokens() * problem.kv_heads, [&](int task) {
      const int token = task / problem.kv_heads;
      for (int first = 0; first < group; first += cpu::kMaxAttentionHeads) {
        const size_t offset = (size_t(task) * group + first) * problem.head_size;
        cpu::Attention({.queries = &queries_[offset],
                        .heads = std::min(group - first, cpu::kMaxAttentionHeads),
                        .multiplier = problem.multiplier(),
                        .pages = Pages(problem, copy, problem.SequenceOf(token)),
                        .head = HeadInPage(problem, task % problem.kv_heads),
                        .first = 0,
                        .end = problem.PositionOf(token) + 1,
                        .output = &output_[offset]});
      }
    }));
  }

  std::unique_ptr<cpu::ThreadPool> pool_ = Require(cpu::ThreadPool::Start(0));
  cpu::MemoryMeter memory_;
  std::vector<cpu::Matrix> matrices_;
  HostBuffer<float> input_;
  HostBuffer<Bf16> cache_;
  std::vector<Bf16*> pages_;
  std::vector<float> queries_, output_;
};

}  // namespace

std::unique_ptr<Rig> OpenCpuRig() { return std::make_unique<CpuRig>(); }

}  // namespace glyd::bench
