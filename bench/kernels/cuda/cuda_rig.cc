// The GPU's kernels and cuBLASLt. A run is one graph, as a decode step is.
#include <algorithm>
#include <cmath>
#include <tuple>

#include "bench/kernels/rig.h"
#include "bench/support/outcome.h"
#include "kernels/cublaslt/exact_product.h"
#include "kernels/cuda/attention/attention.h"
#include "kernels/cuda/driver/context.h"
#include "kernels/cuda/driver/read_ceiling.h"

namespace glyd::bench {
namespace {

using cuda::DeviceArray;
using cuda::Queue;
using cuda::TokenRows;

// Every page of every sequence, as HeadShape lays them out.
std::vector<Bf16> PagedCache(const AttentionProblem& problem, const cuda::HeadShape& heads) {
  const size_t pages = CeilDiv(problem.context, kPagePositions);
  std::vector<Bf16> cache(problem.sequences * pages * heads.layer_values());
  // The kernels add the tokens' own keys and values.
  const int cached = problem.PositionOf(0);
  for (int sequence = 0; sequence < problem.sequences; ++sequence) {
    for (int position = 0; position < cached; ++position) {
      Bf16* page = &cache[(sequence * pages + position / kPagePositions) * heads.layer_values()];
      for (int head = 0; head < heads.kv_heads; ++head) {
        const size_t from = problem.Offset(sequence, position, head);
        Bf16* key =
            page + (size_t(head) * kPagePositions + position % kPagePositions) * heads.stride();
        std::copy_n(&problem.keys[from], heads.size, key);
        std::copy_n(&problem.values[from], heads.size, key + heads.values_offset());
      }
    }
  }
  return cache;
}

// Each token's queries, keys and values, as their product leaves them.
std::vector<float> Projections(const AttentionProblem& problem) {
  const size_t width = size_t(problem.heads) * problem.head_size;
  const size_t kv_width = size_t(problem.kv_heads) * problem.head_size;
  std::vector<Bf16> all;
  const auto add = [&](const Bf16* from, size_t count) {
    all.insert(all.end(), from, from + count);
  };
  for (int token = 0; token < problem.tokens(); ++token) {
    const size_t own = problem.Offset(problem.SequenceOf(token), problem.PositionOf(token), 0);
    add(&problem.queries[token * width], width);
    add(&problem.keys[own], kv_width);
    add(&problem.values[own], kv_width);
  }
  return ToFloats(all.data(), all.size());
}

class CudaRig : public Rig {
 public:
  CudaRig(int index, int multiprocessors) : current_(index) {
    Require(current_.status());
    device_ = Require(cuda::Device::Open(index));
    if (multiprocessors > 0) device_->Imitate({.multiprocessors = multiprocessors});
  }

  double MeasureReading(size_t bytes) override {
    return Require(cuda::MeasureReading(*device_, bytes));
  }

  Trial Product(const ProductProblem& problem, std::optional<Layout> layout,
                Rotation rotation) override {
    buffers_.clear();
    Hold(problem.weights, layout.value_or(Layout::kBf16), rotation.copies);
    const MatrixShape shape = problem.weights.shape;
    const int tokens = problem.tokens;
    const TokenRows<Bf16> input{Fill<Bf16>(size_t(tokens) * shape.padded_columns(), 0),
                                shape.padded_columns()};
    Require(device_->CopyRows(input.data, input.stride, problem.input.data(), shape.columns,
                              shape.columns, tokens));
    const TokenRows<float> output = Poisoned<float>(tokens, shape.padded_rows());
    const auto matrix = [&](int call) { return matrices_[call % rotation.copies].view(); };

    std::function<void()> run;
    if (layout) {
      using Scratch = cuda::ProductScratch;
      const Scratch scratch{Fill<float>(Scratch::kMostSums, 0), Scratch::kMostSums,
                            Fill<uint32_t>(Scratch::kFlags, 0)};
      run = Record(rotation.calls, [&](Queue& queue, int call) {
        return Multiply(
            queue, {matrix(call), input, tokens, {.rows = shape.rows, .values = output}}, scratch);
      });
    } else {
      if (!cublaslt_) {
        cublaslt_ =
            Require(cuda::BandProduct::Create(*device_, cuda::ExactProduct::kWorkspaceBytes));
      }
      // In one capture, so that nothing stands between cuBLASLt's kernels.
      const auto all_calls = [&](CUstream) {
        Queue captured(*device_);
        for (int call = 0; call < rotation.calls; ++call) {
          GLYD_RETURN_IF_ERROR(cublaslt_->Multiply(
              captured, {matrix(call).plain, shape, input, tokens, output.data}));
        }
        return absl::OkStatus();
      };
      run = Record(1, [&](Queue& queue, int) { return queue.Call(all_calls); });
    }
    return {run, Reader(output, shape.rows), matrices_[0].bytes()};
  }

  Trial Unpack(const Weights& weights, Layout layout, Rotation rotation) override {
    buffers_.clear();
    Hold(weights, layout, rotation.copies);
    const MatrixShape shape = weights.shape;
    const TokenRows<Bf16> output =
        Poisoned<Bf16>(rotation.copies * shape.padded_rows(), shape.padded_columns());
    const auto run = Record(rotation.calls, [&](Queue& queue, int call) {
      const int copy = call % rotation.copies;
      return cuda::Unpack(queue, matrices_[copy].view(), 0, shape.strips(),
                          output[copy * shape.padded_rows()]);
    });
    return {run, Reader(output, shape.columns), matrices_[0].bytes()};
  }

