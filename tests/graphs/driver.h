// Drives an executor for a test: it hands out the pages, and throws where a call fails.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "kernels/layouts/packed.h"
#include "tests/support/devices.h"
#include "tests/support/random_model.h"
#include "tests/support/testing.h"

namespace glyd {

using Logits = std::vector<float>;  // [tokens][vocabulary]
using TokenSpan = absl::Span<const int32_t>;

inline constexpr RandomShape kWideShape{
    .hidden = 1024, .intermediate = 2816, .heads = 8, .head_size = 128, .vocabulary = 5000};

void Require(const absl::Status& status);

template <class T>
T Require(absl::StatusOr<T> result) {
  Require(result.status());
  return *std::move(result);
}

struct StepResult {
  std::vector<Sampled> sampled;
  Logits logits;
};

class Driver {
 public:
  // The context is 4,096 unless the options say otherwise.
  Driver(const TestDevice& device, const ModelSpec& spec, const WeightSource& source,
         ExecutorOptions options = {});
  template <class Model>
  Driver(const TestDevice& device, const Model& model, const ExecutorOptions& options = {})
      : Driver(device, model.spec(), model, options) {}

  Executor* operator->() const { return executor_.get(); }

  // Gives the slot pages of both kinds for that many positions, and returns those of one. They
  // start full of NaNs, which must not leak.
  const std::vector<PageId>& Reserve(int slot, int positions, PageKind kind = PageKind::kLasting);
  std::vector<Bf16> ReadPage(PageId page, PageKind kind = PageKind::kLasting);
  void WritePage(PageId page, const std::vector<Bf16>& values);

  absl::Status Prefill(const PromptChunk& chunk, std::function<bool()> cancelled = nullptr) {
    return executor_->Prefill({{chunk}, std::move(cancelled)});
  }
  // One chunk, with the logits of every token.
  Logits Prompt(int slot, int position, TokenSpan tokens);
  // One chunk that samples.
  StepResult PromptAndSample(int slot, int position, TokenSpan tokens);
  StepResult Step(absl::Span<const Row> rows);
  // Queues a step and leaves it pending.
  void Queue(absl::Span<const Row> rows);
  std::vector<Sampled> Collect();
  StepResult CollectWithLogits();

  // The logits of a whole sequence. `ends` cuts it into a chunk, then single decode steps, then a
  // chunk, and so on; the last part runs to the end.
  Logits Run(TokenSpan tokens, std::vector<int> ends, int slot = 0);

 private:
  size_t vocabulary_;
  std::unique_ptr<Executor> executor_;
  std::array<ByPageKind<std::vector<PageId>>, kMaxRows> pages_;
};

// The ways in which the device can compute a product.
std::vector<Matmul> Matmuls(const TestDevice& device);
const char* Name(Matmul matmul);

void Append(Logits& all, absl::Span<const float> more);

// The values must be finite too: NaNs that agree would show nothing.
testing::AssertionResult SameBits(absl::Span<const float> actual, absl::Span<const float> expected);

// As near as bf16 activations allow, over all tokens and for each.
testing::AssertionResult WithinRounding(absl::Span<const float> actual,
                                        absl::Span<const float> expected, int vocabulary);

}  // namespace glyd
