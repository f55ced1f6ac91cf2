// The fixed buffers that a step works in. Graphs hold their addresses.
#pragma once

#include <vector>

#include "graphs/step.h"
#include "kernels/cuda/attention/attention.h"
#include "kernels/cuda/experts/routing.h"
#include "kernels/cuda/products/product.h"
#include "kernels/cuda/recurrent/recurrence.h"
#include "kernels/cuda/sampling/sampler.h"

namespace glyd::cuda {

inline HeadShape HeadsOf(const Attend& attend) {
  return {attend.heads, attend.kv_heads, attend.head_size};
}

// The most tokens in any pass.
int MaxTokens(int context);

class Workspace {
 public:
  explicit Workspace(const CacheLayout& layout) : cache(layout.Aligned(HeadShape::kAlignment)) {}

  absl::Status Allocate(Device& device, const Step& step, int context);

  // Makes room for attention's parts in a step whose rows have this many splits between them.
  absl::Status ReserveSplits(Device& device, size_t splits);
  size_t splits() const { return splits_; }

  int pass_tokens() const { return pass_tokens_; }
  StepResults* results() const { return static_cast<StepResults*>(results_.get()); }

  const CacheLayout cache;  // of the pages that `page_tables` point to
  HeadShape busiest_heads;  // of the layer with the most queries for each key

  // By BufferId. Each buffer is in the second if it feeds a product, and otherwise in the first.
  std::vector<TokenRows<float>> floats;
  std::vector<TokenRows<Bf16>> rounded;

  TokenRows<Bf16> normed;  // the residual stream times the next norm's weights
  TokenRows<float> squares, scores;
  TokenRows<float2> angles;
  TokenRows<float> norm_scales;  // of a token's queries and of its keys
  TokenRows<SliceSummary> summaries;
  ByPageKind<TokenRows<Bf16*>> page_tables;  // a row for each slot, if such pages have bytes
  Row* step_rows = nullptr;
  Row* prompt_rows = nullptr;  // a PassPlan's three lists, one after another
  RecurrentRun* recurrent_runs = nullptr;
  SlotState* slots = nullptr;
  RowTally* tallies = nullptr;
  float** parts = nullptr;
  RopeColumn* rope = nullptr;
  ProductScratch product_scratch{};
  Routing routing{};

 private:
  // Gives each buffer its place from `memory` on, and returns the bytes that they take.
  size_t Arrange(uintptr_t memory, const Step& step, int context);

  DeviceArray<uint8_t> memory_;
  DeviceArray<float> parts_;
  int pass_tokens_ = 0;
  size_t splits_ = 0;
  size_t split_floats_ = 0;
  PinnedBytes results_;
};

}  // namespace glyd::cuda