  Trial Attention(const AttentionProblem& problem, Rotation rotation) override {
    buffers_.clear();
    Release();
    const cuda::HeadShape heads{problem.heads, problem.kv_heads, problem.head_size};
    const int tokens = problem.tokens();
    std::vector<Row> rows(tokens);
    for (int i = 0; i < tokens; ++i) rows[i] = {problem.SequenceOf(i), problem.PositionOf(i), 0};
    const size_t parts = problem.prompt ? 1 : cuda::CountSplits(rows) * heads.heads;
    const std::vector<float2> no_turn(size_t(tokens) * heads.size / 2, {1, 0});  // RoPE's angles
    cuda::AttentionArgs args{
        .rows = Upload(rows),
        .tokens = tokens,
        .shape = heads,
        .multiplier = problem.multiplier(),
        .qkv = {Upload(Projections(problem)), (heads.heads + 2 * heads.kv_heads) * heads.size},
        .angles = {Upload(no_turn), heads.size / 2},
        .out = Poisoned<Bf16>(tokens, heads.heads * heads.size),
        .parts = Upload(std::vector{Fill<float>(parts * heads.part_floats(), 0)})};
    const TokenRows<Bf16*> tables = UploadCache(problem, heads, rotation.copies);
    const auto run = Record(rotation.calls, [&](Queue& queue, int call) {
      args.page_tables = tables.From(call % rotation.copies * problem.sequences);
      if (problem.prompt) return AttendInPrompt(queue, args, {{0, tokens, 0, 0}});
      return AttendInStep(queue, args, ChooseStepForm(rows, heads, queue.capabilities()));
    });
    return {run, Reader(args.out, args.out.stride)};
  }

 private:
  template <class T>
  T* Fill(size_t count, uint8_t byte) {
    Require(device_->Allocate(buffers_.emplace_back(), count * sizeof(T)));
    Require(device_->FillBytes(buffers_.back().get(), byte, count * sizeof(T)));
    return reinterpret_cast<T*>(buffers_.back().get());
  }

  // NaNs.
  template <class T>
  TokenRows<T> Poisoned(int rows, int stride) {
    return {Fill<T>(size_t(rows) * stride, 0xff), stride};
  }

  template <class T>
  T* Upload(const std::vector<T>& values) {
    T* copy = Fill<T>(values.size(), 0);
    Require(device_->Copy(copy, values.data(), values.size()));
    return copy;
  }

  // A page table for each sequence of each copy.
  TokenRows<Bf16*> UploadCache(const AttentionProblem& problem, const cuda::HeadShape& heads,
                               int copies) {
    const std::vector<Bf16> cache = PagedCache(problem, heads);
    Bf16* all = Fill<Bf16>(copies * cache.size(), 0);
    for (int copy = 0; copy < copies; ++copy) {
      Require(device_->Copy(all + copy * cache.size(), copy ? all : cache.data(), cache.size()));
    }
    std::vector<Bf16*> pages(copies * cache.size() / heads.layer_values());
    for (size_t page = 0; page < pages.size(); ++page)
      pages[page] = all + page * heads.layer_values();
    return {Upload(pages), CeilDiv(problem.context, kPagePositions)};
  }

  template <class T>
  ReadToken Reader(TokenRows<T> rows, int width) {
    return [this, rows, width](int token) {
      std::vector<T> values(width);
      Require(device_->Copy(values.data(), rows[token], width));
      Require(device_->Wait());
      if constexpr (std::is_same_v<T, Bf16>) {
        return ToFloats(values.data(), width);
      } else {
        return values;
      }
    };
  }

  // Weights stay for the next trial, which usually differs only in its tokens.
  void Hold(const Weights& weights, Layout layout, int copies) {
    const MatrixShape shape = weights.shape;
    const std::tuple wanted(shape.rows, shape.columns, layout, copies);
    if (held_ == wanted) return;
    Release();
    DeviceArray<Bf16> source;
    Require(device_->AllocateCopy<Bf16>(source, weights.values));
    for (int copy = 0; copy < copies; ++copy) {
      matrices_.push_back(Require(cuda::Matrix::Allocate(*device_, shape, layout)));
      Require(matrices_.back().Append(*device_, source.get(), shape.rows));
    }
    if (matrices_[0].view().layout != layout) {
      throw cli::Failure(GLYD_ERROR_UNAVAILABLE, "packing would not shrink this matrix");
    }
    held_ = wanted;
  }

  void Release() {
    held_.reset();
    matrices_.clear();
  }

  std::function<void()> Record(int calls, const std::function<absl::Status(Queue&, int)>& launch) {
    Require(device_->Wait());
    graph_ = Require(cuda::Graph::Build(*device_, [&](Queue& queue) {
      for (int call = 0; call < calls; ++call) GLYD_RETURN_IF_ERROR(launch(queue, call));
      return absl::OkStatus();
    }));
    return [this] {
      Require(graph_.Launch(*device_));
      Require(GLYD_CUDA_STATUS(cuStreamSynchronize(device_->stream())));
    };
  }

  const cuda::ScopedDevice current_;
  std::unique_ptr<cuda::Device> device_;
  std::unique_ptr<cuda::BandProduct> cublaslt_;
  std::optional<std::tuple<int, int, Layout, int>> held_;
  std::vector<cuda::Matrix> matrices_;
  std::vector<DeviceArray<uint8_t>> buffers_;
  cuda::Graph graph_;
};

}  // namespace

std::unique_ptr<Rig> OpenCudaRig(int index, int multiprocessors) {
  return std::make_unique<CudaRig>(index, multiprocessors);
}

}  // namespace glyd::bench
