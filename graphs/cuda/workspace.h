// The fixed buffers that a step works in. Graphs hold their addresses.
#pragma once

#include <vector>

#include "graphs/model_spec.h"
#include "kernels/cuda/attention/attention.h"
#include "kernels/cuda/products/product.h"
#include "kernels/cuda/sampling/sampler.h"

namespace glyd::cuda {

inline HeadShape HeadsOf(const ModelSpec& spec) {
  return {spec.heads, spec.kv_heads, spec.head_size};
}

// The most tokens in any pass.
int MaxTokens(int context);

class Workspace {
 public:
  static int64_t Bytes(const ModelSpec& spec, int context);

  absl::Status Allocate(Device& device, const ModelSpec& spec, int context);

  // Makes room for attention's parts in a step whose rows have this many splits between them.
  absl::Status ReserveSplits(Device& device, const HeadShape& heads, size_t splits);

  StepResults* results() const { return static_cast<StepResults*>(results_.get()); }

  TokenRows<float> residual, squares, qkv, logits, scores;
  TokenRows<Bf16> normed, queries, attended, gated;
  TokenRows<float2> angles;
  TokenRows<SliceSummary> summaries;
  TokenRows<Bf16*> page_tables;
  Row* step_rows = nullptr;
  Row* prompt_rows = nullptr;
  SlotState* slots = nullptr;
  RowTally* tallies = nullptr;
  uint32_t* arrivals = nullptr;
  float** parts = nullptr;
  RopeColumn* rope = nullptr;
  ProductScratch product_scratch{};

 private:
  // Gives each buffer its place from `memory` on, and reangles the bytes that they take.
  size_t Arrange(uintptr_t memory, const ModelSpec& spec, int context);

  DeviceArray<uint8_t> memory_;
  DeviceArray<float> parts_;
  size_t splits_ = 0;
  PinnedBytes results_;
};

}  // namespace glyd::cuda
